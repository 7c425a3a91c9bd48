"""The order in which a slot's hosts run a batch, and where a slow batch is cut short."""

from collections.abc import Callable
from math import inf
from threading import Lock
from time import monotonic

import numpy as np

from pairsweep.workers.spec.layout import Integers

# Untimed hosts alternate this often, so that little is ever begun on one side only.
_SLICE_SECONDS = 0.05
_SLICE_ROWS = 4096

# Has a host run its rows from `start` to `stop`, or until a time. Returns the row to go on from.
Turn = Callable[[int, int, int, float], int]


class Turns:
    def __init__(self, hosts: Integers, block_end: Integers, timed: bool) -> None:
        """Both arrays have an entry for each row."""
        self._hosts = hosts
        self._block_end = block_end
        self._timed = timed
        self._lock = Lock()
        # The rows that count, which only ever shrinks, and the least that it may shrink to.
        self.count = len(hosts)
        self._begun = int(block_end[0])

    def cut_short(self, row: int = 0) -> int:
        """Give up the blocks after `row`'s that are not begun, from any thread. Returns the rows that are kept."""
        with self._lock:
            self.count = min(self.count, max(self._begun, int(self._block_end[max(row, 0)])))
            return self.count

    def play(self, turn: Turn, pause_at: float) -> None:
        order = list(dict.fromkeys(self._hosts.tolist()))
        changes = np.append(np.flatnonzero(np.diff(self._hosts)) + 1, len(self._hosts))
        start = 0
        while start < self.count:
            if self._timed or len(order) == 1:
                # Timed pairs must stay close in time, so each change of host is a round trip.
                stop = int(changes[changes.searchsorted(start, "right")])
                reached = turn(int(self._hosts[start]), start, min(stop, self.count), pause_at)
                self._begin(start, reached)
                start = reached
            else:
                until = min(pause_at, monotonic() + _SLICE_SECONDS)
                reached = turn(order[0], start, min(start + _SLICE_ROWS, self.count), until)
                stop = self._begin(start, reached)
                for host, row in zip(order, [reached] + [start] * (len(order) - 1), strict=True):
                    while row < stop:
                        row = turn(host, row, stop, inf)
                start = stop
            if monotonic() > pause_at:
                self.cut_short()

    def _begin(self, start: int, reached: int) -> int:
        with self._lock:
            self._begun = min(self.count, int(self._block_end[max(start, reached - 1)]))
            return self._begun
