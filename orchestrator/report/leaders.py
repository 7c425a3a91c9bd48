"""Which candidate leads under each budget, and which cannot be separated from it."""

from collections.abc import Sequence
from math import inf

from pairsweep.orchestrator.report.model import CandidateResult, Leaderboard
from pairsweep.orchestrator.report.normaliser import Normaliser
from pairsweep.orchestrator.scores.sides import Side, same_seeds
from pairsweep.stats.grid import find_leaders, ranking


def find_leaderboards(
    candidates: Sequence[Side], yardsticks: Sequence[str], results: Sequence[CandidateResult], problems: Normaliser
) -> list[Leaderboard]:
    """`results` has one for each candidate."""
    by_budget: dict[str | None, dict[Side, CandidateResult]] = {}
    for side, result in zip(candidates, results, strict=True):
        if side.policy not in yardsticks:
            by_budget.setdefault(side.budget, {})[side] = result
    boards = []
    for budget, entrants in by_budget.items():
        names = [result.candidate for result in _tied(list(entrants), list(entrants.values()), problems)]
        boards.append(Leaderboard(budget, names[0] if names else None, names))
    return boards


def _tied(sides: list[Side], results: list[CandidateResult], problems: Normaliser) -> list[CandidateResult]:
    series = [one for side in sides for one in side.headline]
    if len(series) == len(sides) and not problems.several and same_seeds(series):
        return [results[index] for index in find_leaders([one.scores for one in series], results).tied]
    # The intervals hold together, so two that do not overlap separate their candidates.
    able = [results[index] for index in ranking(results)]
    floor = able[0].interval[0] if able and able[0].interval else -inf
    return [result for result in able if not result.interval or result.interval[1] >= floor]
