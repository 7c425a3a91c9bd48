"""How long a solver under a judge sleeps, as distinct from waiting for that judge.

Linux names the place where each blocked thread waits. Time counts while all of the solver's threads wait for a
timer, a lock or a child, and the judge neither works nor sleeps. A thread that polls waits for a timer if it
watches nothing of the judge's, or if the judge can only be woken by the solver.
"""

import re
from collections.abc import Iterable
from math import sqrt
from time import monotonic

from pairsweep.workers.players.commands.polls import may_await, open_files
from pairsweep.workers.system.processes import family, read_record, threads

_NOT_FOR_INPUT = re.compile(rb"nanosleep|futex|do_wait|sigsuspend|pause")
_POLLING = re.compile(rb"poll|select")
_WITHOUT_TIMER = re.compile(rb"pipe_read|do_wait")
# A thread that is not blocked shows 0.
_BUSY = re.compile(rb"^0?$|nanosleep")
# The time between two looks on a quiet machine.
_INTERVAL = 0.02


def _threads(pids: list[int]) -> list[str]:
    return [thread for pid in pids for member in family(pid) for thread in threads(member)]


def _places(threads: Iterable[str]) -> dict[str, bytes]:
    return {thread: read_record(f"{thread}/wchan") for thread in threads}


def _sleeps(own: list[str], judge: int) -> bool:
    polling = {thread: place for thread, place in _places(own).items() if not _NOT_FOR_INPUT.search(place)}
    if not all(map(_POLLING.search, polling.values())):
        return False
    judges = _places(set(_threads([judge])) - set(own))
    if any(map(_BUSY.search, judges.values())):
        return False
    if not polling or all(map(_WITHOUT_TIMER.search, judges.values())):
        return True
    # The launcher is among these, and holds the solver's stdin and stdout.
    files = set().union(*map(open_files, judges))
    return not any(may_await(thread, place, files) for thread, place in polling.items())


class Sleep:
    def __init__(self) -> None:
        # Seconds between looks that found the solver in one and the same sleep.
        self._unbroken = 0.0
        # The other looks that found it asleep. They sample its short sleeps.
        self._glimpses = 0
        self._looked_at = 0.0
        self._records: list[bytes] | None = None

    def look(self, solvers: list[int], judge: int) -> None:
        before = self._records
        self._records = None
        own = _threads(solvers)
        if not own or not _sleeps(own, judge):
            return
        now = monotonic()
        self._records = [read_record(f"{thread}/schedstat") for thread in own]
        if self._records == before and all(before):
            self._unbroken += now - self._looked_at
        else:
            self._glimpses += 1
        self._looked_at = monotonic()

    def seconds(self) -> float:
        """A low estimate: the sample counts less three standard errors."""
        return self._unbroken + max(0.0, self._glimpses - 3 * sqrt(self._glimpses)) * _INTERVAL
