"""Noticing that a slot stood still, as under a closed lid or on a frozen node, so that no policy pays for it."""

import time

import numpy as np
from numpy.typing import NDArray

from pairsweep.workers.rows.board import ELAPSED, STARTED, STATUS
from pairsweep.workers.spec.faults import Lost, Status

# A shorter stall cannot be told from a busy machine.
_SHORTEST = 0.25
_LONGEST = 30.0
# Any policy may watch the clock, whatever its deadline.
_ALWAYS_NOTICED = 5.0


class Stalls:
    """The stalls of one batch. Both checks raise `Lost` when it must be run again."""

    def __init__(self, deadline: float, timed: bool, attempt: int) -> None:
        """`timed` is whether any of its lanes has a time budget, which even a short stall could overspend."""
        voiding = min(max(_SHORTEST, deadline / 20), _ALWAYS_NOTICED)
        self._noticed = _SHORTEST if timed else voiding
        # Each attempt tolerates more, so that an overloaded machine still finishes.
        self._tolerated = min(voiding * 2 ** (attempt - 1), _LONGEST)
        self._seen: list[tuple[float, float]] = []
        self.look_away()

    def look_away(self) -> None:
        """The time since the last check was no stall: the slot was waiting for something else."""
        # The wall clock, because the monotonic one stands still while a laptop sleeps.
        self._woke = time.time()

    def check(self, slept: float) -> None:
        now = time.time()
        gap = now - self._woke
        self._woke = now
        if gap > slept + self._tolerated:
            raise Lost(f"the slot was suspended for {gap:.1f} s")
        if gap > slept + self._noticed:
            self._seen.append((time.monotonic() - gap, time.monotonic()))

    def check_timeouts(self, rows: NDArray[np.float64]) -> None:
        for began, ended in self._seen:
            during = (rows[:, STARTED] < ended) & (rows[:, STARTED] + rows[:, ELAPSED] > began)
            if (rows[during, STATUS] == Status.timeout).any():
                raise Lost(f"the slot was suspended for {ended - began:.1f} s")
