"""Compare two policies on the same seeds."""

import math
from dataclasses import replace
from numbers import Integral

import numpy as np

from pairsweep.stats.intervals import Moments, as_interval, hull, moments, student
from pairsweep.stats.rates import tango
from pairsweep.stats.scores import (
    Floats,
    Objective,
    Rules,
    Scale,
    ScoresLike,
    as_pairs,
    finished,
    is_binary,
    oriented,
)
from pairsweep.stats.verdict import Comparison, Method, conclude, objection

ROUNDING = 4 * float(np.finfo(np.float64).eps)
EXACT_INTEGERS = 2.0**53


def compare_scores(
    baseline: ScoresLike,
    candidate: ScoresLike,
    objective: Objective = "max",
    *,
    margin: float | None = None,
    failure_score: float | None = None,
    scale: Scale = "absolute",
    alpha: float = 0.05,
    family: int = 1,
) -> Comparison:
    """Is the candidate better than the baseline, given one score each for the same seeds?

    Args:
        baseline, candidate: ScoresLike in the same seed order. None, NaN or infinity is a failed rollout.
        objective: "max" or "min". Either way a positive difference means that the candidate is better.
        margin: The smallest difference that matters, on `scale`. It allows the verdict `equivalent`.
        failure_score: What a failed rollout scores. Without it the estimate is over the seeds that both
            finished, and a verdict that the failures could overturn is withheld.
        scale: "absolute" is c - b, "relative" is (c - b) / max(|c|, |b|), and "log" is log c - log b.
        alpha: The chance of a false verdict, over the whole family.
        family: How many comparisons were planned together with this one, itself included.

    The error rate holds only if the number of seeds was fixed before any score was seen.
    Raises ValueError for bad input, which includes empty sequences.
    """
    rules = Rules(objective, margin, failure_score, scale, alpha, family)
    old, new = as_pairs(baseline, candidate)
    if not len(old):
        raise ValueError("baseline and candidate are empty: give one score for each seed")
    if getattr(baseline, "dtype", None) != np.float64 or getattr(candidate, "dtype", None) != np.float64:
        _refuse_false_ties(baseline, candidate, old, new)
    return compare_pairs(old, new, rules)


def compare_pairs(baseline: Floats, candidate: Floats, rules: Rules) -> Comparison:
    """`compare_scores` for checked arrays."""
    old_failed, new_failed = np.isnan(baseline), np.isnan(candidate)
    old_only = int(np.count_nonzero(old_failed & ~new_failed))
    new_only = int(np.count_nonzero(new_failed & ~old_failed))
    left_out = rules.failure_score is None and rules.scale != "relative"
    estimate = _estimate(rules.fill(baseline), rules.fill(candidate), rules)
    rewarded = rules.rewards_failing(new_failed, baseline) or rules.rewards_failing(old_failed, candidate)
    refusal = objection(rules, rewarded, baseline, candidate)
    usable = len(baseline) - (int(np.count_nonzero(old_failed | new_failed)) if left_out else 0)
    if estimate.n < usable and not refusal:
        refusal = "Some differences are too large for floating point. Use the relative scale."
    if old_only or new_only:
        rates = as_interval(tango(new_only, old_only, len(baseline), rules.level)) if left_out else None
        estimate = replace(
            estimate, candidate_only_failed=new_only, baseline_only_failed=old_only, failure_interval=rates
        )
    return conclude(estimate, objection=refusal, left_out=left_out)


def _estimate(baseline: Floats, candidate: Floats, rules: Rules) -> Comparison:
    every = oriented(baseline, candidate, rules)
    used = finished(every)
    n = len(used)
    if not n:
        return Comparison(0, rules=rules)
    wins, losses = int(np.count_nonzero(used > 0)), int(np.count_nonzero(used < 0))
    sample = moments(used)
    if sample.sd and (shared := _shared_value(every, sample, baseline, candidate, rules.scale)) is not None:
        sample = Moments(n, shared)
        wins, losses = n * (shared > 0), n * (shared < 0)
    binary = rules.scale != "log" and is_binary(baseline, candidate)
    method: Method = "tango" if binary else "hull" if sample.sd else "sign"
    if binary:
        interval = as_interval(tango(wins, losses, n, rules.level))
    else:
        interval = as_interval(hull(n, sample.mean, sample.sd, sample.skew, rules.level))
    constant = n > 1 and not sample.sd and sample.mean
    return Comparison(
        n,
        sample.mean,
        sample.stderr if n > 1 and math.isfinite(sample.sd) else None,
        as_interval(student(n, sample.mean, sample.sd, rules.level)),
        interval,
        method if interval else "none",
        reason="The difference is the same on every seed." if constant else "",
        wins=wins,
        ties=n - wins - losses,
        losses=losses,
        binary=binary,
        identical=n > 1 and not wins and not losses,
        rules=rules,
    )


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
    every, old, new = every[usable], old[usable], new[usable]
    if scale == "absolute":
        size = np.maximum(np.abs(old), np.abs(new))
        size[(old % 1 == 0) & (new % 1 == 0)] = 0  # whole numbers are taken as exact
    else:
        size = 1 + np.abs(np.log(old)) if scale == "log" else np.ones(1)
    low, high = (every - ROUNDING * size).max(), (every + ROUNDING * size).min()
    if low > high:
        return None
    return 0.0 if low <= 0 <= high else float(np.clip(sample.mean, low, high))


def _refuse_false_ties(baseline: ScoresLike, candidate: ScoresLike, old: Floats, new: Floats) -> None:
    suspects = np.flatnonzero((old == new) & (np.abs(old) >= EXACT_INTEGERS))
    if not len(suspects):
        return
    exact = (np.asarray(side, dtype=object)[suspects] for side in (baseline, candidate))
    for index, a, b in zip(suspects, *exact, strict=True):
        if isinstance(a, Integral) and isinstance(b, Integral) and a != b:
            raise ValueError(
                f"scores {a} and {b} at position {index} differ, but tie as floats (exact up to 2**53): "
                "subtract a common offset from both sides"
            )
