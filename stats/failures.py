"""The one failure rule: what failed rollouts mean for a verdict, under any design."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pairsweep.stats.designs import Design, TaskScores, stacked
from pairsweep.stats.intervals import Interval, as_interval
from pairsweep.stats.rates import tango
from pairsweep.stats.scores import Flags, Floats, Rules
from pairsweep.stats.training import estimate_crossed
from pairsweep.stats.unpaired import estimate_groups


@dataclass(frozen=True)
class Failures:
    # Seeds that only that side failed. Without shared seeds, all of its failures.
    candidate_only: int
    baseline_only: int
    # Failures have no score, and so are missing from the estimate.
    left_out: bool
    # On the candidate's failure rate minus the baseline's, if they are left out.
    rate_interval: Interval | None
    # `failure_score` beats a score that the other side really got.
    rewarded: bool


def find_failures(tasks: Sequence[TaskScores], design: Design, rules: Rules) -> Failures:
    old = [task.baseline for task in tasks]
    new = [task.candidate for task in tasks]
    candidate_only = _count_alone(new, old, design)
    baseline_only = _count_alone(old, new, design)
    # On the relative scale a failure is the worst result, so it needs no score.
    left_out = rules.failure_score is None and rules.scale != "relative"
    interval = None
    if left_out and (candidate_only or baseline_only):
        interval = _rate_interval(tasks, design, rules, candidate_only, baseline_only)
    rewarded = _is_rewarded(new, old, design, rules) or _is_rewarded(old, new, design, rules)
    return Failures(candidate_only, baseline_only, left_out, interval, rewarded)


# A side's training runs on each task.
Side = Sequence[Sequence[Floats]]


def _failed(runs: Sequence[Floats]) -> Flags:
    return np.isnan(stacked(runs))


def _count_alone(side: Side, other: Side, design: Design) -> int:
    if not design.shares_seeds:
        return sum(int(np.isnan(run).sum()) for runs in side for run in runs)
    alone = [_failed(ours).any(axis=0) & ~_failed(theirs).all(axis=0) for ours, theirs in zip(side, other, strict=True)]
    if design is Design.CROSSED:
        return int(np.any(alone, axis=0).sum())  # tasks are averaged, so the seed is the unit
    return sum(int(np.count_nonzero(seeds)) for seeds in alone)


def _is_rewarded(side: Side, other: Side, design: Design, rules: Rules) -> bool:
    if rules.failure_score is None:
        return False
    for ours, theirs in zip(side, other, strict=True):
        failed = _failed(ours).any(axis=0) if design.shares_seeds else np.isnan(np.concatenate(ours)).any()
        if any(rules.rewards_failing(failed, run) for run in theirs):
            return True
    return False


def _rate_interval(
    tasks: Sequence[TaskScores], design: Design, rules: Rules, candidate_only: int, baseline_only: int
) -> Interval | None:
    """Compare the failure rates by the design's own method, as scores of 0 or 1."""
    if design in (Design.PAIRS, Design.TASK_PAIRS):
        seeds = sum(len(task.baseline[0]) for task in tasks)
        return as_interval(tango(candidate_only, baseline_only, seeds, rules.level))
    plain = Rules(alpha=rules.alpha, family=rules.family)
    sides = [task.baseline for task in tasks], [task.candidate for task in tasks]
    if design is Design.CROSSED:
        old_rates, new_rates = (np.mean([_failed(runs) for runs in side], axis=0) for side in sides)
        return estimate_crossed(old_rates, new_rates, plain).interval
    old, new = ([np.isnan(run).astype(float) for runs in side for run in runs] for side in sides)
    if design is Design.TASK_GROUPS:
        return estimate_groups([np.concatenate(old)], [np.concatenate(new)], plain).interval
    return estimate_groups(old, new, plain).interval
