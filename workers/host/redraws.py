"""Drawing a runner's place in memory anew between rollouts.

Two forks of one host differ in speed for as long as they live: by several percent through where their pages lie, and by
tenths of one through the holes in their heaps. For a policy that watches the clock that is a lasting advantage, which
enough seeds would call a verdict. Drawn anew each time, it is noise that the interval counts.
"""

from collections.abc import Callable
from math import inf
from random import Random
from time import process_time, thread_time

from pairsweep.workers.host.pages import move_pages

_BLOCKS = 200
_LARGEST_BLOCK_BITS = 13.5
# Python keeps a list of free objects for each of these types, beside its pools and malloc's bins.
_SMALL_OBJECTS: tuple[Callable[[int], object], ...] = (
    lambda number: number,
    float,
    lambda number: [number],
    lambda number: {"": number},
    lambda number: (number,) * (number % 4 + 1),
)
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
        blocks: list[object] = [bytes(int(2 ** (draw() * _LARGEST_BLOCK_BITS))) for _ in range(_BLOCKS)]
        for make in _SMALL_OBJECTS:
            blocks += map(make, range(1000, 1000 + int(draw() * _BLOCKS / 2)))
        self._draws.shuffle(blocks)
        self._padding = blocks[::2]
