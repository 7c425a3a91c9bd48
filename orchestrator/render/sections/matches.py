"""The sections that only matches have: pairs and seats, round robins, and lost pairs."""

from collections.abc import Iterator

from pairsweep.orchestrator.render.document import Block, Column, Paragraph, Section, Table, shortened
from pairsweep.orchestrator.render.sections.overview import confidence, ranked
from pairsweep.orchestrator.report.digits import Digits, at, difference_digits, elo_digits
from pairsweep.orchestrator.report.match_model import MatchResult, RoundRobin
from pairsweep.orchestrator.report.model import Report
from pairsweep.stats.describe import Estimate

_SCORE = Digits(1, percent=True)
# More opponents than this do not fit beside the ratings in 80 columns.
_CROSS_COLUMNS = 8


def match_sections(report: Report, most: int | None) -> list[Section]:
    robins = [block for table in report.round_robins for block in _round_robin(report, table, most)]
    return [Section("pairs", "Pairs and seats", list(_pairs(report, most))), Section("ratings", "Round robin", robins)]


def _pairs(report: Report, most: int | None) -> Iterator[Block]:
    budgets = dict.fromkeys(result.budget for result in report.comparisons)
    rows = [(r, r.match) for budget in budgets for r in ranked(report, budget) if r.match]
    if not rows or not report.complete:
        return
    digits = elo_digits(difference_digits(report))
    names = Column("policy", [at(result.candidate, result.budget, report) for result, _ in rows], "text")
    matches = [match for _, match in rows]
    table = Table.of(
        names,
        Column("pairs with 0/½/1/1½/2", ["/".join(map(str, match.pentanomial)) for match in matches]),
        Column(f"normalised Elo ({confidence(report)})", [digits.estimate(match.normalized_elo) for match in matches]),
    )
    yield from shortened(table, most)
    yield from _seats(names, matches, digits, most)


def _seats(names: Column, matches: list[MatchResult], digits: Digits, most: int | None) -> list[Block]:
    scores = [_SCORE.estimate(match.first_seat_score) for match in matches]
    elos = [digits.estimate(match.first_seat_elo) for match in matches]
    if len(matches) == 1:
        return [Paragraph(f"The first seat scored {scores[0]}, or {elos[0]} Elo.")]
    return shortened(Table.of(names, Column("first seat's score", scores), Column("in Elo", elos)), most)


def _round_robin(report: Report, table: RoundRobin, most: int | None) -> Iterator[Block]:
    if len(report.round_robins) > 1:
        yield Paragraph(f"{at(table.problem or 'The game', table.budget, report)}:")
    ratings = table.ratings
    digits = Digits(0, signed=True, unbounded=True)
    percent = Digits(0, percent=True)
    opponents = ratings[:_CROSS_COLUMNS] if most else ratings
    cross = Table.of(
        Column("bot", [f"{place} {rating.bot}" for place, rating in enumerate(ratings, 1)], "text"),
        Column("rating", [digits(round(rating.elo.value)) for rating in ratings]),
        Column(confidence(report), [digits.span(rating.elo.interval) for rating in ratings]),
        *(
            Column(f"vs {place}", [percent(rating.scores.get(other.bot)) for rating in ratings])
            for place, other in enumerate(opponents, 1)
        ),
    )
    yield from shortened(cross, most)
    seat = digits.estimate(Estimate(table.first_seat_elo, None))
    text = f"Ratings are in Elo above {report.baseline}, fitted to all games with the first seat at {seat}. "
    yield Paragraph(text + "The verdicts are from the games against it alone.", "quiet")
