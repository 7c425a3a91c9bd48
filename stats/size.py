"""How many seeds a difference needs, and what difference a number of seeds could detect."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from pairsweep.stats.intervals import Numbers, hull, moments
from pairsweep.stats.rates import tango
from pairsweep.stats.scores import Floats, Rules, ScoresLike, as_scores, finished
from pairsweep.stats.verdict import Comparison

MAX_SEEDS = 10**9
TOO_MANY = f"that difference needs more than {MAX_SEEDS:,} seeds: choose a larger one"
TRIALS = 4000
SUPPORT = 128  # values that stand for a larger pilot
SMALL = 400  # up to this many seeds, drawing each one is cheap


@dataclass(frozen=True)
class Size:
    n: int
    power: float
    """The share of resampled runs of n seeds whose interval excluded 0 on the right side."""
    pilot: int
    """The usable pairs of the pilot. A small pilot may have missed the rare results that matter most."""


def sample_size(
    differences: ScoresLike,
    difference: float,
    *,
    binary: bool = False,
    power: float = 0.8,
    alpha: float = 0.05,
    family: int = 1,
    seed: int = 0,
) -> Size:
    """The seeds that a fresh run needs to detect a true mean `difference` (negative for a loss).

    The pilot's `differences` are moved to that mean and resampled through the verdict's own interval. With
    `binary` (differences of -1, 0 or 1) its share of seeds with different outcomes is kept instead.
    Takes a few tenths of a second. Raises ValueError for a pilot without spread, or past MAX_SEEDS.
    """
    level = Rules(alpha=alpha, family=family).level
    pilot = finished(as_scores(differences, "differences"))
    if not 0.5 <= power <= 0.99:
        raise ValueError(f"power must be between 0.5 and 0.99, not {power!r}")
    if not math.isfinite(difference) or difference == 0:
        raise ValueError(f"the difference to detect must be a number other than 0, not {difference!r}")
    if len(pilot) < 2:
        raise ValueError(f"the pilot needs at least 2 usable pairs, and has {len(pilot)}")
    target = abs(difference)
    if binary:
        if target > 1:
            raise ValueError(f"success rates differ by at most 1, not {target:g}")
        changed = max(_changed_share(pilot), target)
        shares = [(changed + target) / 2, (changed - target) / 2, 1 - changed]
        spread = math.sqrt(changed - target**2) / target
    else:
        sd = moments(pilot).sd
        if not sd:
            raise ValueError("the pilot's differences are all equal, so it shows no noise: use more seeds")
        standardised = _standardised(pilot) * math.copysign(1, difference)
        values, weights = _support(standardised)
        spread = sd * _caution(standardised) / target

    def power_at(n: int) -> float:
        rng = np.random.default_rng(seed)
        if binary:
            wins, losses, _ = rng.multinomial(n, shares, TRIALS).T
            return float(np.mean(tango(wins, losses, n, level)[0] > 0))
        counts = rng.multinomial(n, weights, TRIALS)
        sums = [(counts * values**k).sum(axis=1) for k in (1, 2, 3)]
        return float(np.mean(_lower_ends(n, sums, counts.max(axis=1) == n, level) > -1 / spread))

    # Fewer seeds than normal theory asks for can only look enough by missing the rare results.
    floor = min(spread * float(ndtri(power) - ndtri(level / 2)), MAX_SEEDS) ** 2
    goal = power + math.sqrt(power * (1 - power) / TRIALS)  # allow for the simulation's own noise
    return Size(*_search(power_at, max(2, math.ceil(floor)), goal), len(pilot))


def detectable_difference(
    comparison: Comparison, differences: ScoresLike | None = None, *, power: float = 0.8
) -> float | None:
    """The true gain that a run like this one would detect with probability `power`. None if unknown.

    Give the `differences` of a paired comparison: up to a few hundred are resampled through the verdict's
    interval, in milliseconds. Otherwise the estimate is taken as normal, with the interval it really had.
    """
    n = comparison.n
    level = comparison.rules.level
    z = float(ndtri(power))
    if comparison.interval is None or comparison.mean_diff is None:
        return None
    if comparison.method == "tango":
        seen = (comparison.wins + comparison.losses) / n
        gain = 1 / n
        for _ in range(40):  # Connor's (1987) formula, in which the gain appears on both sides
            changed = max(seen, gain)
            gain = z * math.sqrt(max(changed - gain**2, 0)) - float(ndtri(level / 2)) * math.sqrt(changed)
            gain /= math.sqrt(n)
        return gain * (comparison.step or 1) if gain <= 1 else None
    if not comparison.stderr:
        return None
    if comparison.method == "hull" and differences is not None and n <= SMALL:
        values = _standardised(finished(as_scores(differences, "differences")))
        draws = values[np.random.default_rng(0).integers(len(values), size=(n, 500))]
        squares = draws * draws
        sums = [power_of.sum(axis=0) for power_of in (draws, squares, squares * draws)]
        # The interval moves with the mean, so the gain needed is a quantile of its lower end.
        needed = np.sort(-_lower_ends(n, sums, (draws == draws[0]).all(axis=0), level))[int(power * 499)]
        in_stderrs = max(float(needed) * math.sqrt(n), z - float(ndtri(level / 2)))
        return in_stderrs * comparison.stderr * _caution(values) if needed < math.inf else None
    return comparison.mean_diff - comparison.interval[0] + z * comparison.stderr


def _changed_share(pilot: Floats) -> float:
    # One extra seed of each kind, so that a pilot without changes does not promise none.
    share = (int(np.count_nonzero(pilot)) + 1) / (len(pilot) + 2)
    return share + math.sqrt(share * (1 - share) / (len(pilot) + 2)) / 2  # as in _caution


def _caution(standardised: Floats) -> float:
    """Adds half a standard error to the pilot's sd, since guessing low loses more power than high gains."""
    kurtosis = float(np.mean(np.square(standardised * standardised)))
    return 1 + math.sqrt(max(kurtosis - 1, 0) / len(standardised)) / 4


def _standardised(values: Floats) -> Floats:
    """Mean 0, and variance 1 when drawn with replacement."""
    sample = moments(values)
    return (values - sample.mean) / (sample.sd * math.sqrt(1 - 1 / sample.n))


def _support(values: Floats) -> tuple[Floats, Floats]:
    """At most SUPPORT weighted values that stand for standardised ones, finest in the tails."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > SUPPORT:
        tail = np.geomspace(1, len(distinct) / 2, SUPPORT // 2).astype(int)
        starts = np.unique(np.concatenate(([0], tail, len(distinct) - tail[:-1])))
        totals = np.add.reduceat(distinct * counts, starts)
        counts = np.add.reduceat(counts, starts)
        distinct = totals / counts
    weights = counts / counts.sum()
    return distinct / math.sqrt((weights * distinct**2).sum()), weights


def _lower_ends(n: int, sums: list[Floats], constant: Numbers, level: float) -> Floats:
    """The interval's lower end for resamples of n values, from their sums of first to third powers."""
    mean, second, third = (total / n for total in sums)
    variance = np.where(constant, 0, np.maximum(second - mean**2, 0))
    skew = (third - 3 * mean * second + 2 * mean**3) / np.where(variance > 0, variance**1.5, np.inf)
    return hull(n, mean, np.sqrt(variance * n / (n - 1)), skew, level)[0]


def _search(power_at: Callable[[int], float], start: int, goal: float) -> tuple[int, float]:
    """The first n from `start` whose power reaches the goal, to within 2%, and that power."""
    low = start - 1
    high = start
    while high > MAX_SEEDS or (reached := power_at(high)) < goal:
        if high > MAX_SEEDS:
            raise ValueError(TOO_MANY)
        low = high
        high = math.ceil(high * 1.2)
    while high - low > max(1, high // 50):
        middle = (low + high) // 2
        if (found := power_at(middle)) >= goal:
            high = middle
            reached = found
        else:
            low = middle
    return high, reached
