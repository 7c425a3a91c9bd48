"""Finding the version that the user names."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pairsweep.orchestrator.actions.history.recording import content_in_run, describe, remember
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.protocol.looks import find_run
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.history import History, Version
from pairsweep.orchestrator.store.ledger import read_ledger
from pairsweep.orchestrator.store.newest import nearest_home, newest_run, shown_path
from pairsweep.orchestrator.store.rounds import refuse_tuning
from pairsweep.orchestrator.store.run import Run


@dataclass(frozen=True)
class Found:
    """A version, with its run unless that was pruned, or is another tool's."""

    version: Version
    history: History
    run: Run | None

    @property
    def spelling(self) -> str:
        """Its name as a command takes it from the working folder."""
        version = self.version
        return str(self.run.path) + version.name.removeprefix(version.record.name) if self.run else version.name

    def content(self, name: str) -> bytes | None:
        """One of its files, as it was."""
        snapshot = self.version.snapshot
        text = self.history.content(snapshot.files[name])
        if text is None and self.run:
            return content_in_run(self.run, snapshot, name)
        return text

    def comparable(self) -> "Found":
        """Itself, unless it is a tuning run, which has sources but is no one version."""
        if self.run:
            refuse_tuning(self.run)
        return self

    def recorded(self) -> Version:
        """The version, once the history is sure to hold it."""
        kept = self.history.record(self.version.record.id)
        if self.run and not (kept and kept.is_current):
            try:
                remember(self.run)
            except OSError as error:
                raise BadInput(f"cannot write to {self.history.folder}: {error.strerror}.") from None
        return self.version


def find_version(name: str | os.PathLike[str] | None) -> Found:
    """Find RUN or RUN:POLICY, or for None the newest run's candidate. Raises `BadInput`."""
    text = os.fspath(newest_run() if name is None else name)
    if found := look_up_version(text, nearest_home()):
        return found
    raise BadInput(f"{text} is no run, nor a version that `pairsweep standings` lists.")


def _any_sample(run: Run) -> str | None:
    """All of a tuning run's candidates have the same sources, so any stands for them."""
    return run.plan.tasks.policies[-1].name if run.plan.tuning else None


def look_up_version(name: str, home: Path) -> Found | None:
    """A run's folder, from here or from the sweep's folder, comes before a name in the history."""
    splits = [(name, None), *((name[:at], name[at + 1 :]) for at, letter in enumerate(name) if letter == ":")]
    for folder, policy in splits:
        for path in (Path(folder), home / folder, home / "runs" / folder):
            if folder and os.path.exists(RunFolder(path).plan):
                run = Run.open(shown_path(path))
                history = History(run.home)
                kept = history.record(run.plan.id)
                record = kept if kept and kept.is_current else describe(run)
                return Found(Version.of(record, policy or _any_sample(run)), history, run)
    history = History(home)
    if not (version := history.find(name)):
        return None
    entry = None
    with suppress(BadInput):
        entry = read_ledger(home).entry(version.record.id)
    return Found(version, history, find_run(entry, home) if entry else None)
