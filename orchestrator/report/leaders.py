"""Which candidate leads under each budget, and which cannot be separated from it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pairsweep.orchestrator.report.comparisons import judge
from pairsweep.orchestrator.report.model import CandidateResult, Leaderboard
from pairsweep.orchestrator.report.normaliser import Normaliser
from pairsweep.orchestrator.scores.sides import Side, pair_up, run_scores
from pairsweep.stats.grid import find_leaders, shares_of_best
from pairsweep.stats.scores import Rules
from pairsweep.stats.verdict import Comparison


def find_leaderboards(
    baselines: Mapping[str | None, Side], results: Mapping[Side, CandidateResult], problems: Normaliser
) -> list[Leaderboard]:
    """One for each budget. `results` has the candidates that compete."""
    by_budget: dict[str | None, list[Side]] = {}
    for side in results:
        by_budget.setdefault(side.budget, []).append(side)
    return [
        _leaderboard(baselines[budget], sides, [results[side] for side in sides], problems)
        for budget, sides in by_budget.items()
    ]


def _leaderboard(
    baseline: Side, sides: list[Side], results: Sequence[CandidateResult], problems: Normaliser
) -> Leaderboard:
    def duel(first: int, second: int, rules: Rules) -> Comparison:
        # In a match this compares two bots' scores against the baseline, and is not itself a match.
        old = sides[first]
        new = sides[second]
        return judge(old, new, pair_up(old, new, as_planned=False), problems, replace(rules, match=False))

    merits = _merits(baseline, sides, results, problems) if len(sides) > 1 else [(0.0,)]
    leaders = find_leaders(results, merits, duel)
    ranking = [sides[index].policy for index in leaders.ranking]
    tied = [sides[index].policy for index in leaders.tied]
    return Leaderboard(baseline.budget, ranking[0] if ranking else None, tied, ranking)


def _merits(
    baseline: Side, sides: list[Side], results: Sequence[CandidateResult], problems: Normaliser
) -> list[tuple[float, ...]]:
    """What to rank by: the share of each seed's best, or the fewest failures without a score and then the lead."""
    rules = problems.source.rules
    if rules.scale == "relative":
        everyone = [*sides, baseline]
        totals = np.zeros(len(everyone))
        for name in problems.names:
            if all(name in side.problems for side in everyone):
                totals += shares_of_best([run_scores(side.problems[name]) for side in everyone], rules)
        return [(total, result.mean_diff or 0) for total, result in zip(totals.tolist(), results, strict=False)]
    failing = [_failure_rate(side) if rules.leaves_failures_out else 0 for side in sides]
    return [(-rate, result.mean_diff or 0) for rate, result in zip(failing, results, strict=True)]


def _failure_rate(side: Side) -> float:
    runs = [series.scores for runs in side.problems.values() for series in runs]
    return sum(int(np.isnan(scores).sum()) for scores in runs) / max(1, sum(map(len, runs)))
