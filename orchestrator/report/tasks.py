"""A policy's own scores on each task, in the task's units."""

from dataclasses import replace

from pairsweep.orchestrator.report.model import PolicyResult, ProblemScore
from pairsweep.orchestrator.scores.model import Series
from pairsweep.orchestrator.scores.sides import Side, run_scores
from pairsweep.stats.effects import effects_of, scored
from pairsweep.stats.figures import PolicyScores, policy_mean
from pairsweep.stats.intervals import Interval
from pairsweep.stats.scores import Rules


def task_scores(policy: PolicyResult) -> list[ProblemScore]:
    """Its scores task by task, also where there is only one."""
    if policy.problems:
        return policy.problems
    score = ProblemScore(None, policy.n, policy.mean, None, policy.interval, failed=policy.failed)
    if training := policy.training:
        score = replace(score, training_runs=len(training.runs), median=training.median, range=training.range)
    return [score]


def task_interval(side: Side, runs: list[Series], rules: Rules) -> Interval | None:
    """The interval of a side's mean on the task of `runs`. One of several training runs cannot show their luck."""
    scores = scored(run_scores([replace(run, scores=rules.fill(run.scores)) for run in runs]))
    if len(scores) < (2 if side.several_runs else 1):
        return None
    effects = effects_of(scores, trained=side.several_runs)
    return policy_mean(PolicyScores([effects], side.several_runs), rules.alpha).interval
