"""The work not yet handed out, and how much of it makes a batch. Scores play no part."""

import heapq
import math
from collections.abc import Iterable

import numpy as np

from pairsweep.workers.rows.board import CAPACITY, REPEAT_ROW
from pairsweep.workers.spec.layout import Batch, Layout

_BATCH_SECONDS = 0.5
# With many slots batches grow longer, so that the driver handles no more than this many a second.
_BATCHES_A_SECOND = 250
_BATCHES_A_SECOND_AT_END = 750
# A batch that turns out this many times slower than expected gives its remaining blocks back.
_GIVE_BACK = 1.6
# Near the end batches shrink, but not to where handing them out is the main cost.
_SHORTEST_SECONDS = 0.02
_GROWTH = 8
_SMALL_BLOCK = 8
_LARGE_BLOCK_SECONDS = 60
_STRIDE_SECONDS = 10
_STAGE_SECONDS = 4
# From this attempt on blocks travel alone, so that one which kills its slot can be named.
_ALONE_FROM = 3


class Backlog:
    def __init__(self, layout: Layout, missing: Iterable[range]) -> None:
        self._layout = layout
        self._waiting = [(gap.start, gap.stop, 1) for gap in missing]
        heapq.heapify(self._waiting)
        self.tasks = sum(stop - start for start, stop, _ in self._waiting)
        self._seconds = self._count = 0.0
        self._largest = 1
        sizes = layout.block_stop - layout.block_start
        # Any policy may watch the clock, so only the block of a wide grid without a time budget is ever split.
        self._whole = (sizes <= _SMALL_BLOCK) | layout.timed
        self._pieces_a_task = float(np.where(self._whole, 1 / sizes, 1).mean())
        if layout.cohorts.all():
            self._pieces_a_task = float((1 / sizes / np.minimum(layout.cohorts, len(layout.seeds))).mean())

    @property
    def cost(self) -> float | None:
        """Seconds a task, weighted towards the latest batches."""
        return self._seconds / self._count if self._count else None

    def useful_slots(self) -> int:
        """How many slots the waiting work could keep busy for at least a batch each."""
        pieces = math.ceil(self.tasks * self._pieces_a_task)
        return min(pieces, math.ceil(self.tasks * self.cost / _SHORTEST_SECONDS)) if self.cost else pieces

    def blocks(self, batch: Batch) -> int:
        block = self._layout.stride(batch.start) or self._layout.block(batch.start)
        return math.ceil((batch.stop - batch.start) / len(block))

    def measure(self, count: int, seconds: float) -> None:
        self._seconds = self._seconds * 0.7 + seconds
        self._count = self._count * 0.7 + count
        self._largest = max(self._largest, count)

    def put_back(self, start: int, stop: int, attempt: int) -> None:
        if start < stop:
            heapq.heappush(self._waiting, (start, stop, attempt))
            self.tasks += stop - start

    def take(self, slots: int, running: int = 1) -> Batch:
        """The next batch in plan order. The work is shared among `slots`, of which `running` have started."""
        start, limit, attempt = heapq.heappop(self._waiting)
        cost = self.cost
        size = 1
        seconds = max(_BATCH_SECONDS, running / _BATCHES_A_SECOND)
        if cost and attempt < _ALONE_FROM:
            shortest = max(_SHORTEST_SECONDS, running / _BATCHES_A_SECOND_AT_END)
            fair_share = max(self.tasks / (2 * slots), shortest / cost)
            most = min(seconds / cost, fair_share, self._largest * _GROWTH, CAPACITY // 2)
            size = max(1, int(most))
            # Each slot that has a part of a stage starts all its runners, which is most of a quick stage's cost.
            rest = self._layout.stage_stop(start) - start
            if size < rest <= min(_STAGE_SECONDS / cost, self.tasks / (2 * slots), CAPACITY // 2):
                size = rest
                seconds = max(seconds, rest * cost)
        stop = min(start + size, limit, self._layout.stage_stop(start))
        block = self._layout.block(stop - 1)
        if self._keeps_whole(block, slots):
            stop = min(block.stop, limit)
        if attempt < _ALONE_FROM:
            stop = min(self._with_whole_cohorts(start, stop), limit)
        self.tasks -= limit - start
        self.put_back(stop, limit, attempt)
        return Batch(start, stop, attempt, seconds * _GIVE_BACK)

    def _with_whole_cohorts(self, start: int, stop: int) -> int:
        """Where a batch should end instead. Each slot that has a part of a cohort plays all of it."""
        stride = self._layout.stride(stop - 1)
        if stride is None or stride.stop == stop:
            return stop
        if stride.start > start:
            return stride.start
        lanes = self._layout.stage_lanes(start)
        # Slow rollouts beside the cohorts are still shared among the slots.
        quick = self._layout.cohorts[lanes].all() or (self.cost or math.inf) * len(stride) < _STRIDE_SECONDS
        return stride.stop if quick and stride.stop - start <= REPEAT_ROW else stop

    def _keeps_whole(self, block: range, slots: int) -> bool:
        """A block that may split does so when it is long, or when that is what it takes to keep every slot busy."""
        if self._whole[self._layout.locate(block.start)[0]]:
            return True
        if self.cost is None:
            return False
        plenty = self.tasks >= slots * len(block)
        return self.cost * len(block) < (_LARGE_BLOCK_SECONDS if plenty else _BATCH_SECONDS)
