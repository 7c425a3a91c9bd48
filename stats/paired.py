"""The estimate from one score a side on each seed."""

import math

import numpy as np

from pairsweep.stats.flat import NO_UNIT, flat_interval, tie_allowance, typical_gap
from pairsweep.stats.intervals import Interval, Moments, around, as_interval, hull, moments, student, widest
from pairsweep.stats.rates import tango
from pairsweep.stats.scores import ROUNDING, Floats, Rules, Scale, finished, oriented, two_values
from pairsweep.stats.verdict import Comparison, Method


def estimate_pairs(baseline: Floats, candidate: Floats, rules: Rules) -> Comparison:
    """Estimate the mean difference, with the hull interval, or Tango's for scores with two values."""
    baseline = rules.fill(baseline)
    candidate = rules.fill(candidate)
    every = oriented(baseline, candidate, rules)
    used = finished(every)
    n = len(used)
    if not n:
        return Comparison(0, rules=rules)
    sample, wins, losses = _without_rounding(every, used, baseline, candidate, rules.scale)
    levels = two_values(baseline, candidate)
    step = _step(levels, used, rules) if sample.sd or sample.mean or not used.any() else None
    method: Method = "hull"
    if step:
        method = "tango"
        low, high = tango(wins, losses, n, rules.level)
        interval = as_interval((low * step, high * step))
    elif sample.sd:
        interval = _hull(sample, used, rules.level)
    else:
        method = "sign"
        gap = 0 if sample.mean else _unseen_gap(baseline[~np.isnan(every)], rules)
        interval = flat_interval(sample.mean, gap, n, rules.level)
    return Comparison(
        n=n,
        mean_diff=sample.mean,
        stderr=sample.stderr if n > 1 and math.isfinite(sample.sd) else None,
        t_interval=as_interval(student(n, sample.mean, sample.sd, rules.level)) if sample.sd else None,
        interval=interval,
        method=method if interval else "none",
        reason=_remark(sample, interval),
        wins=wins,
        ties=n - wins - losses,
        losses=losses,
        binary=bool(step) and levels == (0, 1),
        step=step,
        identical=n > 1 and wins + losses == 0,
        rules=rules,
    )


def _remark(sample: Moments, interval: Interval | None) -> str:
    if sample.n < 2 or sample.sd:
        return ""
    if sample.mean:
        return "The difference is the same on every seed."
    return "" if interval else NO_UNIT


def _hull(sample: Moments, differences: Floats, level: float) -> Interval | None:
    skewed = as_interval(hull(sample.n, sample.mean, sample.sd, sample.skew, level))
    return skewed and widest(skewed, around(sample.mean, tie_allowance(differences, level)))


def _step(levels: tuple[float, float] | None, differences: Floats, rules: Rules) -> float | None:
    """The difference between two-valued scores, if every win and loss is by that much."""
    if not levels:
        return None
    step = abs(float(oriented(np.array(levels[:1]), np.array(levels[1:]), rules)[0]))
    # On the relative scale a failure differs by an amount of its own.
    return step if step > 0 and ((differences == 0) | (np.abs(differences) == step)).all() else None


def _unseen_gap(scores: Floats, rules: Rules) -> float:
    """By how much the two sides might differ on a seed, when both got these scores."""
    if rules.scale == "absolute":
        return typical_gap(scores)
    if rules.scale == "log" and moments(logs := np.log(scores)).sd:
        return typical_gap(logs)
    return 1.0


def _without_rounding(every: Floats, used: Floats, old: Floats, new: Floats, scale: Scale) -> tuple[Moments, int, int]:
    """The differences' moments, wins and losses. Those that differ only by rounding count as one value."""
    sample = moments(used)
    shared = _shared_value(every, sample, old, new, scale) if sample.sd else None
    if shared is None:
        return sample, int(np.count_nonzero(used > 0)), int(np.count_nonzero(used < 0))
    return Moments(sample.n, shared), sample.n if shared > 0 else 0, sample.n if shared < 0 else 0


@np.errstate(over="ignore")
def _shared_value(every: Floats, sample: Moments, old: Floats, new: Floats, scale: Scale) -> float | None:
    """The value that all the differences have but for the rounding of their scores, if there is one."""
    if scale == "absolute":
        largest = max(max(-np.fmin.reduce(side), np.fmax.reduce(side)) for side in (old, new))
    else:
        largest = 1e3  # above any logarithm
    if sample.sd > 2 * ROUNDING * largest:
        return None
    usable = ~np.isnan(every)
    every = every[usable]
    old = old[usable]
    new = new[usable]
    if scale == "absolute":
        size = np.maximum(np.abs(old), np.abs(new))
        size[(old % 1 == 0) & (new % 1 == 0)] = 0  # whole numbers are taken as exact
    else:
        size = 1 + np.abs(np.log(old)) if scale == "log" else np.ones(1)
    low = (every - ROUNDING * size).max()
    high = (every + ROUNDING * size).min()
    if low > high:
        return None
    return 0.0 if low <= 0 <= high else float(np.clip(sample.mean, low, high))
