"""The files in which policies' processes note what they touch, as they touch it. A note survives a kill.

A node has one folder of them for a run: a file for each slot, one for all that any policy wrote, and one for all
that any read.
"""

import io
import json
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.spec.reads import Access, within

# In place of a version that was replaced during the turn that read it.
EARLIER = -1


class Note(NamedTuple):
    owners: Sequence[int | str]
    access: Access
    # A variable, a module, a program, or an absolute path.
    name: str
    # When the file last changed, in nanoseconds, or 0 if there was none.
    version: int = 0
    # Files that were written together have one time, so this tells them apart.
    inode: int = 0
    # Some process read it during the owner's turn. That may have been the user's editor.
    doubtful: bool = False
    # It had been written in that turn, as a child's own output would be.
    fresh: bool = False


class Journal:
    def __init__(self, path: str) -> None:
        self.path = path
        self._shared = {access: os.path.join(os.path.dirname(path), access) for access in (Access.read, Access.write)}
        self._read_to: dict[str, int] = defaultdict(int)
        self._written: set[str] = set()
        self._versions: dict[str, set[tuple[int, int]]] = defaultdict(set)
        self._fresh: dict[str, set[tuple[int, int]]] = defaultdict(set)
        self._claimed: set[str] = set()

    def begin(self) -> int:
        """Make the folder if this is the node's first slot. Returns when that was, by the clock of files."""
        folder = os.path.dirname(self.path)
        os.makedirs(folder, exist_ok=True)
        with suppress(FileExistsError):
            os.mkdir(os.path.join(folder, "began"))
        return os.stat(os.path.join(folder, "began")).st_ctime_ns

    def add(self, note: Note) -> None:
        line = json.dumps(note).encode() + b"\n"
        try:
            for path in filter(None, (self._shared.get(note.access), self.path)):
                with io.FileIO(path, "a") as file:
                    file.write(line)
        except OSError as error:
            raise SetupFault(f"cannot write {error.filename or self.path}: {error.strerror}.") from None

    def new_notes(self) -> list[Note]:
        return self._news(self.path)

    def is_output(self, path: str) -> bool:
        """Whether any policy on this node has written a file, or made a folder that holds it."""
        self._written.update(note.name for note in self._news(self._shared[Access.write]))
        return within(path, self._written)

    def versions(self, path: str) -> set[tuple[int, int]]:
        """The times and inodes with which policies on this node may have found a file, but for fresh ones."""
        self._hear_reads()
        return self._versions[path] - self._fresh[path]

    def is_fresh(self, note: Note) -> bool:
        """Whether some turn wrote this version before reading it. Another worker may overhear only the reading."""
        self._hear_reads()
        return (note.version, note.inode) in self._fresh[note.name]

    def is_claimed(self, path: str) -> bool:
        """Whether some policy on this node is known to have read a file."""
        self._hear_reads()
        return path in self._claimed

    def _hear_reads(self) -> None:
        for note in self._news(self._shared[Access.read]):
            if note.fresh:
                self._fresh[note.name].add((note.version, note.inode))
            elif note.version and not (note.version == EARLIER and self._fresh[note.name]):
                self._versions[note.name].add((note.version, note.inode))
            if not note.doubtful:
                self._claimed.add(note.name)

    def _news(self, path: str) -> list[Note]:
        try:
            with io.FileIO(path) as file:
                file.seek(self._read_to[path])
                lines = file.readall().split(b"\n")[:-1]
        except FileNotFoundError:
            return []
        self._read_to[path] += sum(len(line) + 1 for line in lines)
        return [Note(owners, Access(access), *rest) for owners, access, *rest in map(json.loads, lines)]
