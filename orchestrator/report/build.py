"""From a source to its report."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.report.comparisons import all_cases, compare_sides, judge
from pairsweep.orchestrator.report.conclusion import conclusion
from pairsweep.orchestrator.report.leaders import find_leaderboards
from pairsweep.orchestrator.report.matches import with_matches
from pairsweep.orchestrator.report.model import (
    BudgetStep,
    Case,
    PolicyResult,
    Report,
    ReportOptions,
)
from pairsweep.orchestrator.report.normaliser import Normaliser
from pairsweep.orchestrator.report.notes import find_notes
from pairsweep.orchestrator.report.policies import describe_policy
from pairsweep.orchestrator.scores.matches import as_pair_scores, encounters_of
from pairsweep.orchestrator.scores.model import Scores
from pairsweep.orchestrator.scores.sides import Side, baselines_among, gather, pair_up
from pairsweep.stats.compare import IQM_NEEDS
from pairsweep.stats.scores import Rules
from pairsweep.workers.spec.job import Budget

MOST_CASES = 20_000
_CHOSEN = "Adversarial seeds were chosen, not sampled, so they give results case by case and no verdict."


# Scores near the limits of floating point give figures that are not finite, and those are shown as unknown.
@np.errstate(all="ignore")
def build_report(source: Scores, options: ReportOptions | None = None) -> Report:
    options = options or ReportOptions()
    finished = sum(sum(series.status_counts().values()) for series in source.series)
    if source.rules.match:
        encounters = encounters_of(source.series)
        problems = Normaliser(as_pair_scores(source, encounters), options)
        sampled = not _why_no_sample(source, finished)
        report = with_matches(_judged(problems, finished), source, encounters, sampled=sampled)
    else:
        problems = Normaliser(source, options)
        report = _judged(problems, finished)
    return replace(report, notes=[*find_notes(report, problems), *source.notes], conclusion=conclusion(report))


def _judged(problems: Normaliser, finished: int) -> Report:
    """The report without its notes and conclusion. `finished` counts rollouts."""
    source = problems.source
    sides = gather(source.series, source.baseline)
    baselines = baselines_among(sides, source.baseline)
    candidates = [side for side in sides if side.policy != source.baseline and side.budget in baselines]
    yardsticks = _yardsticks(source, candidates)
    rules = _rules(problems, contenders=sum(side.policy not in yardsticks for side in candidates))
    no_sample = _why_no_sample(source, finished)
    results = [compare_sides(baselines[side.budget], side, problems, rules, no_sample) for side in candidates]
    withheld = no_sample or source.withheld
    entrants = {side: result for side, result in zip(candidates, results, strict=True) if side.policy not in yardsticks}
    return Report(
        title=source.title,
        run=source.run,
        complete=source.planned in (None, finished),
        planned=source.planned,
        finished=finished,
        planned_seeds=source.planned_seeds,
        seed_set=source.seed_set,
        holdout=source.holdout,
        look=source.look,
        baseline=source.baseline,
        metric=source.metric,
        objective=rules.objective,
        scale=rules.scale,
        alpha=rules.alpha,
        margin=rules.margin,
        failure_score=rules.failure_score,
        family=rules.family,
        withheld=withheld,
        normalised=bool(problems.references),
        policies=_with_ladder([describe_policy(side, problems, intervals=not no_sample) for side in sides], source),
        comparisons=results,
        yardsticks=yardsticks,
        leaderboards=[] if withheld else find_leaderboards(baselines, entrants, problems),
        # A larger budget goes to both bots of a match, so its score does not say what the budget buys.
        budget_steps=[] if withheld or rules.match else _budget_steps(sides, problems, rules),
        by=source.by,
        cases=_chosen_cases(baselines, candidates or sides, problems),
        gaps=[],
        failures=list(source.causes),
        notes=[],
        retried=source.retried,
        nodes=list(source.nodes),
        reused=dict(source.reused),
        environment=dict(source.environment),
        shifts=list(source.shifts),
        paper_bootstrap=problems.options.paper_bootstrap,
    )


def _rules(problems: Normaliser, contenders: int) -> Rules:
    rules = problems.source.rules
    # A run's rollouts are paid for, so it is reported, with its verdicts withheld.
    if rules.aggregate == "iqm" and not problems.source.run and (not problems.by_run or rules.scale == "relative"):
        raise BadInput(f"--aggregate iqm: {IQM_NEEDS}")
    return replace(rules, family=max(1, contenders))


def _why_no_sample(source: Scores, finished: int) -> str | None:
    """Say why the scores are no sample of a fixed size, if they are not."""
    if source.planned not in (None, finished):
        return f"The run is unfinished ({finished:,} of {source.planned:,} rollouts), so there is no verdict."
    return _CHOSEN if source.seed_set == "adversarial" else None


def _yardsticks(source: Scores, candidates: list[Side]) -> list[str]:
    """The random policy and the oracle, if other candidates stand beside them."""
    ends = [name for name in (source.random, source.oracle) if name and name != source.baseline]
    return ends if any(side.policy not in ends for side in candidates) else []


def _chosen_cases(baselines: dict[str | None, Side], sides: list[Side], problems: Normaliser) -> list[Case]:
    if problems.source.seed_set != "adversarial":
        return []
    most = max(1, MOST_CASES // (len(sides) * len(problems.names)))
    return [case for side in sides for case in all_cases(baselines[side.budget], side, problems, most)]


def _with_ladder(policies: list[PolicyResult], source: Scores) -> list[PolicyResult]:
    # A mean that leaves failures out could climb the ladder by failing on hard seeds.
    whole = source.rules.failure_score is not None
    means = {(result.policy, result.budget): result.mean for result in policies if whole or not result.failed}

    def placed(result: PolicyResult) -> PolicyResult:
        names = source.random, source.oracle, result.policy
        low, high, own = (means.get((name or "", result.budget)) for name in names)
        # On few seeds, random play can beat the oracle, which would turn the ladder upside down.
        if low is None or high is None or own is None or source.rules.sign * (high - low) <= 0:
            return result
        return replace(result, gap_closed=(own - low) / (high - low) + 0.0)

    return [placed(result) for result in policies]


def _budget_steps(sides: Sequence[Side], problems: Normaliser, rules: Rules) -> list[BudgetStep]:
    by_name = {(side.policy, side.budget): side for side in sides}
    steps = product(dict.fromkeys(side.policy for side in sides), _neighbours(problems.source.budgets))
    listed = [(name, a, b) for name, (a, b) in steps if (name, a) in by_name and (name, b) in by_name]
    results = []
    for name, smaller, larger in listed:
        old = by_name[name, smaller]
        new = by_name[name, larger]
        gain = judge(old, new, pair_up(old, new), problems, replace(rules, family=len(listed)))
        verdict = "identical" if gain.identical and gain.verdict in ("inconclusive", "equivalent") else gain.verdict
        results.append(BudgetStep(name, smaller, larger, gain.mean_diff, gain.interval, verdict))
    return results


def _neighbours(budgets: Sequence[Budget]) -> list[tuple[str, str]]:
    """Each budget with the next larger of its kind: times or simulations, for a step or for a rollout."""

    def kind(budget: Budget) -> tuple[bool, bool]:
        return budget.per_step, budget.seconds is None

    ordered = sorted(budgets, key=lambda budget: (kind(budget), budget.seconds or budget.simulations, budget.text))
    return [(small.text, large.text) for small, large in pairwise(ordered) if kind(small) == kind(large)]
