"""Telling a policy's read of an edited file from an editor's, by playing the batch again."""

from collections.abc import Callable

from pairsweep.workers.code.journal import Note

_RETRIALS = 3


class Retrials:
    def __init__(self) -> None:
        # Files that changed in every retrial. They are being written, and are no inputs.
        self.outputs: set[str] = set()

    def convict(self, suspects: set[str], play_again: Callable[[], list[Note]]) -> list[Note]:
        """The reads of those `suspects` that two retrials on end read in one version, as an editor would not."""
        versions: dict[str, int] = {}
        certain: list[Note] = []
        for _ in range(_RETRIALS):
            if not suspects:
                break
            reads = {note.name: note for note in play_again() if note.doubtful and note.name in suspects}
            certain += [note for name, note in reads.items() if versions.get(name) == note.version]
            suspects = reads.keys() - {note.name for note in certain}
            versions = {name: note.version for name, note in reads.items()}
        self.outputs |= suspects
        return certain
