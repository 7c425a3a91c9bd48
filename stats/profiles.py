"""The paper's probability of improvement and performance profiles. Policies are given as in `aggregates`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pairsweep.stats.aggregates import DEFAULT, check_same_tasks, scored_tasks
from pairsweep.stats.bootstrap import Bootstrap, Draws, can_resample, everything, share_below
from pairsweep.stats.describe import Estimate
from pairsweep.stats.intervals import as_interval
from pairsweep.stats.scores import Floats, Objective, Rules, ScoresLike, as_scores

MAX_SHARES = 10_000_000  # thresholds times resamples, which are all held at once


@dataclass(frozen=True)
class Profile:
    """The share of a task's scores strictly above each threshold, averaged over tasks."""

    thresholds: tuple[float, ...]
    shares: tuple[Estimate, ...]
    """One a threshold, with pointwise intervals."""


def probability_of_improvement(
    baseline: Sequence[ScoresLike],
    candidate: Sequence[ScoresLike],
    objective: Objective = "max",
    *,
    bootstrap: Bootstrap = DEFAULT,
) -> Estimate:
    """The chance that a random candidate score beats a random baseline score on a random task.

    It is the mean Mann-Whitney statistic. A tie counts half, and a failure loses to every score.
    """
    rules = Rules(objective)
    check_same_tasks(baseline, candidate)
    old, new = (
        [np.nan_to_num(rules.sign * as_scores(task, "each task"), nan=-np.inf) for task in side]
        for side in (baseline, candidate)
    )
    if not all(len(task) for task in old + new):
        raise ValueError("the probability of improvement needs a score from both sides on every task")
    tables = []
    for theirs, ours in zip(old, new, strict=True):
        ordered = np.sort(theirs)
        tables.append([ordered.searchsorted(theirs), ordered.searchsorted(ours), ordered.searchsorted(ours, "right")])

    def chance(old_draws: Draws, new_draws: Draws) -> Floats:
        total = np.zeros((1, old_draws[0].shape[1]))
        for (ranks, below, up_to), theirs, ours in zip(tables, old_draws, new_draws, strict=True):
            shares = share_below(ranks, theirs)
            total += np.take_along_axis(shares[below] + shares[up_to], ours, axis=0).mean(axis=0)
        return total / (2 * len(tables))

    value = float(chance(everything(old), everything(new))[0, 0])
    if not can_resample(old, new):
        return Estimate(value, None)
    low, high = bootstrap.ends(chance, [old, new])[:, 0]
    return Estimate(value, as_interval((low, high)))


def performance_profile(
    tasks: Sequence[ScoresLike], thresholds: ScoresLike, *, bootstrap: Bootstrap = DEFAULT
) -> Profile:
    """The profile at the thresholds. Failures are left out, so give them their score first."""
    scores = scored_tasks(tasks)
    levels = as_scores(thresholds, "thresholds")
    most = MAX_SHARES // (bootstrap.resamples or 10_000)
    if not 0 < len(levels) <= most or np.isnan(levels).any():
        raise ValueError(f"thresholds must be 1 to {most:,} finite numbers (more with fewer resamples)")
    tables = [
        (ordered.searchsorted(task), ordered.searchsorted(levels, "right"))
        for task, ordered in zip(scores, map(np.sort, scores), strict=True)
    ]

    def above(draws: Draws) -> Floats:
        total = np.zeros((len(levels), draws[0].shape[1]))
        for (ranks, up_to), drawn in zip(tables, draws, strict=True):
            total += share_below(ranks, drawn)[up_to]
        return 1 - total / len(tables)

    ends = np.full((2, len(levels)), np.nan)
    if can_resample(scores):
        ends = bootstrap.ends(above, [scores])
    shares = zip(above(everything(scores))[:, 0].tolist(), *ends, strict=True)
    return Profile(
        tuple(levels.tolist()),
        tuple(Estimate(share, as_interval((low, high))) for share, low, high in shares),
    )
