"""Standings as a document, and the plot of their progress."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from pairsweep.orchestrator.plan.seeds import spelled
from pairsweep.orchestrator.render.document import Block, Column, Document, Paragraph, Section, Table, shortened
from pairsweep.orchestrator.report.digits import Digits, amount, milliseconds
from pairsweep.orchestrator.report.standings import Standing, Standings
from pairsweep.orchestrator.text import listing
from pairsweep.workers.spec.text import counted, one_line

if TYPE_CHECKING:
    from pairsweep.orchestrator.render.plot_style import Plot

_ROWS = 30
_NOTE_LENGTH = 60


def standings_document(standings: Standings, *, detail: bool, narrow: bool = False) -> Document:
    """`narrow` is for a terminal, where each note follows its name and a long one gets a line of its own."""
    ranked = [version for version in standings.versions if version.rank]
    others = standings.versions[len(ranked) :]
    most = None if detail else _ROWS
    shown = _with_newest(ranked, most)
    sections = [
        Section("overview", "Ranking", _ranking(shown, len(ranked) - len(shown), narrow)),
        Section("groups", f"Relative score by {standings.by}", _groups(shown)),
        Section("unranked", "Not ranked", _unranked(others, most and most // 3, narrow)),
        Section("notes", "Notes", _notes(standings)),
    ]
    facts = [counted(len(ranked), "version"), f"{counted(standings.n, 'tuning seed')} ({spelled(standings.seeds)})"]
    if standings.where:
        facts.append(f"where {standings.where}")
    if standings.opponent:
        facts.append(f"against {standings.opponent}")
    else:
        facts.append(f"{'higher' if standings.objective == 'max' else 'lower'} scores are better")
    title = f"Standings on {standings.problem}" if standings.problem else "Standings"
    return Document(title, facts, [one for one in sections if one.blocks], _conclusion(ranked), "standings")


def _with_newest(ranked: list[Standing], most: int | None) -> list[Standing]:
    """The first rows, and the version that the user has just run."""
    newest = max(reversed(ranked), key=lambda one: one.started, default=None)
    return [one for index, one in enumerate(ranked) if not most or index < most or one is newest]


def _conclusion(ranked: list[Standing]) -> str:
    if not ranked:
        return "No version played all of these seeds."
    leaders = listing([_name(one) for one in ranked if one.rank == 1])
    measure = "relative score" if ranked[0].elo is None else "Elo"
    return f"Highest {measure}: {leaders}. A ranking is no verdict, since the luckiest of many comes first."


def _name(version: Standing) -> str:
    return version.name.removeprefix("runs/")


def _names(versions: list[Standing], narrow: bool) -> list[Column]:
    width = max(len(str(one.rank or "")) for one in versions)
    names = [f"{one.rank:>{width}} {_name(one)}" if one.rank else _name(one) for one in versions]
    notes = [one.note or "" for one in versions]
    if not narrow:
        return [Column("version", names, "text"), Column("note", notes, "text")]
    notes = [note if len(note) <= _NOTE_LENGTH else f"{note[: _NOTE_LENGTH - 1]}…" for note in map(one_line, notes)]
    return [Column("version", [f"{name}  {note}".rstrip() for name, note in zip(names, notes, strict=True)], "text")]


def _facts(versions: list[Standing]) -> list[Column]:
    return [
        Column("failed", [amount(one.failed) for one in versions]),
        Column("longest", [milliseconds(one.max_ms) for one in versions]),
        Column(
            "commit", [f"{one.commit[:7]}{'+' if one.edited else ''}" if one.commit else "" for one in versions], "text"
        ),
        Column("age", [_age(one.started) for one in versions]),
    ]


def _age(started: str) -> str:
    seconds = max(0.0, (datetime.now(UTC) - datetime.fromisoformat(started)).total_seconds())
    size, unit = next((pair for pair in ((86400, "d"), (3600, "h"), (60, "m")) if seconds >= pair[0]), (1, "s"))
    return f"{seconds // size:.0f}{unit}"


def _scores(versions: list[Standing]) -> list[Column]:
    shares = [f"{one.relative:.2%}" for one in versions]
    if versions[0].elo is not None:
        elo = Digits(0, signed=True, unbounded=True)
        return [Column("score", shares), Column("Elo", [elo(one.elo) for one in versions])]
    means = [one.mean for one in versions]
    known = [mean for mean in means if mean is not None]
    digits = Digits.fit(means, [(max(known) - min(known)) / len(known)] if known else [])
    return [
        Column("relative", shares),
        Column("mean", list(map(digits, means))),
        Column("bests", [amount(one.bests) for one in versions]),
    ]


def _ranking(versions: list[Standing], hidden: int, narrow: bool) -> list[Block]:
    if not versions:
        return []
    table = Table.of(*_names(versions, narrow), *_scores(versions), *_facts(versions))
    return [table, Paragraph(f"{hidden:,} more: --detail shows them.", "quiet")] if hidden else [table]


def _groups(versions: list[Standing]) -> list[Block]:
    if not (versions and versions[0].groups):
        return []
    columns = [Column("version", ["seeds", *map(_name, versions)], "text")]
    for groups in zip(*(one.groups for one in versions), strict=True):
        best = max(group.relative for group in groups)
        cells = [f"{'*' if group.relative == best else ''}{group.relative:.2%}" for group in groups]
        columns.append(Column(groups[0].label, [f"{groups[0].n:,}", *cells]))
    return [Table(columns), Paragraph("* marks each group's best.", "quiet")]


def _unranked(versions: list[Standing], most: int | None, narrow: bool) -> list[Block]:
    if not versions:
        return []
    table = Table.of(*_names(versions, narrow), Column("seeds", [f"{one.n:,}" for one in versions]), *_facts(versions))
    why = "These did not play all the ranked seeds, or played other inputs. -n and --where choose other seeds."
    return [Paragraph(why), *shortened(table, most)]


def _notes(standings: Standings) -> list[Block]:
    if not (runs := standings.other_runs):
        return []
    if standings.opponent:
        text = f"Left out, because the opponent, the game or its files were not the same: {listing(runs[::-1])}. "
        return [Paragraph(text + "Name a run to rank those that played its opponent.", "note")]
    text = f"Left out, because the problem or its files were not the same: {listing(runs[::-1])}. "
    if standings.changed:
        text += f"They differ in {listing(standings.changed)}. "
    return [Paragraph(text + "Name a run to rank its problem, or pass --all to rank them together.", "note")]


def progress_plots(standings: Standings) -> list["Plot"]:
    from itertools import accumulate

    from matplotlib.ticker import MaxNLocator, PercentFormatter

    from pairsweep.orchestrator.render import plot_style as f

    versions = sorted((one for one in standings.versions if one.rank), key=lambda one: one.started)
    if not versions:
        return []
    numbers = range(1, len(versions) + 1)
    scores = [one.relative or 0.0 for one in versions]
    with f.styled():
        (axes,) = f.panels(1, 3.2)
        axes.step(numbers, list(accumulate(scores, max)), where="post", color=f.GREY)
        axes.plot(numbers, scores, "o", color=f.BLUE)
        best = scores.index(max(scores))
        side = "right" if 2 * best >= len(scores) else "left"
        name = f.label(versions[best].note or _name(versions[best]))
        axes.annotate(name, (best + 1, scores[best]), xytext=(0, 7), textcoords="offset points", ha=side)
        axes.margins(y=0.15)
        axes.set(xlabel="version, in the order first played", ylabel="relative score")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        return [f.finish(axes, "overview", "Each version's relative score, and the best so far.")]
