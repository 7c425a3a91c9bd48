"""The order in which a slot's runners play a batch, and where a slow batch is cut short."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from threading import Lock
from time import monotonic

import numpy as np
from numpy.typing import NDArray

from pairsweep.workers.spec.layout import TOO_SHORT, Integers

# A stretch takes a lane at most this long, so that little is ever begun on one side only.
_STRETCH_SECONDS = 0.05
_STRETCH_SEEDS = 4096
_SAMPLE_ROWS = 128

# Has a runner play its rows from `start` to `stop`, or until a time. Returns the row to go on from.
Turn = Callable[[int, int, int, float], int]


@dataclass(frozen=True)
class Paces:
    """What a slot has learnt of its runners, from batch to batch."""

    # The seconds that each one's rollouts take.
    costs: dict[int, float] = field(default_factory=dict)
    # Those that may watch the clock, however short their rollouts are.
    suspects: set[int] = field(default_factory=set)


class Turns:
    def __init__(
        self, runners: Integers, block_end: Integers, elapsed: NDArray[np.float64], timed: bool, paces: Paces
    ) -> None:
        """The arrays have an entry for each row."""
        self._runners = runners
        self._block_end = block_end
        self._elapsed = elapsed
        self._changes = np.append(np.flatnonzero(np.diff(runners)) + 1, len(runners))
        self._everyone = np.unique(runners[self._changes - 1]).tolist()
        # Whether the rows are played in their order, whatever they cost.
        self._strict = timed or len(self._everyone) == 1
        self._costs = paces.costs
        self._suspects = paces.suspects
        self._lock = Lock()
        # The rows that count, which only ever shrinks, and the least that it may shrink to.
        self.count = len(runners)
        self._begun = int(block_end[0])
        # The runner that has yet to play its share of the latest stretch, and the row that it goes on from.
        self._behind: tuple[int, int] | None = None

    def cut_short(self, row: int = 0) -> int:
        """Give up the blocks after `row`'s that are not begun, from any thread. Returns the rows that are kept."""
        with self._lock:
            self.count = min(self.count, max(self._begun, int(self._block_end[max(row, 0)])))
            return self.count

    def begin_block(self, row: int) -> int:
        """Returns the row after this one's block, or `row` itself if the block has been given up."""
        return self._begin(row, row + 1)

    def play(self, turn: Turn, pause_at: float) -> None:
        start = 0
        while start < self.count:
            seeds = self._seeds_in_a_row()
            if seeds > 1:
                start = self._stretch(turn, start, seeds, pause_at)
            else:
                self._catch_up(turn, start)
                stop = self._turns_end(start)
                reached = self._measure(turn, int(self._runners[start]), start, stop, pause_at)
                self._begin(start, reached)
                start = reached
            if monotonic() > pause_at:
                self.cut_short()
        self._catch_up(turn, self.count)

    def _turns_end(self, start: int) -> int:
        """A runner that ends one seed and begins the next gets two turns, or both seeds would share its luck."""
        stop = min(self._next_change(start), self.count)
        return stop if len(self._everyone) == 1 else min(stop, int(self._block_end[start]))

    def _next_change(self, row: int) -> int:
        """The first later row that is another runner's."""
        return int(self._changes[self._changes.searchsorted(row, "right")])

    def _seeds_in_a_row(self) -> int:
        """One, unless every lane is too short to watch a clock unnoticed."""
        if self._strict or not self._suspects.isdisjoint(self._everyone):
            return 1
        slowest = max([self._costs.get(runner, inf) for runner in self._everyone])
        return min(int(_STRETCH_SECONDS / slowest), _STRETCH_SEEDS) if slowest < TOO_SHORT else 1

    def _stretch(self, turn: Turn, start: int, seeds: int, pause_at: float) -> int:
        """Have each runner play several seeds. Returns the row after them.

        They go in the order of the first seed, but the last also leads the next stretch, and plays both in one turn.
        """
        stop = int(self._block_end[min(start + seeds * len(self._everyone), self.count) - 1])
        order = self._order(start, stop)
        if not order:  # just given up
            return start
        leader, row = self._behind or (order[0], start)
        seconds = 2 * _STRETCH_SECONDS if self._behind else _STRETCH_SECONDS
        reached = self._measure(turn, leader, row, stop, min(pause_at, monotonic() + seconds))
        self._behind = leader, reached
        if reached <= start:
            self._catch_up(turn, start)
            return start
        stop = self._begin(start, reached)
        # The leader may have rows left in its last block.
        self._catch_up(turn, stop)
        for runner in order:
            if runner != leader:
                self._catch_up(turn, stop)
                self._behind = runner, start
        return stop

    def _order(self, start: int, stop: int) -> list[int]:
        """The runners of these rows, as they first appear."""
        order: dict[int, None] = {}
        row = start
        while row < stop and len(order) < len(self._everyone):
            order[int(self._runners[row])] = None
            row = self._next_change(row)
        return list(order)

    def _catch_up(self, turn: Turn, stop: int) -> None:
        """Have the runner that is behind, if any, play all its rows before `stop`."""
        if self._behind:
            runner, row = self._behind
            self._behind = None
            while row < stop and runner in self._runners[row:stop]:
                row = self._measure(turn, runner, row, stop, inf)

    def _measure(self, turn: Turn, runner: int, start: int, stop: int, pause_at: float) -> int:
        """Play a turn, and note how long its last rollouts typically took."""
        reached = turn(runner, start, stop, pause_at)
        if self._strict:
            return reached
        last = slice(max(start, reached - _SAMPLE_ROWS), reached)
        rows = zip(self._runners[last].tolist(), self._elapsed[last].tolist(), strict=True)
        if seconds := sorted(elapsed for player, elapsed in rows if player == runner and elapsed > 0):
            # The median, since a busy machine delays some. It is smoothed, since a few may end early.
            cost = seconds[len(seconds) // 2]
            self._costs[runner] = (cost + self._costs.get(runner, cost)) / 2
        return reached

    def _begin(self, start: int, reached: int) -> int:
        with self._lock:
            self._begun = min(self.count, int(self._block_end[max(start, reached - 1)]))
            return self._begun
