"""Drawing a runner's place in memory anew between rollouts.

Two forks of one host differ in speed for as long as they live: by several percent through where their pages lie, and by
tenths of one through the holes in their heaps. For a policy that watches the clock that is a lasting advantage, which
enough seeds would call a verdict. Drawn anew each time, it is noise that the interval counts.
"""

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
# A move that takes longer than this, as that of a large process does, is spaced out to take a tenth of the time.
_CHEAP_SECONDS = 0.05


class Redraws:
    def __init__(self) -> None:
        self._draws = Random()
        self._padding: list[object] = []
        # When the pages may move next, by this process's CPU time.
        self._due = 0.0

    def redraw(self) -> None:
        self._stir_heap()
        if process_time() < self._due:
            return
        began = thread_time()
        if not move_pages(self._draws):
            self._due = inf
        elif (cost := thread_time() - began) > _CHEAP_SECONDS:
            self._due = process_time() + 10 * cost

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
