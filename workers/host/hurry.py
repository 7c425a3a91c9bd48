"""Making time pass whenever a rollout reads a clock, so that even a coarse score shows whether it depends on one."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from math import isnan
from time import thread_time
from types import FrameType
from typing import Any

from pairsweep.workers.rows.board import ELAPSED, STARTED, Row

# Together they stay within the slack of any time budget.
_STALLS = 8
_STALL_SECONDS = 0.0005


@contextmanager
def hurried(row: Row) -> Iterator[None]:
    """Stall the rollout in this row after each of its first readings of a clock."""
    if sys.getprofile():  # the policy profiles itself
        yield
        return
    stalls = 0

    def stall(frame: FrameType, event: str, function: Any) -> None:
        nonlocal stalls
        is_playing = not isnan(row[STARTED]) and isnan(row[ELAPSED])
        if event == "c_return" and is_playing and stalls < _STALLS and _is_clock(function):
            stalls += 1
            # Spinning moves the CPU's clocks as well as the wall's.
            until = thread_time() + _STALL_SECONDS
            while thread_time() < until:
                pass

    sys.setprofile(stall)
    try:
        yield
    finally:
        sys.setprofile(None)


def _is_clock(function: Any) -> bool:
    return getattr(function, "__module__", None) == "time" or getattr(function, "__name__", None) == "now"
