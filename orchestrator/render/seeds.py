"""The table of seeds as a document."""

from pairsweep.orchestrator.render.document import Block, Column, Document, Section, Table, Verbatim
from pairsweep.orchestrator.report.digits import Digits, milliseconds
from pairsweep.orchestrator.report.seeds import SeedRow, SeedTable
from pairsweep.orchestrator.scores.features import spelled


def seeds_document(table: SeedTable) -> Document:
    rows = table.seeds
    blocks: list[Block] = [_table(table)] if rows else []
    if rows and rows[0].replay:
        blocks.append(Verbatim(rows[0].replay))
    conclusion = f"{len(rows):,} of {table.total:,} rows."
    if len(rows) < table.total:
        conclusion += " --top shows more."
    return Document(str(table.run), [f"seeds by {table.sort}"], [Section("overview", "Seeds", blocks)], conclusion, "")


def _table(table: SeedTable) -> Table:
    rows = table.seeds
    differences = [row.difference for row in rows]
    score = _score_digits(rows)
    difference = Digits.fit(differences, signed=True, percent=table.scale == "relative")
    policy = _if_several("policy", rows)

    def outcome(status: str | None, value: float | None) -> str:
        return score(value) if status == "ok" else status or ""

    return Table.of(
        Column("seed", [str(row.seed) for row in rows]),
        policy,
        *(_if_several(name, rows) for name in ("problem", "budget", "checkpoint")),
        *(Column(name, [_feature(row.features[name]) for row in rows]) for name in rows[0].features),
        Column(table.baseline, [outcome(row.baseline_status, row.baseline_score) for row in rows]),
        Column("score" if policy else rows[0].policy, [outcome(row.status, row.score) for row in rows]),
        Column("difference", list(map(difference, differences))),
        Column("time", [milliseconds(row.elapsed_ms) for row in rows], spare=1),
    )


def _score_digits(rows: list[SeedRow]) -> Digits:
    scores = [score for row in rows for score in (row.score, row.baseline_score) if score is not None]
    if all(score % 1 == 0 for score in scores):
        return Digits(0)
    if all(score % 0.5 == 0 for score in scores):
        return Digits(1)
    return Digits.fit(scores, [1e-3 * max(map(abs, scores))])


def _if_several(name: str, rows: list[SeedRow]) -> Column | None:
    cells = [getattr(row, name) or "" for row in rows]
    return Column(name, cells, "text") if len(set(cells)) > 1 else None


def _feature(value: float | str | None) -> str:
    return spelled(value) if isinstance(value, float) else value or ""
