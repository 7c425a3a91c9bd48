"""Where a runner is on the machine, and what it has running beside it when its turn ends."""

import ctypes
import os
import posix
import sys
from collections.abc import Callable
from contextlib import suppress

import psutil

from pairsweep.workers.system.processes import UNTRACED, adopt_orphans, family, has_children

_LINUX = sys.platform == "linux"
# Threads and processes that a lane may gather, beyond twice those that it first had. More are taken for a leak.
_SPARE = 8
if _LINUX:
    _current_core: Callable[[], int] = ctypes.PyDLL(None).sched_getcpu


class Presence:
    def __init__(self) -> None:
        adopt_orphans()
        self._pid = os.getpid()
        self._cores: set[int] | None = None
        self._most: int | None = None
        # The record of the machine's newest pid, and what it said when this process was last found alone. Until
        # it changes no thread or child has been born, and reading it is cheaper than looking for them.
        self._births: int | None = None
        self._alone_at = b""
        if _LINUX:
            self._cores = os.sched_getaffinity(0)
            # Kept open, since a bot's threads are counted after each move.
            self._threads = posix.open(f"/proc/{self._pid}/task", os.O_RDONLY | os.O_CLOEXEC)
            with suppress(OSError):
                self._births = posix.open("/proc/sys/kernel/ns_last_pid", UNTRACED)

    def begin_turn(self) -> int | None:
        """Become free to move again, after being woken on the core of the previous turn. Returns that core."""
        if not self._cores:
            return None
        core = _current_core()
        os.sched_setaffinity(0, self._cores)
        return core

    def end_turn(self) -> int | None:
        """Returns the core that this turn ended on."""
        if not _LINUX:
            return None
        self._cores = os.sched_getaffinity(0)
        return _current_core()

    def left_running(self) -> tuple[list[int], bool]:
        """The processes to stop until the next turn, if any thread or child lives on, and whether they pile up."""
        newest = b"" if self._births is None else os.pread(self._births, 16, 0)
        if newest and newest == self._alone_at:
            return [], False
        members = family(self._pid) if has_children() else [self._pid]
        threads = posix.fstat(self._threads).st_nlink - 2 if _LINUX else psutil.Process().num_threads()
        others = len(members) + threads - 2
        if others <= 0:
            self._alone_at = newest
            return [], False
        self._most = self._most or 2 * others + _SPARE
        return members, others > self._most


class Follower:
    """A referee, which stays on the core of whichever bot woke it last. As a context, it is held to its core."""

    def __enter__(self) -> "Follower":
        if _LINUX:
            self._cores = os.sched_getaffinity(0)
            os.sched_setaffinity(0, (_current_core(),))
        return self

    def __exit__(self, *_: object) -> None:
        if _LINUX:
            os.sched_setaffinity(0, self._cores)

    def begin_turn(self) -> None:
        pass

    def end_turn(self) -> int | None:
        return _current_core() if _LINUX else None
