"""From a source to its report."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.report.comparisons import all_cases, compare_sides, judge
from pairsweep.orchestrator.report.conclusion import conclusion
from pairsweep.orchestrator.report.model import (
    BudgetStep,
    CandidateResult,
    Leaderboard,
    PolicyResult,
    Report,
    ReportOptions,
)
from pairsweep.orchestrator.report.normaliser import Normaliser
from pairsweep.orchestrator.report.notes import find_notes
from pairsweep.orchestrator.report.policies import describe_policy
from pairsweep.orchestrator.scores.model import Scores
from pairsweep.orchestrator.scores.sides import Side, gather, matches, same_seeds
from pairsweep.stats.grid import find_leaders
from pairsweep.stats.scores import Rules
from pairsweep.workers.spec.text import suggestion

MOST_CASES = 20_000
_CHOSEN = "Adversarial seeds were chosen, not sampled, so they give results case by case and no verdict."


# Scores near the limits of floating point give figures that are not finite, and those are shown as unknown.
@np.errstate(all="ignore")
def build_report(source: Scores, options: ReportOptions | None = None) -> Report:
    sides, problems = gather(source.series, source.baseline), Normaliser(source, options or ReportOptions())
    baselines = {side.budget: side for side in sides if side.policy == source.baseline}
    if not baselines:
        known = {side.policy: None for side in sides}
        raise BadInput(f'baseline: no policy "{source.baseline}". {suggestion(source.baseline, known)}')
    candidates = [side for side in sides if side.policy != source.baseline and side.budget in baselines]
    rules = replace(source.rules, family=max(1, len(candidates)))
    finished = sum(sum(series.status_counts().values()) for series in source.series)
    complete, chosen = source.planned in (None, finished), source.seed_set == "adversarial"
    no_sample = _CHOSEN if chosen else None
    if not complete:
        no_sample = f"The run is unfinished ({finished:,} of {source.planned:,} rollouts), so there is no verdict."
    results = [compare_sides(baselines[side.budget], side, problems, rules, no_sample) for side in candidates]
    withheld = no_sample or source.withheld
    ends = [name for name in (source.random, source.oracle) if name and name != source.baseline]
    contenders = [side for side in candidates if side.policy not in ends]
    listed = (candidates or sides) if chosen else []
    most = max(1, MOST_CASES // max(1, len(listed) * len(problems.names)))
    report = Report(
        title=source.title,
        run=source.run,
        complete=complete,
        planned=source.planned,
        finished=finished,
        planned_seeds=source.planned_seeds,
        seed_set=source.seed_set,
        holdout=source.holdout,
        look=source.look,
        baseline=source.baseline,
        metric=source.metric,
        **vars(rules),
        withheld=withheld,
        normalised=bool(problems.references),
        policies=_with_ladder([describe_policy(side, problems, not no_sample) for side in sides], source),
        comparisons=results,
        yardsticks=ends if contenders else [],
        leaderboards=[] if withheld else _leaderboards(contenders or candidates, results, problems),
        budget_steps=[] if withheld else _budget_steps(sides, problems, rules),
        by=source.by,
        cases=[case for side in listed for case in all_cases(baselines[side.budget], side, problems, most)],
        gaps=[],
        failures=list(source.causes),
        notes=[],
        retried=source.retried,
        nodes=list(source.nodes),
        reused=dict(source.reused),
        environment=dict(source.environment),
    )
    return replace(report, notes=[*find_notes(report, problems), *source.notes], conclusion=conclusion(report))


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


def _leaderboards(
    candidates: Sequence[Side], results: Sequence[CandidateResult], problems: Normaliser
) -> list[Leaderboard]:
    boards, by_name = [], {(result.candidate, result.budget): result for result in results}
    for budget in {side.budget: None for side in candidates}:
        sides = [side for side in candidates if side.budget == budget]
        own = [by_name[side.policy, budget] for side in sides]
        series = [one for side in sides for one in side.headline]
        if len(series) == len(sides) and not problems.several and same_seeds(series):
            tied = [own[index] for index in find_leaders([one.scores for one in series], own).tied]
        else:
            # The intervals hold together, so two that do not overlap separate their candidates.
            able = sorted((result for result in own if result.can_win), key=lambda result: -(result.mean_diff or 0))
            floor = able[0].interval[0] if able and able[0].interval else -np.inf
            tied = [result for result in able if not result.interval or result.interval[1] >= floor]
        names = [result.candidate for result in tied]
        boards.append(Leaderboard(budget, names[0] if names else None, names))
    return boards


def _budget_steps(sides: Sequence[Side], problems: Normaliser, rules: Rules) -> list[BudgetStep]:
    """Only budgets of one kind have an order: times or simulations, for a step or for a rollout."""
    known = [budget for budget in problems.source.budgets if budget.seconds or budget.simulations]
    ordered = sorted(((b.per_step, b.seconds is None), b.seconds or b.simulations, b.text) for b in known)
    steps = [(small[2], large[2]) for small, large in pairwise(ordered) if small[0] == large[0]]
    found = {(side.policy, side.budget): side for side in sides}
    names = {side.policy: None for side in sides}
    listed = [(name, a, b) for name in names for a, b in steps if (name, a) in found and (name, b) in found]
    results = []
    for name, smaller, larger in listed:
        old, new = found[name, smaller], found[name, larger]
        gain = judge(old, new, matches(old, new), problems, replace(rules, family=len(listed)))
        verdict = "identical" if gain.identical and gain.verdict != "withheld" else gain.verdict
        results.append(BudgetStep(name, smaller, larger, gain.mean_diff, gain.interval, verdict))
    return results
