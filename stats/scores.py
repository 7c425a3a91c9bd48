"""Checked scores and rules, and the one way from two arrays of scores to oriented differences."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from pairsweep.stats.logistic import lead_of_elo

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
ScoresLike = Any  # whatever numpy reads as numbers, with None for a failed rollout
Objective = Literal["max", "min"]
Scale = Literal["absolute", "relative", "log"]
Statistic = Literal["mean", "iqm"]

ROUNDING = 4 * float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Rules:
    """How two policies are compared. Raises ValueError for a value that makes no sense."""

    objective: Objective = "max"
    margin: float | None = None
    failure_score: float | None = None
    scale: Scale = "absolute"
    alpha: float = 0.05
    family: int = 1
    # What the verdict is on: the mean of the tasks' means, or the IQM over training runs.
    aggregate: Statistic = "mean"
    # Whether the candidate's scores are those of pairs of games, and the baseline's one half. `margin` is then in Elo.
    match: bool = False

    def __post_init__(self) -> None:
        margin = self.margin
        failure_score = self.failure_score
        checks = {
            "objective": ('"max" or "min"', self.objective in get_args(Objective)),
            "scale": ('"absolute", "relative" or "log"', self.scale in get_args(Scale)),
            "aggregate": ('"mean" or "iqm"', self.aggregate in get_args(Statistic)),
            "margin": ("a positive number", margin is None or (_finite(margin) and margin > 0)),
            "failure_score": ("a finite number", failure_score is None or _finite(failure_score)),
            "alpha": ("between 0 and 0.5, such as 0.05", _finite(self.alpha) and 0 < self.alpha <= 0.5),
            "family": ("a count of at least 1", isinstance(self.family, Integral) and self.family >= 1),
        }
        for name, (expected, holds) in checks.items():
            if not holds:
                raise ValueError(f"{name} must be {expected}, not {getattr(self, name)!r}")

    @property
    def sign(self) -> int:
        """The factor that makes higher mean better."""
        return 1 if self.objective == "max" else -1

    @property
    def level(self) -> float:
        """The chance of missing the truth that each interval of the family may take (Bonferroni)."""
        return self.alpha / self.family

    @property
    def tolerance(self) -> float | None:
        """`margin` in the units of a difference."""
        return lead_of_elo(self.margin) if self.match and self.margin else self.margin

    def fill(self, scores: Floats) -> Floats:
        """The scores with `failure_score`, if there is one, in place of each failure."""
        if self.failure_score is None or not (failed := np.isnan(scores)).any():
            return scores
        return np.where(failed, self.failure_score, scores)

    @property
    def leaves_failures_out(self) -> bool:
        """Whether a failure has no score. On the relative scale it is the worst result, and needs none."""
        return self.failure_score is None and self.scale != "relative"


def _finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def as_scores(values: ScoresLike, name: str = "scores") -> Floats:
    """A flat float array with NaN for each failure (None, NaN, infinity). Clean floats are not copied."""
    try:
        scores = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a sequence of numbers, with None for a failure: {error}") from None
    if scores.ndim != 1:
        raise ValueError(f"{name} must be a flat sequence of scores, but has shape {scores.shape}")
    infinite = np.isinf(scores)
    return np.where(infinite, np.nan, scores) if infinite.any() else scores


def as_pairs(baseline: ScoresLike, candidate: ScoresLike) -> tuple[Floats, Floats]:
    """Both sides as scores of one length."""
    old = as_scores(baseline, "baseline")
    new = as_scores(candidate, "candidate")
    if len(old) != len(new):
        raise ValueError(
            f"baseline has {len(old)} scores and candidate has {len(new)}: "
            "give one score for each seed, in the same order, with None for a failed rollout"
        )
    return old, new


def finished(values: Floats) -> Floats:
    """The values that are not NaN; the same array when that is all of them."""
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values


def two_values(*sides: Floats) -> tuple[float, float] | None:
    """The lower and the higher score, if all but the failures are one of two, as for a loss and a win.

    Scores that are all the same have 0 as their other value. If they are all 0 there is none.
    """
    for parts in ([side[:16] for side in sides], sides):  # the first few usually settle it
        low = min(float(np.fmin.reduce(part, initial=np.inf)) for part in parts)
        high = max(float(np.fmax.reduce(part, initial=-np.inf)) for part in parts)
        if any(((part > low) & (part < high)).any() for part in parts):
            return None
    if low == high:
        low, high = sorted((0.0, low))
    return (low, high) if low < high else None


def oriented(baseline: Floats, candidate: Floats, rules: Rules) -> Floats:
    """One difference a seed: positive where the candidate is better, NaN where the pair is unusable.

    A failed rollout takes `failure_score`. Without one its pair is unusable, except on the relative scale,
    (c - b) / max(|c|, |b|), where it is the worst result: -1, or -2 if the scores given have both signs,
    and a tie if both sides failed. On the log scale a score that is not positive makes its pair unusable.
    The arrays may broadcast against each other.
    """
    old = rules.fill(baseline)
    new = rules.fill(candidate)
    first, second = (new, old) if rules.sign > 0 else (old, new)
    with np.errstate(all="ignore"):
        result = np.log(first) - np.log(second) if rules.scale == "log" else first - second
        if rules.scale == "relative":
            size = np.abs(first, out=np.empty_like(result))
            np.maximum(size, np.abs(second), out=size)
            if np.isinf(result).any():
                result = first / 2 - second / 2
                size = size / 2
            np.divide(result, size, out=result, where=size != 0)
    unusable = ~np.isfinite(result)
    if not unusable.any():
        return result
    if rules.scale == "relative":
        both_signs = ((old < 0).any() or (new < 0).any()) and ((old > 0).any() or (new > 0).any())
        worse_side = np.isnan(old).astype(np.int8) - np.isnan(new)
        result[unusable] = worse_side[unusable] * (2 if both_signs else 1)
    else:
        result[unusable] = np.nan
    return result
