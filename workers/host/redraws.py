"""Drawing a runner's place in memory anew between rollouts.

Two forks of one host differ in speed for as long as they live: by several percent through where their pages lie, and by
tenths of one through the holes in their heaps. For a policy that watches the clock that is a lasting advantage, which
enough seeds would call a verdict. Drawn anew each time, it is noise that the interval counts.
"""

from collections import deque
from math import inf
from random import Random
from sys import getsizeof
from time import process_time, thread_time

import numpy as np

from pairsweep.workers.host.pages import move_pages

# Python keeps up to this many free lists, dicts and floats, beside its pools.
_KEPT_FREE = 100
_HEADER = getsizeof(b"")
# Enough bytes objects of each size that Python's pools and malloc's caches serve, to cover a page twice.
_SMALL_SIZES = [size - _HEADER for size in range(48, 1056, 16) for _ in range(8192 // size + 4)]
_LARGE_BLOCKS = 64
# Once it has freed a block this large, glibc keeps up to twice as much free memory.
_KEPT_HEAP = 4 * 2**20
# Moves that take longer than this, as those of a large process do, are spaced out to take a tenth of the time.
_CHEAP_SECONDS = 0.05
# The machine can slow any one move, so the quickest of this many counts.
_MOVES_TIMED = 5


class _Moves:
    """One kind of move, and when it is next due by this process's CPU time."""

    def __init__(self, draws: Random, *, with_bulk: bool) -> None:
        self._draws = draws
        self._with_bulk = with_bulk
        self._costs = deque([0.0], _MOVES_TIMED)
        self._due = 0.0

    def make_if_due(self) -> bool:
        if process_time() < self._due:
            return False
        began = thread_time()
        if not move_pages(self._draws, with_bulk=self._with_bulk):
            self._due = inf
            return False
        self._costs.append(thread_time() - began)
        if (cost := min(self._costs)) > _CHEAP_SECONDS:
            self._due = process_time() + 10 * cost
        return True


class Redraws:
    def __init__(self) -> None:
        self._draws = Random()
        self._padding: list[object] = []
        self._whole = _Moves(self._draws, with_bulk=True)
        self._busiest = _Moves(self._draws, with_bulk=False)
        # Otherwise the top of the heap is given back and faulted in again, more often in one runner than in another.
        bytes(_KEPT_HEAP)

    def redraw(self) -> None:
        self._stir_heap()
        if not self._whole.make_if_due():
            self._busiest.make_if_due()

    def _stir_heap(self) -> None:
        """Fill holes and make others at random, so that the next rollout's objects get other addresses."""
        draw = self._draws.random
        self._padding.clear()
        blocks: list[object] = [bytes(int(1024 * 16 ** draw())) for _ in range(_LARGE_BLOCKS)]
        # Not `bytes(size)`: that calls calloc, which passes over malloc's caches.
        blocks += [b"x" * size for size in _SMALL_SIZES]
        for number in range(1000, 1000 + 2 * _KEPT_FREE):
            blocks += number, float(number), [number], {"": number}, (number,) * (number % 4 + 1)
        order = np.frombuffer(self._draws.randbytes(4 * len(blocks)), np.uint32).argsort()
        blocks = list(map(blocks.__getitem__, order.tolist()))
        self._padding = blocks[::2]
