"""The ledger's looks as a list for people and programs."""

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.plan.seeds import Spans, count, spelled
from pairsweep.orchestrator.protocol.looks import find_run
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.history import History
from pairsweep.orchestrator.store.ledger import LEDGER, Entry, Ledger, read_ledger
from pairsweep.orchestrator.store.newest import nearest_home
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.spec.text import counted, one_line


@dataclass(frozen=True)
class Past:
    """`run` is relative to the ledger's folder. `seeds` holds ranges, each with its first and its last seed."""

    run: str
    started: str
    sweep: str | None
    seed_set: str
    seeds: Spans
    n: int
    holdout: Literal["fresh", "spent"] | None
    reproduces: str | None
    baseline: str
    candidates: list[str]
    candidate_count: int
    state: Literal["complete", "running", "unfinished"]
    verdict: str | None
    note: str | None


def ledger_folder(path: Path | None) -> Path:
    """The folder of a sweep file or of a run, or the folder itself. None is the nearest sweep's."""
    path = path or nearest_home()
    if not path.exists():
        raise BadInput(f"{path}: no such file or folder.")
    if RunFolder(path).holds_run():
        return Run.open(path).home
    return Path(os.path.realpath(path if path.is_dir() else path.parent))


def history(home: Path) -> list[Past]:
    ledger = read_ledger(home)
    firsts = {entry.plan: entry for entry in reversed(ledger.entries) if entry.holdout == "fresh"}
    return [_past(entry, firsts.get(entry.plan, entry), ledger, home) for entry in ledger.entries]


def _past(entry: Entry, first: Entry, ledger: Ledger, home: Path) -> Past:
    outcome = ledger.outcomes.get(entry.id)
    running = not outcome and (run := find_run(entry, home)) and run.folder.has_driver()
    record = History(home).record(entry.id)
    return Past(
        **entry.model_dump(include={"run", "sweep", "seed_set", "seeds", "baseline", "candidates", "candidate_count"}),
        started=entry.time.isoformat(timespec="seconds"),
        n=count(entry.seeds),
        holdout=outcome.holdout if outcome else entry.holdout,
        reproduces=first.run if first is not entry and entry.holdout == "fresh" else None,
        state="complete" if outcome else "running" if running else "unfinished",
        verdict=outcome.verdict if outcome else None,
        note=record.note if record else None,
    )


def history_lines(looks: list[Past], home: Path) -> list[str]:
    """Two lines a look, so that long names need no cutting."""
    if not looks:
        return [f"No runs yet: {home / LEDGER} has no looks."]
    lines = []
    for look in looks:
        state = f"repeats {look.reproduces}" if look.reproduces else look.holdout
        seeds = f"{look.seed_set} {spelled(look.seeds, 2)}{f', {state}' if state else ''}"
        who = look.candidates[0] if look.candidate_count == 1 else counted(look.candidate_count, "candidate")
        what = f"{who} against {look.baseline}" if look.candidates else look.baseline
        when = datetime.fromisoformat(look.started).astimezone()
        lines.append(f"{when:%Y-%m-%d %H:%M}  {look.run}  {seeds}  {look.note or ''}".rstrip())
        lines.append(f"    {what}: {look.verdict or look.state}")
    return [one_line(line) for line in lines]
