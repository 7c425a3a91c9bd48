"""The report of a tuning run, as a document."""

import json
from typing import Any

import tomlkit

from pairsweep.orchestrator.render.document import (
    Block,
    Column,
    Document,
    Paragraph,
    Section,
    Table,
    Verbatim,
    shortened,
)
from pairsweep.orchestrator.report.digits import Digits
from pairsweep.orchestrator.report.tuning import Influence, TuningReport
from pairsweep.orchestrator.text import command, duration
from pairsweep.workers.spec.text import counted

_BAR = 12
_MOST_FINALISTS = 8


def tuning_document(report: TuningReport, detail: bool = False) -> Document:
    sections = []
    if report.best:
        sections.append(Section("params", "What mattered", _influences(report)))
        sections.append(Section("finalists", "The last round", _finalists(report, detail)))
    if report.rounds and (detail or not (report.best or report.by_user)):
        sections.append(Section("rounds", "Rounds", [_rounds(report)]))
    if notes := _notes(report):
        sections.append(Section("notes", "Notes", notes))
    if report.best:
        table = tomlkit.key(["policies", report.policy]).as_string()
        sections.append(
            Section("winner", f"The winner, for [{table}]", [Verbatim(_pasted(report.best.params), "text")])
        )
    label = "tuning" if report.complete or report.by_user else "unfinished"
    return Document(report.run, _facts(report), sections, _conclusion(report), label)


def shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _pasted(params: dict[str, Any]) -> str:
    """As a line of TOML. Params from Python may hold None, which TOML cannot."""
    try:
        table = tomlkit.inline_table()
        table.update(params)
        return f"params = {{ {table.as_string()[1:-1].strip()} }}"
    except (TypeError, ValueError):
        return f'"params": {params!r}'


def _facts(report: TuningReport) -> list[str]:
    facts = [
        f"{counted(report.candidates, 'candidate')} for {report.policy}",
        f"{counted(report.rollouts, 'rollout')} in {counted(len(report.rounds), 'round')}",
        counted(report.seeds, f"{report.seed_set} seed"),
    ]
    if report.budget:
        facts.append(f"at {report.budget}")
    return [*facts, "higher is better" if report.objective == "max" else "lower is better"]


def _searched(influence: Influence) -> str:
    searched = influence.searched
    if isinstance(searched, dict):
        return f"{searched['low']} to {searched['high']}{', log' if searched['log'] else ''}"
    listed = ", ".join(map(shown, searched))
    return listed if len(listed) <= 24 else counted(len(searched), "choice")


def _influences(report: TuningReport) -> list[Block]:
    influences = report.influences
    losses = [influence.loss for influence in influences]
    digits = Digits.fit(losses, percent=report.scale == "relative")
    table = Table.of(
        Column("param", [influence.name for influence in influences], "text"),
        Column("best", [shown(influence.best) for influence in influences]),
        Column("searched", list(map(_searched, influences)), "text", spare=1),
        Column("loss", list(map(digits, losses))),
        Column("", ["█" * round(_BAR * influence.importance) for influence in influences], "bar", spare=2),
    )
    return [table, Paragraph("loss: the estimated cost of a random value in place of the best.", "quiet")]


def _finalists(report: TuningReport, detail: bool) -> list[Block]:
    finalists = report.finalists
    means = [finalist.mean for finalist in finalists]
    known = [mean for mean in means if mean is not None]
    digits = Digits.fit(means, [max(known) - min(known)])
    columns = [
        Column(influence.name, [shown(finalist.params[influence.name]) for finalist in finalists])
        for influence in report.influences
    ]
    table = Table.of(
        Column("rank", [str(rank) for rank in range(1, len(finalists) + 1)], "text"),
        *columns,
        Column(f"mean of {finalists[0].n:,}", list(map(digits, means))),
        Column("failed", [f"{finalist.failed:,}" if finalist.failed else "" for finalist in finalists]),
    )
    blocks = shortened(table, None if detail else _MOST_FINALISTS)
    if len(report.rounds) > 1:
        blocks.append(Paragraph("They are ranked by all rounds, not by this one's means alone.", "quiet"))
    return blocks


def _rounds(report: TuningReport) -> Table:
    rounds = report.rounds
    return Table.of(
        Column("round", [str(number) for number in range(1, len(rounds) + 1)], "text"),
        Column("candidates", [f"{one.candidates:,}" for one in rounds]),
        Column("seeds", [f"{one.seeds:,}" for one in rounds]),
        Column("rollouts", [f"{one.rollouts:,}" for one in rounds]),
        Column("failed", [f"{one.failed:,}" if one.failed else "" for one in rounds]),
    )


def _notes(report: TuningReport) -> list[Block]:
    notes: list[Block] = []
    for influence in report.influences:
        if influence.edge:
            text = f"The best {influence.name}, {shown(influence.best)}, is at the {influence.edge} edge of its range."
            notes.append(Paragraph(f"{text} A better value may lie beyond it.", "note"))
    if report.complete and report.most_rollouts and report.rollouts < report.most_rollouts * 0.75:
        text = f"Only {report.rollouts:,} of the {report.most_rollouts:,} rollouts were of use."
        notes.append(Paragraph(f"{text} More {report.seed_set} seeds would use more.", "note"))
    if failure := report.first_failure:
        text = f"{report.failed:,} of {counted(report.rollouts, 'rollout')} failed."
        notes.append(Paragraph(f"{text} The first was {failure.status}: {failure.reason}", "note"))
        notes.append(Verbatim(command("replay", report.run, "--policy", failure.policy, "--seed", failure.seed)))
    return notes


def _conclusion(report: TuningReport) -> str:
    if report.by_user:
        return "Your own optimiser chose these. For a verdict, give its best params to `pairsweep.confirm`."
    if not report.complete:
        limit = duration(report.most_seconds) if report.most_seconds else f"{report.most_rollouts:,} rollouts"
        return (
            f"This search of {limit} is unfinished, so it has no winner. To go on:\n  {command('resume', report.run)}"
        )
    if not report.best:
        return "Every rollout failed, so there is no winner."
    return (
        f"These scores chose the winner, so they flatter it. To compare it with {report.baseline} on the holdout:\n"
        f"  {command('confirm', report.run)}"
    )
