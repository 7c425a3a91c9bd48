"""The one failure rule: what failed rollouts mean for a verdict, under any design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pairsweep.stats.designs import Design, RunScores, TaskScores, seeds_of
from pairsweep.stats.estimate import estimate
from pairsweep.stats.intervals import Interval
from pairsweep.stats.keys import Keys, Places, as_array, number
from pairsweep.stats.scores import Floats, Rules


@dataclass(frozen=True)
class Failures:
    # Failures have no score, and so are missing from the estimate.
    left_out: bool
    # Seeds that only that side failed, or more of its training runs. Without shared seeds, all of its failures.
    candidate_only: int = 0
    baseline_only: int = 0
    # On the candidate's failure rate minus the baseline's, if they are left out.
    rate_interval: Interval | None = None
    # `failure_score` beats a score that the other side really got.
    rewarded: bool = False
    candidate_finished: bool = True


@dataclass(frozen=True)
class _Outcomes:
    """For each seed of a task, the share of a side's runs that failed, and its worst real score (higher is better)."""

    failed: Floats
    worst: Floats


def find_failures(tasks: Sequence[TaskScores], design: Design, rules: Rules) -> Failures:
    left_out = rules.leaves_failures_out
    if not any(np.isnan(run.scores).any() for task in tasks for run in task.runs):
        return Failures(left_out)
    candidate_only, candidate_rewarded = _alone(tasks, design, rules)
    baseline_only, baseline_rewarded = _alone([_swapped(task) for task in tasks], design, rules)
    interval = None
    if left_out and (candidate_only or baseline_only):
        # By the design's own method, as scores of 0 or 1.
        flags = [TaskScores(_flags(task.baseline), _flags(task.candidate)) for task in tasks]
        interval = estimate(flags, design, Rules(alpha=rules.alpha, family=rules.family)).interval
    finished = not all(np.isnan(run.scores).all() for task in tasks for run in task.candidate)
    rewarded = candidate_rewarded or baseline_rewarded
    return Failures(left_out, candidate_only, baseline_only, interval, rewarded, finished)


def _swapped(task: TaskScores) -> TaskScores:
    return TaskScores(task.candidate, task.baseline)


def _flags(runs: Sequence[RunScores]) -> list[RunScores]:
    return [replace(run, scores=np.isnan(run.scores).astype(float)) for run in runs]


def _alone(tasks: Sequence[TaskScores], design: Design, rules: Rules) -> tuple[int, bool]:
    """How many of the candidate's failures the baseline does not share, and whether any failure is rewarded."""
    unpaired = 0
    seeds: list[Keys] = []
    beaten = np.inf
    for task in tasks:
        if task.paired:
            numbering = number(seeds_of(task.runs))
            split = len(task.baseline)
            old = _outcomes(task.baseline, numbering.places[:split], len(numbering.keys), rules)
            new = _outcomes(task.candidate, numbering.places[split:], len(numbering.keys), rules)
            seeds.append(as_array(numbering.keys)[new.failed > old.failed])
            beaten = old.worst[new.failed > 0].min(initial=beaten)
        elif count := sum(int(np.isnan(run.scores).sum()) for run in task.candidate):
            unpaired += count
            beaten = np.fmin.reduce(rules.sign * np.concatenate([run.scores for run in task.baseline]), initial=beaten)
    # With training runs the tasks are averaged, so there the seed is the unit.
    paired = len(number(seeds).keys) if seeds and design is Design.CROSSED else sum(map(len, seeds))
    return paired + unpaired, rules.failure_score is not None and bool(rules.sign * rules.failure_score > beaten)


def _outcomes(runs: Sequence[RunScores], places: Sequence[Places], seeds: int, rules: Rules) -> _Outcomes:
    failed = np.zeros(seeds)
    met = np.zeros(seeds)
    worst = np.full(seeds, np.inf)
    for run, at in zip(runs, places, strict=True):
        failed[at] += np.isnan(run.scores)
        met[at] += 1
        worst[at] = np.fmin(worst[at], rules.sign * run.scores)
    # A seed that the side never met is NaN, which is neither more nor less than the other side's share.
    return _Outcomes(failed / np.where(met > 0, met, np.nan), worst)
