"""The figures over several problems: aggregates, profiles and the probability of improvement."""

import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairsweep.orchestrator.report.normaliser import Normaliser
from pairsweep.orchestrator.scores.sides import Pairs
from pairsweep.stats import shares
from pairsweep.stats.aggregates import aggregate
from pairsweep.stats.bootstrap import Bootstrap
from pairsweep.stats.describe import Estimate
from pairsweep.stats.designs import TaskScores, is_trained
from pairsweep.stats.figures import PolicyScores, policy_aggregates
from pairsweep.stats.intervals import as_interval
from pairsweep.stats.profiles import Profile, performance_profile, probability_of_improvement
from pairsweep.stats.scores import Floats
from pairsweep.stats.tasks import contrasts_of

_PROFILE_RESAMPLES = 2000


def aggregates_of(policy: PolicyScores, problems: Normaliser) -> dict[str, Estimate]:
    found = policy_aggregates(policy, problems.source.rules.alpha)
    if problems.options.paper_bootstrap:
        paper = aggregate(_values(policy), bootstrap=_bootstrap(problems))
        found = {name: _moved(paper[name], estimate.value) for name, estimate in found.items()}
    if problems.objective == "min":
        del found["optimality_gap"]
    return {str(name): estimate for name, estimate in found.items()}


def profile_of(policy: PolicyScores, problems: Normaliser) -> Profile:
    if not problems.options.paper_bootstrap:
        return shares.profile(policy, problems.thresholds, problems.source.rules.alpha, problems.options.resamples)
    resamples = min(problems.options.resamples or _PROFILE_RESAMPLES, _PROFILE_RESAMPLES)
    few = replace(_bootstrap(problems), resamples=resamples)
    return performance_profile(_values(policy), problems.thresholds, bootstrap=few)


def improvement_of(paired: Sequence[Pairs], problems: Normaliser) -> Estimate | None:
    tasks = problems.tasks(paired)
    rules = replace(problems.source.rules, scale="absolute")
    if rules.failure_score is None and not is_trained([side for t in tasks for side in (t.baseline, t.candidate)]):
        rules = replace(rules, failure_score=_below_all(tasks, rules.sign))
    contrasts = contrasts_of(tasks, rules)
    if not contrasts.tasks:
        return None
    by_run = contrasts.old_trained or contrasts.new_trained
    old = PolicyScores(contrasts.old, by_run)
    new = PolicyScores(contrasts.new, by_run)
    if problems.options.paper_bootstrap:
        return probability_of_improvement(_values(old), _values(new), bootstrap=_bootstrap(problems))
    return shares.improvement(old, new, rules.alpha, problems.options.resamples)


def _below_all(tasks: Sequence[TaskScores], sign: int) -> float:
    """A score for failures that loses to every real one."""
    worst = min(float(np.fmin.reduce(sign * run.scores, initial=0)) for task in tasks for run in task.runs)
    return sign * max(2 * worst - 1, -sys.float_info.max)


def _values(policy: PolicyScores) -> list[Floats]:
    return [task.values for task in policy.units]


def _bootstrap(problems: Normaliser) -> Bootstrap:
    return Bootstrap(problems.options.resamples, problems.source.rules.alpha)


def _moved(paper: Estimate, value: float) -> Estimate:
    """The paper pools its scores, which weighs tasks equally only if they have equal numbers of training runs."""
    if paper.interval is None:
        return Estimate(value, None)
    low, high = (end - paper.value + value for end in paper.interval)
    return Estimate(value, as_interval((low, high)))
