"""What a careful reader would point out about a match."""

import math
from collections.abc import Iterator

from pairsweep.orchestrator.report.digits import at, share
from pairsweep.orchestrator.report.match_model import RoundRobin
from pairsweep.orchestrator.report.model import Report
from pairsweep.orchestrator.scores.facts import Note
from pairsweep.orchestrator.text import command, listing
from pairsweep.stats.logistic import elo_of

_MOST_NAMED = 3


def match_notes(report: Report) -> list[Note]:
    notes = list(_repeats(report))
    for table in report.round_robins:
        notes += _not_transitive(report, table)
    if not report.withheld:
        notes += _detectable(report)
    return notes


def _repeats(report: Report) -> Iterator[Note]:
    counts = [
        f"{match.repeated_pairs:,} of {sum(match.pentanomial):,} for {at(result.candidate, result.budget, report)}"
        for result in report.comparisons
        if (match := result.match) and match.repeated_pairs
    ]
    if counts:
        where = ", here or in an earlier run" if report.holdout else ""
        text = f"Pairs that repeat an earlier game{where}: {listing(counts)}. They are no new evidence, and do not "
        text += "narrow the interval. For more variety, raise opening_moves or add openings."
        yield Note("repeated_games", text)


def _not_transitive(report: Report, table: RoundRobin) -> Iterator[Note]:
    where = f" on {table.problem}" if table.problem else ""
    lead = f"{at('The results', table.budget, report)}{where}"
    if table.cycles:
        circle = table.cycles[0]
        chain = ", which beats ".join([*circle[1:], circle[0]])
        text = f"{lead} are not transitive: {circle[0]} beats {chain}. "
    elif table.upsets:
        upsets = [
            f"{one.bot} took {share(one.score)} from {one.opponent} where they predict {share(one.predicted)}"
            for one in table.upsets[:_MOST_NAMED]
        ]
        text = f"{lead} do not fit the ratings: {listing(upsets)}. "
    else:
        return
    kind = "not_transitive" if table.cycles else "upsets"
    yield Note(kind, text + "The ratings depend on who else plays, so read the cross-table.")


def _detectable(report: Report) -> Iterator[Note]:
    """Say what an inconclusive match could have shown, unless repeats are what it suffers from."""
    open_ = [r for r in report.contenders if r.detectable and r.match and r.match.repeated_pairs <= r.n / 2]
    if not open_:
        return
    result = max(open_, key=lambda one: one.mean_diff or 0)
    found = elo_of(result.detectable or 0)
    if not math.isfinite(found):
        return
    about = f"For {at(result.candidate, result.budget, report)}, this" if len(report.comparisons) > 1 else "This"
    text = f"{about} n could have detected {found:,.0f} Elo (with 80% power)."
    wanted = report.margin if report.margin and report.margin < found else float(f"{found / 2:.1g}")
    if report.run:
        size = command("size", report.run, "--difference", f"{wanted:g}")
        yield Note("detectable", f"{text} To size a fresh run for {wanted:g} Elo:", size)
    else:
        yield Note("detectable", text)
