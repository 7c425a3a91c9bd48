"""Telling a policy's read of an edited file from an editor's, by playing the batch again."""

from collections.abc import Callable

from pairsweep.workers.code.journal import EARLIER, Journal, Note

_RETRIALS = 3


class Retrials:
    def __init__(self) -> None:
        # The files that the policy is known to read. If the run goes on, they are its outputs.
        self.settled: set[str] = set()

    def convict(self, suspects: set[str], play_again: Callable[[], list[Note]], journal: Journal) -> list[Note]:
        """The reads of those `suspects` that every retrial reads, as an editor would not, and that are inputs."""
        heard: list[Note] = []
        for _ in range(_RETRIALS):
            if not suspects:
                return []
            notes = [note for note in play_again() if note.doubtful and note.name in suspects]
            suspects = {note.name for note in notes}
            heard += notes
        self.settled |= suspects
        reads = [[note for note in heard if note.name == name and note.version != EARLIER] for name in suspects]
        return [own[-1] for own in reads if not _is_output(own, journal)]


def _is_output(reads: list[Note], journal: Journal) -> bool:
    """Whether a file is written anew before most of its reads, as one that a trainer keeps saving is not."""
    rewritten = {note.version for note in reads if journal.is_fresh(note)}
    return 2 * len(rewritten) > len(reads)
