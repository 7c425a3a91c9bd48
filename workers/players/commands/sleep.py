"""How long a solver under a judge sleeps, as distinct from waiting for that judge.

Linux names the place where each blocked thread waits. Time counts while all of the solver's threads wait for a
timer, a lock or a child, and the judge neither works nor sleeps.
"""

import re
from math import sqrt
from time import monotonic

from pairsweep.workers.system.processes import family, read_record, threads

_NOT_FOR_INPUT = re.compile(rb"nanosleep|futex|do_wait|sigsuspend|pause")
# A thread that is not blocked shows 0.
_BUSY = re.compile(rb"^0?$|nanosleep")
# The time between two looks on a quiet machine.
_INTERVAL = 0.02


def _threads(pids: list[int]) -> list[str]:
    return [thread for pid in pids for member in family(pid) for thread in threads(member)]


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
        if not own or not all(_NOT_FOR_INPUT.search(read_record(f"{thread}/wchan")) for thread in own):
            return
        if any(_BUSY.search(read_record(f"{thread}/wchan")) for thread in set(_threads([judge])) - set(own)):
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
