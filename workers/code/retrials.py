"""Telling a child's read of an edited file from an editor's, by playing the batch again."""

from pairsweep.workers.code.journal import Note

# An editor is unlikely to read a file in this many attempts on end, and a child is sure to.
_ATTEMPTS = 3


class Retrials:
    def __init__(self, began: int) -> None:
        self._began = began
        # The files that another process, perhaps a child, read as they were when the run began.
        self._suspects: set[str] = set()
        # For each of those that has since been edited, the version that each attempt of the batch read.
        self._attempts: dict[str, list[int]] = {}

    def weigh(self, notes: list[Note]) -> list[Note]:
        """Take an attempt's notes. Returns them, with no doubt left about what every attempt has read."""
        doubtful = [note for note in notes if note.doubtful]
        self._suspects.update(note.name for note in doubtful if note.version <= self._began)
        edited = {n.name: n.version for n in doubtful if n.version > self._began and n.name in self._suspects}
        self._suspects -= self._attempts.keys() - edited.keys()
        self._attempts = {name: [*self._attempts.get(name, []), version] for name, version in edited.items()}
        certain = set()
        for name, versions in list(self._attempts.items()):
            if len(versions) == _ATTEMPTS:
                del self._attempts[name]
                # One that changes every time is being written, and is no input.
                if versions[-1] == versions[-2]:
                    certain.add(name)
                else:
                    self._suspects.remove(name)
        return [note._replace(doubtful=False) if note.name in certain else note for note in notes]

    def pending(self) -> str | None:
        """A file over which the batch must be played again, if any."""
        return next(iter(self._attempts), None)
