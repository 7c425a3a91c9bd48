"""The sentence that a report ends with."""

import math
from collections import Counter

from pairsweep.orchestrator.report.digits import at, difference_digits, score_digits, share
from pairsweep.orchestrator.report.model import CandidateResult, PolicyResult, Report
from pairsweep.orchestrator.text import listing
from pairsweep.stats.logistic import EVEN
from pairsweep.stats.rates import failure_rate_bound
from pairsweep.workers.spec.text import counted

_FEW_RUNS = 30
_VERDICTS = {"withheld": "without a verdict"}


def conclusion(report: Report) -> str:
    results = report.contenders
    if report.withheld:
        return report.withheld
    if not results:
        return " ".join(_alone(report, policy) for policy in report.policies[-3:])
    if len(results) == 1:
        return sentence(report, results[0])
    if len({result.candidate for result in results}) == 1:
        budgets: dict[str, list[str]] = {}
        for result in results:
            budgets.setdefault(result.verdict, []).append(str(result.budget))
        parts = [f"{_VERDICTS.get(verdict, verdict)} at {listing(own, 6)}" for verdict, own in budgets.items()]
        against = f"Against {report.baseline} in {_metric(report, results[0])} {_over(report, results[-1])}"
        return f"{against}, {results[0].candidate} is {', and '.join(parts)}.{_limits(report, results[-1])}"
    return _several(report, results)


def sentence(report: Report, result: CandidateResult) -> str:
    """One comparison in words."""
    name = at(result.candidate, result.budget, report)
    other = result.baseline
    metric = _metric(report, result)
    over = _over(report, result)
    if result.verdict == "withheld":
        return f"There is no verdict on {name} against {other} in {metric}. {result.reason}"
    if result.by_failures and result.verdict == "worse":
        return f"{name} is worse than {other}, whatever its {report.metric}. {result.reason}"
    if result.by_failures:
        return f"{name} is better than {other}, since it fails less. {result.reason}"
    if report.is_match:
        return _played(report, result, name, over) + _limits(report, result)
    return _measured(report, result, name, metric, over) + _limits(report, result)


def _played(report: Report, result: CandidateResult, name: str, over: str) -> str:
    other = result.baseline
    digits = difference_digits(report)
    if result.verdict == "equivalent":
        return f"{name} is equivalent to {other} within ±{report.margin:g} Elo, {over}."
    if result.verdict == "inconclusive":
        why = "which does not show that they are equal."
        if result.identical:
            why = "since every pair was split evenly. Is it the same code, or does the seat decide the game?"
        elif not result.interval:
            repeated = result.match and result.match.repeated_pairs
            why = "since too few of their games differ." if repeated else "which is too few for an interval."
        return f"Inconclusive: {name} cannot be told from {other} {over}, {why}"
    size = f"{digits.size(result.mean_diff or 0)} Elo"
    if result.interval and abs(result.mean_diff or 0) == EVEN:
        size = f"at least {digits.size(min(map(abs, result.interval)))} Elo, in a clean sweep"
    return f"{name} is {result.verdict} than {other} by {size} {over}."


def _measured(report: Report, result: CandidateResult, name: str, metric: str, over: str) -> str:
    other = result.baseline
    if result.identical and not result.baseline_only_failed:
        return f"{name} and {other} are identical in {report.metric} on every seed, {over}; is it the same code?"
    if result.verdict == "equivalent":
        margin = share(report.margin) if report.scale == "relative" else f"{report.margin:g}"
        if report.scale == "log":
            margin += " in its logarithm"
        return f"{name} is equivalent to {other} in {metric}, within ±{margin}, {over}."
    if result.verdict == "inconclusive":
        why = "which does not show that they are equal" if result.interval else "which is too few for an interval"
        return f"Inconclusive: {name} cannot be told from {other} in {metric} {over}, {why}."
    if report.scale == "relative":
        metric = f"{report.metric}, as a mean relative difference"
    return f"{name} is {result.verdict} than {other} by {_size(report, result)} in {metric} {over}."


def _limits(report: Report, result: CandidateResult) -> str:
    """What the training runs that were compared cannot show."""
    sides = [_policy(report, name, result.budget) for name in (result.baseline, result.candidate)]
    counts = {policy.policy: _training_runs(policy) for policy in sides if policy.training}
    lone = [name for name, count in counts.items() if count == 1]
    text = ""
    if len(lone) == 2:
        text = " With one training run a side, this is about these two checkpoints only, not the methods."
    elif lone:
        text = f" With one training run of {lone[0]}, this is about that checkpoint only, not its method."
    # A collapse that was never seen would count against the side that the verdict favours.
    favoured = result.baseline if result.verdict == "worse" else result.candidate
    runs = counts.get(favoured, 0)
    if result.verdict != "inconclusive" and 1 < runs < _FEW_RUNS:
        rate = share(failure_rate_bound(0, runs, report.alpha))
        text += f" These {runs} training runs of {favoured} cannot exclude a collapse in up to {rate} of others."
    return text


def _training_runs(policy: PolicyResult) -> int:
    """The most that have a score on one problem."""
    runs = policy.training.runs if policy.training else []
    return max(Counter(run.problem for run in runs if run.mean is not None).values(), default=0)


def _size(report: Report, result: CandidateResult) -> str:
    """The size of a lead, with its share of the baseline's mean where that says something."""
    lead = abs(result.mean_diff or 0)
    if report.scale == "log" and lead < 100:
        return f"a factor of {math.exp(lead):.4g}"
    size = difference_digits(report).size(lead)
    base = _policy(report, result.baseline, result.budget).mean
    if report.scale != "absolute" or result.statistic != "mean" or result.binary or not base:
        return size
    part = lead / abs(base)
    return f"{size} ({share(part)})" if 1e-4 <= part < 1 else size


def _policy(report: Report, name: str, budget: str | None) -> PolicyResult:
    return next(policy for policy in report.policies if (policy.policy, policy.budget) == (name, budget))


def _metric(report: Report, result: CandidateResult) -> str:
    if report.is_match:
        return "Elo"
    if report.scale == "relative":
        return f"mean relative difference of {report.metric}"
    statistic = "IQM" if result.statistic == "iqm" else "mean"
    if report.scale == "log":
        return f"geometric {statistic} {report.metric}"
    return f"{statistic} {report.score_name}"


def _over(report: Report, result: CandidateResult | None, policy: PolicyResult | None = None) -> str:
    """Say how much evidence a comparison, or a lone policy, rests on."""
    if result:
        policy = _policy(report, result.candidate, result.budget)
    assert policy
    sides = [policy, _policy(report, result.baseline, result.budget)] if result else [policy]
    problems = max(1, len({own.problem for side in sides for own in side.problems}))
    parts = [counted(problems, "problem")] if problems > 1 else []
    if result and result.tasks < problems:
        parts = [f"{result.tasks:,} of {counted(problems, 'problem')}"]
    if policy.training:
        parts.append(counted(_training_runs(policy), "training run"))
    if seeds := _seeds(report, result, problems):
        parts.append(seeds)
    elif not policy.training:
        scored = policy.n - policy.failed if report.failure_score is None else policy.n
        parts.append(counted(scored, "unpaired score" if result else "score"))
    return f"over {listing(parts)}"


def _seeds(report: Report, result: CandidateResult | None, problems: int) -> str | None:
    seeds = report.planned_seeds
    used = None
    if result and result.paired:
        seeds = seeds or result.n // (1 if result.method == "crossed" else max(1, result.tasks))
        used = result.n if problems == 1 else None
    if not seeds:
        return None
    kind = f"{report.seed_set} seed" if report.seed_set else "seed"
    if report.holdout == "fresh":
        kind = f"fresh {kind}"
    if used is not None and used < seeds:
        return f"{used:,} of {counted(seeds, kind)}"
    return counted(seeds, kind)


def _alone(report: Report, policy: PolicyResult) -> str:
    name = at(policy.policy, policy.budget, report)
    digits = score_digits(report)
    if policy.mean is None:
        return f"Every rollout of {name} failed."
    figure = f"{digits(policy.mean)} {digits.span(policy.interval)}".strip()
    metric = report.score_name
    return f"{name} has a mean {metric} of {figure} {_over(report, None, policy)}."


def _several(report: Report, results: list[CandidateResult]) -> str:
    budget = results[-1].budget
    verdicts = [result.verdict for result in results]
    order = ("better", "equivalent", "inconclusive", "worse", "withheld")
    counts = [f"{verdicts.count(v):,} {_VERDICTS.get(v, v)}" for v in order if v in verdicts]
    noun = "candidate" if results[0].budget == budget else "comparison"
    text = f"{counted(len(results), noun)} against {report.baseline}: {', '.join(counts)}."
    board = report.leaderboards[-1]
    best = next((r for r in results if (r.candidate, r.budget) == (board.winner, budget)), None)
    where = "" if noun == "candidate" else f" at {budget}"
    if not best:
        return f"{text} None can win{where}, since their estimates in {_metric(report, results[0])} are not sound."
    if others := board.tied[1:]:
        names = listing(others) if len(others) <= 2 else counted(len(others), "other")
        text += f" {best.candidate} ranks first{where}, but cannot be separated from {names}."
    else:
        text += f" {best.candidate} leads the others{where}."
    return f"{text} {sentence(report, best)}"
