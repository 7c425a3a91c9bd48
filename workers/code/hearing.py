"""Learning from the keeper what native code and programs have opened, since they pass no wrapper.

The keeper appends what it hears to a log for each runner (`host/scribe.py`), so it survives a kill.
"""

import io
import json
import os
import posix  # the functions of `os` are tapped
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import NamedTuple

from pairsweep.workers.spec.reads import Access


class Heard(NamedTuple):
    # A read, a listing or a write.
    access: Access
    path: str
    # When the file had last changed, in nanoseconds, and its inode. Both are 0 if there was none.
    version: int = 0
    inode: int = 0
    # A write leaves nothing of what was there.
    afresh: bool = False
    # It was this path's copy in the view.
    in_view: bool = False
    # A world or a game's rules were running.
    by_world: bool = False
    # The process that opened it and its ancestors, up to the runner's child. Empty for the runner itself.
    lineage: Sequence[int] = ()


class Enrolment(NamedTuple):
    """Tells the keeper where to log what a process and its descendants open."""

    pid: int
    log: str


class Hearing:
    def __init__(self, keeper: Connection | None = None) -> None:
        """Without a line to the keeper, nothing is traced."""
        self._keeper = keeper
        self.hears = keeper is not None
        self._log = ""

    def begin(self, log: str) -> None:
        """Have the keeper log for this process there. What a killed runner left in it is taken too."""
        if self._keeper:
            self._log = log
            self._keeper.send(Enrolment(os.getpid(), log))

    def take(self) -> list[Heard]:
        """What has been heard since the last call."""
        return take_log(self._log) if self.hears and posix.access(self._log, os.F_OK) else []


def logs_folder(journal: str) -> str:
    """Where a slot's Python runners have their logs, each named by its lane."""
    return f"{journal}-heard"


def take_log(log: str) -> list[Heard]:
    # The keeper hears one call at a time, so it has finished any line by the time that the renamed file opens.
    taken = f"{log}.taken"
    posix.rename(log, taken)
    with io.FileIO(taken) as file:
        lines = file.readall().split(b"\n")[:-1]
    posix.unlink(taken)
    return [Heard(Access(access), *rest) for access, *rest in map(json.loads, lines)]
