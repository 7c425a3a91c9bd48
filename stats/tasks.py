"""Estimates over several tasks, whose scores are first put on one scale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairsweep.stats.aggregates import Aggregate, estimate_aggregate
from pairsweep.stats.bootstrap import Bootstrap, thinning
from pairsweep.stats.designs import TaskScores
from pairsweep.stats.paired import estimate_pairs
from pairsweep.stats.scores import Floats, Objective, Rules, oriented
from pairsweep.stats.training import estimate_crossed, run_means
from pairsweep.stats.verdict import Comparison


def normalised(scores: Floats, reference: tuple[float, float] | None) -> Floats:
    if reference is None:
        return scores
    zero, one = reference
    return (scores - zero) / (one - zero)


def task_units(tasks: Sequence[TaskScores], rules: Rules) -> tuple[list[Floats], list[Floats]]:
    """Each side's scaled values on each task: its training runs' means if any side has several, or its scores."""
    if rules.scale == "relative":
        differences = [oriented(task.baseline[0], task.candidate[0], rules) for task in tasks]
        return [np.zeros_like(values) for values in differences], differences
    by_run = any(len(task.baseline) + len(task.candidate) > 2 for task in tasks)

    def units(runs: Sequence[Floats], task: TaskScores) -> Floats:
        scaled = [_scaled(run, task, rules) for run in runs]
        return run_means(scaled) if by_run else scaled[0]

    return [units(task.baseline, task) for task in tasks], [units(task.candidate, task) for task in tasks]


def estimate_crossed_tasks(tasks: Sequence[TaskScores], rules: Rules) -> Comparison:
    """Average the tasks first, since one checkpoint or one seed can be lucky on all of them together."""
    old = np.mean([[_scaled(run, task, rules) for run in task.baseline] for task in tasks], axis=0)
    new = np.mean([[_scaled(run, task, rules) for run in task.candidate] for task in tasks], axis=0)
    return estimate_crossed(old, new, _scaled_rules(tasks, rules))


def estimate_task_pairs(
    tasks: Sequence[TaskScores], rules: Rules, statistic: Aggregate, bootstrap: Bootstrap
) -> Comparison:
    old, new = task_units(tasks, rules)
    scaled = _scaled_rules(tasks, rules)
    bootstrap = replace(bootstrap, shared_seeds=True)
    if statistic != "mean" or thinning(new) == 1 or len(set(map(len, new))) > 1:
        return estimate_aggregate(old, new, scaled, statistic, bootstrap)
    # With this many seeds, their means over the tasks give the interval without resampling.
    means = estimate_pairs(np.mean(old, axis=0), np.mean(new, axis=0), scaled)
    return replace(
        estimate_aggregate(old, new, scaled, statistic, replace(bootstrap, resamples=0)),
        mean_diff=means.mean_diff,
        stderr=means.stderr,
        t_interval=means.t_interval,
        interval=means.interval,
        method=means.method,
    )


def estimate_task_groups(
    tasks: Sequence[TaskScores], rules: Rules, statistic: Aggregate, bootstrap: Bootstrap
) -> Comparison:
    old, new = task_units(tasks, rules)
    return estimate_aggregate(old, new, _scaled_rules(tasks, rules), statistic, replace(bootstrap, shared_seeds=False))


def _scaled(scores: Floats, task: TaskScores, rules: Rules) -> Floats:
    filled = rules.fill(scores)
    if rules.scale == "absolute":
        return normalised(filled, task.reference)
    return np.log(np.where(filled > 0, filled, np.nan))


def _scaled_rules(tasks: Sequence[TaskScores], rules: Rules) -> Rules:
    """The rules for scaled values, in which failures are filled in and differences are absolute."""
    objective: Objective = rules.objective
    if rules.scale == "relative" or (rules.scale == "absolute" and any(task.reference for task in tasks)):
        objective = "max"
    return Rules(objective, rules.margin, alpha=rules.alpha, family=rules.family)
