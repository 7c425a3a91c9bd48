"""The one way from two sides' scores to a verdict."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np

from pairsweep.stats.conclude import conclude
from pairsweep.stats.designs import Design, TaskScores, design_of, is_trained
from pairsweep.stats.estimate import estimate, plain_pairs
from pairsweep.stats.failures import Failures, find_failures
from pairsweep.stats.scores import Floats, Objective, Rules, Scale, ScoresLike, as_pairs
from pairsweep.stats.verdict import Comparison

EXACT_INTEGERS = 2.0**53
IQM_NEEDS = (
    "The IQM is taken over training runs, on the absolute or the log scale: over single rollouts it would hide "
    "the worst quarter. Use the mean."
)


def compare(tasks: Sequence[TaskScores], rules: Rules) -> Comparison:
    """Judge a candidate against its baseline. The design chooses the estimator, and one rule treats failures.

    Raises ValueError if the scores do not fit the rules.
    """
    _check_fit(tasks)
    design = design_of(tasks)
    trained = is_trained([side for task in tasks for side in (task.baseline, task.candidate)])
    if rules.aggregate == "iqm" and (not trained or rules.scale == "relative"):
        return Comparison(0, reason=IQM_NEEDS, rules=rules)
    found = estimate(tasks, design, rules)
    failures = find_failures(tasks, design, rules)
    objection = _objection(tasks, rules, failures)
    if not objection and design is Design.PAIRS and found.n < _usable_pairs(tasks[0], failures):
        objection = "Some differences are too large for floating point. Use the relative scale."
    return conclude(replace(found, rules=rules), failures, objection)


def compare_pairs(baseline: Floats, candidate: Floats, rules: Rules) -> Comparison:
    """`compare` for one score a side on each seed."""
    return compare([TaskScores.of_pairs(baseline, candidate)], rules)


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


def _check_fit(tasks: Sequence[TaskScores]) -> None:
    for task in tasks:
        if not task.baseline or not task.candidate or not all(len(run.scores) for run in task.runs):
            raise ValueError("a side, or one of its training runs, has no scores")
        if any(run.seeds is not None and len(run.seeds) != len(run.scores) for run in task.runs):
            raise ValueError("a training run with seeds needs one score a seed")


def _objection(tasks: Sequence[TaskScores], rules: Rules, failures: Failures) -> str:
    """Why these scores allow no verdict under the rules; empty when they do."""
    if failures.rewarded:
        return (
            f"failure_score = {rules.failure_score:g} beats a score that the other side really got, so it "
            f"rewards failing. Set it {'below' if rules.sign > 0 else 'above'} every real score."
        )
    runs = (run.scores for task in tasks for run in task.runs)
    if rules.scale == "log" and any((rules.fill(run) <= 0).any() for run in runs):
        return "The log scale needs positive scores, and some are zero or negative. Use the relative scale."
    return ""


def _usable_pairs(task: TaskScores, failures: Failures) -> int:
    old, new = plain_pairs(task)
    if not failures.left_out:
        return len(old)
    return len(old) - int(np.count_nonzero(np.isnan(old) | np.isnan(new)))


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
