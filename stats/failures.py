"""The one failure rule: what failed rollouts mean for a verdict, under any design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pairsweep.stats.designs import Design, RunScores, TaskScores, seeds_of
from pairsweep.stats.estimate import estimate
from pairsweep.stats.intervals import Interval
from pairsweep.stats.keys import Keys, Places, as_array, number
from pairsweep.stats.scores import Flags, Floats, Rules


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
    """For some seeds, the share of a side's runs that failed, and its worst real score (higher is better)."""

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
            failing = _failing(task.candidate, numbering.places[split:], len(numbering.keys))
            old = _outcomes(task.baseline, numbering.places[:split], failing, rules)
            new = _outcomes(task.candidate, numbering.places[split:], failing, rules)
            seeds.append(as_array(numbering.keys)[failing][new.failed > old.failed])
            beaten = old.worst.min(initial=beaten)
        elif count := sum(int(np.isnan(run.scores).sum()) for run in task.candidate):
            unpaired += count
            beaten = np.fmin.reduce(rules.sign * np.concatenate([run.scores for run in task.baseline]), initial=beaten)
    # With training runs the tasks are averaged, so there the seed is the unit.
    paired = len(number(seeds).keys) if seeds and design is Design.CROSSED else sum(map(len, seeds))
    return paired + unpaired, rules.failure_score is not None and bool(rules.sign * rules.failure_score > beaten)


def _failing(runs: Sequence[RunScores], places: Sequence[Places], seeds: int) -> Flags:
    """For each seed, whether some run failed it."""
    failing = np.zeros(seeds, bool)
    for run, at in zip(runs, places, strict=True):
        failing[at] |= np.isnan(run.scores)
    return failing


def _outcomes(runs: Sequence[RunScores], places: Sequence[Places], wanted: Flags, rules: Rules) -> _Outcomes:
    """The outcomes on just the `wanted` seeds, which are usually a few among very many."""
    seeds = np.flatnonzero(wanted)
    failed = np.zeros(len(seeds))
    met = np.zeros(len(seeds))
    worst = np.full(len(seeds), np.inf)
    for run, among_all in zip(runs, places, strict=True):
        kept = wanted[among_all]
        scores = run.scores[kept]
        at = among_all if isinstance(among_all, slice) else seeds.searchsorted(among_all[kept])
        failed[at] += np.isnan(scores)
        met[at] += 1
        worst[at] = np.fmin(worst[at], rules.sign * scores)
    # A seed that the side never met is NaN, which is neither more nor less than the other side's share.
    return _Outcomes(failed / np.where(met > 0, met, np.nan), worst)
