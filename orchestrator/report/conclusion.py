"""The sentence that a report ends with."""

import math

from pairsweep.orchestrator.report.digits import at, difference_digits, score_digits, share
from pairsweep.orchestrator.report.model import CandidateResult, PolicyResult, Report
from pairsweep.orchestrator.text import listing
from pairsweep.workers.spec.text import counted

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
        return f"{against}, {results[0].candidate} is {', and '.join(parts)}."
    return _several(report, results)


def sentence(report: Report, result: CandidateResult) -> str:
    """One comparison in words."""
    name, other = at(result.candidate, result.budget, report), result.baseline
    metric, over, digits = _metric(report, result), _over(report, result), difference_digits(report)
    if result.verdict == "withheld":
        return f"There is no verdict on {name} against {other} in {metric}. {result.reason}"
    if result.failure_interval and result.failure_interval[0] > 0:
        return f"{name} is worse than {other}, whatever its {metric}. {result.reason}"
    if result.identical:
        return f"{name} and {other} are identical in {metric} on every seed, {over}; is it the same code?"
    if result.verdict == "equivalent":
        margin = share(report.margin) if report.scale == "relative" else f"{report.margin:g}"
        return f"{name} is equivalent to {other} in {metric}, within ±{margin}, {over}."
    if result.verdict == "inconclusive":
        why = "which does not show that they are equal" if result.interval else "which is too few for an interval"
        return f"Inconclusive: {name} cannot be told from {other} in {metric} {over}, {why}."
    lead = result.mean_diff or 0
    size = digits.size(lead)
    base = next(p.mean for p in report.policies if (p.policy, p.budget) == (other, result.budget))
    if report.scale == "log" and abs(lead) < 100:
        size = f"a factor of {math.exp(abs(lead)):.4g}"
    elif report.scale == "absolute" and base and result.statistic == "mean" and 1e-4 <= abs(lead / base) < 1:
        size += "" if result.binary else f" ({share(abs(lead / base))})"
    return f"{name} is {result.verdict} than {other} by {size} in {metric} {over}."


def _metric(report: Report, result: CandidateResult) -> str:
    statistic = "IQM" if result.statistic == "iqm" else "mean"
    return f"{statistic} {'normalised ' * (report.normalised and report.scale == 'absolute')}{report.metric}"


def _over(report: Report, result: CandidateResult | None, policy: PolicyResult | None = None) -> str:
    if result:
        policy = next(p for p in report.policies if (p.policy, p.budget) == (result.candidate, result.budget))
    assert policy
    problems = max(1, len(policy.problems))
    parts = [counted(problems, "problem")] if problems > 1 else []
    if policy.training:
        parts.append(counted(len({run.training_run for run in policy.training.runs}), "training run"))
    seeds = report.planned_seeds or (
        result.n // (1 if result.method == "crossed" else problems) if result and result.paired else None
    )
    if seeds:
        kind = f"{'fresh ' * (report.holdout == 'fresh')}{report.seed_set} seed" if report.seed_set else "seed"
        used = result.n if result and result.paired and problems == 1 else seeds
        parts.append(f"{used:,} of " * (used < seeds) + counted(seeds, kind))
    elif not policy.training:
        parts.append(counted(policy.n, "unpaired score" if result else "score"))
    return f"over {listing(parts)}"


def _alone(report: Report, policy: PolicyResult) -> str:
    name, digits = at(policy.policy, policy.budget, report), score_digits(report)
    if policy.mean is None:
        return f"Every rollout of {name} failed."
    figure = f"{digits(policy.mean)} {digits.span(policy.interval)}".strip()
    metric = "normalised " * report.normalised + report.metric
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
        text += f" {best.candidate} has the best estimate{where}, but cannot be separated from {names}."
    else:
        text += f" {best.candidate} leads the others{where}."
    return f"{text} {sentence(report, best)}"
