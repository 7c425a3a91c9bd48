"""From a round's scores to merits: higher is better, on the sweep's scale, and a failure counts against."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pairsweep.stats.scores import Flags, Floats, Rules, oriented

# Larger merits would overflow when squared.
_LARGEST = 1e100


@dataclass(frozen=True)
class Heard:
    """A finished round. Each array has a row for each candidate."""

    points: Floats
    # A column for each seed.
    merits: Floats
    # Candidates are compared only with those that have the same number here.
    groups: NDArray[np.int64]
    # Whether it failed where another did not, in a way that would withhold a verdict.
    barred: Flags
    # Whether any rollout gave a score.
    informative: bool


def hear(
    points: Floats,
    scores: Floats,
    rules: Rules,
    groups: NDArray[np.int64] | None = None,
    spans: Floats | float = 1.0,
    luck: Floats | float = 0.0,
) -> Heard:
    """`scores` is by candidate, seed and problem, with NaN for a failure. Each problem's are divided by its span.

    `luck` is the part of each score that was luck, on the absolute scale.

    A failure takes `failure_score`, unless that would reward it. Otherwise it is as far below the worst
    result on its seed as the round's results typically lie apart.
    """
    failed = np.isnan(scores)
    typical = np.ma.median(np.ma.masked_invalid(scores), axis=0).filled(np.nan)
    worst = np.fmin.reduce(rules.sign * scores, axis=0)
    merits = np.clip((oriented(typical, scores, rules) - rules.sign * luck) / spans, -_LARGEST, _LARGEST)
    if rules.failure_score is not None and (failed & (rules.sign * rules.failure_score > worst)).any():
        merits[failed] = np.nan
    unscored = np.isnan(merits)
    lowest = np.fmin.reduce(merits, axis=0)
    ranges = np.fmax.reduce(merits, axis=0) - lowest
    penalty = np.median(ranges[ranges > 0]) if (ranges > 0).any() else 1.0
    # A seed on which all failed tells none apart.
    merits = np.nan_to_num(np.where(unscored, lowest - penalty, merits))
    return Heard(
        points,
        merits.mean(axis=2),
        np.zeros(len(points), np.int64) if groups is None else groups,
        barred=np.any(unscored & ~np.isnan(lowest), axis=(1, 2)),
        informative=not failed.all(),
    )
