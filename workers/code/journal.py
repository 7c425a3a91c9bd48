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
from pathlib import PurePath
from typing import NamedTuple

from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.spec.reads import Access, within


class Note(NamedTuple):
    owners: Sequence[int | str]
    access: Access
    # A variable, a module, a program, or an absolute path.
    name: str
    # When the file last changed, in nanoseconds, or 0 if there was none.
    version: int = 0
    # Files that were written together have one time, so this tells them apart.
    inode: int = 0


class Journal:
    def __init__(self, path: str) -> None:
        self.path = path
        self._shared = {access: os.path.join(os.path.dirname(path), access) for access in (Access.read, Access.write)}
        self._read_to: dict[str, int] = defaultdict(int)
        self._written: set[str] = set()
        self._read: set[str] = set()

    def begin(self) -> int:
        """Make the folder if this is the node's first slot. Returns when that was, by the clock of files."""
        folder = os.path.dirname(self.path)
        os.makedirs(folder, exist_ok=True)
        with suppress(FileExistsError):
            os.mkdir(os.path.join(folder, "began"))
        return os.stat(os.path.join(folder, "began")).st_ctime_ns

    def add(self, note: Note) -> None:
        line = json.dumps(note)
        if note.access in self._shared:
            append_line(self._shared[note.access], line)
        append_line(self.path, line)

    def new_notes(self) -> list[Note]:
        return self._news(self.path)

    def is_output(self, path: str) -> bool:
        """Whether any policy on this node has written a file, or made a folder that holds it."""
        self._written.update(note.name for note in self._news(self._shared[Access.write]))
        return within(path, self._written)

    def is_input(self, path: str) -> bool:
        """Whether any policy on this node has read a file that none has written, or one in such a folder."""
        for note in self._news(self._shared[Access.read]):
            if note.version:
                self._read.update([note.name, *map(str, PurePath(note.name).parents)])
        return path in self._read and not self.is_output(path)

    def _news(self, path: str) -> list[Note]:
        try:
            with io.FileIO(path) as file:
                file.seek(self._read_to[path])
                lines = file.readall().split(b"\n")[:-1]
        except FileNotFoundError:
            return []
        self._read_to[path] += sum(len(line) + 1 for line in lines)
        return [Note(owners, Access(access), *rest) for owners, access, *rest in map(json.loads, lines)]


def append_line(path: str, line: str) -> None:
    try:
        with io.FileIO(path, "a") as file:
            file.write(f"{line}\n".encode())
    except OSError as error:
        raise SetupFault(f"cannot write {path}: {error.strerror}.") from None
