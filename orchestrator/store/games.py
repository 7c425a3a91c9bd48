"""The games that a look has played, kept in the ledger so that a holdout knows them after the run is deleted."""

from base64 import urlsafe_b64encode
from hashlib import blake2b
from pathlib import Path

import pyarrow as pa

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.store.ledger import Games, Ledger, append_line, read_ledger
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.spec.matches import GAME, readings_of

_MARK_LENGTH = 8


def games_played(run: Run, policy: str | None = None) -> list[str]:
    """The readings of the games of a bot, or of any, in a run or in the rounds of a search."""
    if not run.plan.tasks.is_match:
        return []
    games: set[str] = set()
    for folder in (run.folder, *run.folder.rounds()):
        for rows in folder.read_rows(("policy", "labels")):
            games |= _games_in(rows, policy)
    return sorted(games)


def _games_in(rows: pa.RecordBatch, policy: str | None = None) -> set[str]:
    digests = set()
    for name, entries in zip(rows["policy"].to_pylist(), rows["labels"].to_pylist(), strict=True):
        if policy in (None, name):
            digests.add(dict(entries).get(GAME, ""))
    return {reading for digest in digests for reading in readings_of(digest)}


def mark_of(reading: str) -> str:
    """A short form of a reading of a game, since the ledger keeps all of them."""
    return urlsafe_b64encode(blake2b(reading.encode(), digest_size=_MARK_LENGTH * 3 // 4).digest()).decode()


def recorded_marks(ledger: Ledger, look: str) -> set[str]:
    text = "".join(ledger.games.get(look, ()))
    return {text[at : at + _MARK_LENGTH] for at in range(0, len(text), _MARK_LENGTH)}


class GameRecord:
    """A run's games in the ledger of `home`. Adding to it raises OSError."""

    def __init__(self, run: Run, home: Path) -> None:
        self._run = run
        self._home = home
        try:
            self._ledger = read_ledger(home)
        except BadInput:  # the report will name the damage, and lines can still be added
            self._ledger = Ledger()
        self._marks = recorded_marks(self._ledger, run.plan.id)

    def catch_up(self) -> None:
        """Add the stored games that the ledger lacks. Even an empty line shows that the look has a record."""
        marks = set(map(mark_of, games_played(self._run))) - self._marks
        if marks or self._run.plan.id not in self._ledger.games:
            self._write(marks)

    def add(self, rows: pa.RecordBatch) -> None:
        """Add the games of rows that nobody has seen yet, so that no kill leaves a result without a record."""
        if marks := set(map(mark_of, _games_in(rows))) - self._marks:
            self._write(marks)

    def _write(self, marks: set[str]) -> None:
        look = self._run.plan.id
        try:
            append_line(self._home, Games(id=look, marks="".join(sorted(marks))))
        except OSError:
            # A ledger that never could be written lacks the look too, and the user has been warned of that.
            if self._ledger.entry(look):
                raise
        self._marks |= marks
