"""Descriptions of scores and differences. None of them gives a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pairsweep.stats.intervals import Interval, as_interval, combine, hull, moments
from pairsweep.stats.rates import wilson
from pairsweep.stats.scores import (
    Floats,
    Objective,
    Rules,
    ScoresLike,
    as_pairs,
    as_scores,
    finished,
    two_values,
)

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class Estimate:
    """A value, and its interval where the data give one."""

    value: float
    interval: Interval | None


@dataclass(frozen=True)
class Summary:
    """The spread of the values that are not failures."""

    n: int
    mean: float
    median: float
    sd: float | None
    minimum: float
    maximum: float
    quantiles: dict[float, float]
    worst_mean: float
    """The mean of the worst 5%, rounded up to a whole number of values."""
    iqm: float
    """The 25% trimmed mean. With up to three values it trims nothing."""


def summarize(
    scores: ScoresLike, objective: Objective = "max", quantiles: tuple[float, ...] = QUANTILES
) -> Summary | None:
    """Describe scores, differences, times or training-run means with one sort. None if all failed."""
    sign = Rules(objective).sign
    ordered = np.sort(as_scores(scores))
    n = int(np.searchsorted(ordered, np.nan))
    if not n:
        return None
    ordered = ordered[:n]

    def quantile(share: float) -> float:
        index, weight = divmod(share * (n - 1), 1)
        low = float(ordered[int(index)])
        high = float(ordered[min(int(index) + 1, n - 1)])
        return low if low == high else low * (1 - weight) + high * weight

    sample = moments(ordered)
    return Summary(
        n,
        sample.mean,
        quantile(0.5),
        sample.sd if n > 1 else None,
        float(ordered[0]),
        float(ordered[-1]),
        {share: quantile(share) for share in quantiles},
        moments(ordered[::sign][: math.ceil(n / 20)]).mean,
        moments(ordered[n // 4 : n - n // 4]).mean,
    )


def evened(tasks: Sequence[Floats]) -> list[Floats]:
    """The tasks' finished values, stretched by repeats to one length, so that pooling them weighs tasks equally."""
    kept = [values for values in map(finished, tasks) if len(values)]
    n = max(map(len, kept), default=0)
    return [own if len(own) == n else np.sort(own)[(2 * np.arange(n) + 1) * len(own) // (2 * n)] for own in kept]


def mean_interval(scores: ScoresLike, *, alpha: float = 0.05, family: int = 1) -> Estimate | None:
    """The mean of the finished scores, with the hull interval, or Wilson's for two values. None if all failed."""
    level = Rules(alpha=alpha, family=family).level
    values = finished(as_scores(scores))
    if not len(values):
        return None
    sample = moments(values)
    if sample.n > 1 and (levels := two_values(values)):
        low, high = levels
        ends = wilson(int(np.count_nonzero(values == high)), sample.n, level)
        return Estimate(sample.mean, as_interval((low + ends[0] * (high - low), low + ends[1] * (high - low))))
    if not sample.sd:
        return Estimate(sample.mean, None)
    return Estimate(sample.mean, as_interval(hull(sample.n, sample.mean, sample.sd, sample.skew, level)))


def gap(first: Estimate, second: Estimate) -> Estimate:
    """First minus second, for estimates on different seeds whose intervals have the same confidence.

    For a comparison, pass `Estimate(comparison.mean_diff, comparison.interval)`.
    """
    value = first.value - second.value
    if first.interval is None or second.interval is None:
        return Estimate(value, None)
    return Estimate(value, combine(value, (first.value, first.interval), (second.value, second.interval)))


def variance_removed(baseline: ScoresLike, candidate: ScoresLike) -> float | None:
    """The share of an unpaired comparison's variance that pairing removed, over the seeds both finished.

    0.9 means that it would have needed ten times the seeds. It can be negative; None if nothing varies.
    """
    old, new = as_pairs(baseline, candidate)
    with np.errstate(over="ignore"):
        difference = new - old
    usable = np.isfinite(difference)
    if not usable.all():
        old = old[usable]
        new = new[usable]
        difference = difference[usable]
    if len(old) < 2 or not (unpaired := math.hypot(moments(old).sd, moments(new).sd)):
        return None
    return 1 - (moments(difference).sd / unpaired) ** 2


def running_mean(differences: Floats, points: int = 200) -> tuple[NDArray[np.int64], Floats]:
    """The trace at up to `points` even steps: how many seeds were seen, and their mean difference.

    Unusable pairs (NaN) count as seen and add nothing. The last point is the mean of all.
    """
    n = len(differences)
    points = min(points, n)
    if not points:
        return np.empty(0, np.int64), np.empty(0)
    seen = np.arange(1, points + 1) * n // points
    starts = np.concatenate(([0], seen[:-1]))
    missing = np.isnan(differences)
    shares = differences / n  # so that no sum overflows
    counts = seen
    if missing.any():
        shares[missing] = 0
        counts = seen - np.searchsorted(np.flatnonzero(missing), seen)
    sums = np.add.reduceat(shares, starts).cumsum()
    started = counts > 0
    return seen[started], sums[started] * (n / counts[started])


def worst_pairs(differences: Floats, count: int = 5) -> NDArray[np.intp]:
    """Positions of up to `count` of the candidate's largest losses: worst first, earliest among equals."""
    losses = differences[differences < 0]
    if count < 1 or not len(losses):
        return np.empty(0, np.intp)
    last = min(count, len(losses)) - 1
    losses.partition(last)
    worse = np.flatnonzero(differences < losses[last])
    equal = np.flatnonzero(differences == losses[last])
    return np.concatenate((worse[np.argsort(differences[worse], kind="stable")], equal[: count - len(worse)]))
