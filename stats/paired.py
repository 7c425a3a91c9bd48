"""The estimate from one score a side on each seed."""

import math

import numpy as np

from pairsweep.stats.intervals import Moments, as_interval, hull, moments, student
from pairsweep.stats.rates import tango
from pairsweep.stats.scores import (
    Floats,
    Rules,
    Scale,
    finished,
    is_binary,
    oriented,
)
from pairsweep.stats.verdict import Comparison, Method

ROUNDING = 4 * float(np.finfo(np.float64).eps)


def estimate_pairs(baseline: Floats, candidate: Floats, rules: Rules) -> Comparison:
    """Estimate the mean difference, with the hull interval, or Tango's for scores of 0 or 1."""
    baseline = rules.fill(baseline)
    candidate = rules.fill(candidate)
    every = oriented(baseline, candidate, rules)
    used = finished(every)
    n = len(used)
    if not n:
        return Comparison(0, rules=rules)
    sample, wins, losses = _without_rounding(every, used, baseline, candidate, rules.scale)
    binary = rules.scale != "log" and is_binary(baseline, candidate)
    method: Method
    if binary:
        method = "tango"
        interval = as_interval(tango(wins, losses, n, rules.level))
    else:
        method = "hull" if sample.sd else "sign"
        interval = as_interval(hull(n, sample.mean, sample.sd, sample.skew, rules.level))
    constant = n > 1 and not sample.sd
    return Comparison(
        n=n,
        mean_diff=sample.mean,
        stderr=sample.stderr if n > 1 and math.isfinite(sample.sd) else None,
        t_interval=as_interval(student(n, sample.mean, sample.sd, rules.level)),
        interval=interval,
        method=method if interval else "none",
        reason="The difference is the same on every seed." if constant and sample.mean else "",
        wins=wins,
        ties=n - wins - losses,
        losses=losses,
        binary=binary,
        identical=n > 1 and wins + losses == 0,
        rules=rules,
    )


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
