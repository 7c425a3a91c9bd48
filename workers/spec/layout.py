"""The order of a plan's tasks, computed on demand so that a plan of any size takes no memory.

Tasks are numbered stage by stage, then seed by seed, then block by block. Most plans have one stage; many lanes
or checkpoints take several, so that few are loaded at once. A block's lanes run in an order drawn from the seed.

A lane with the sweep's key `batch` plays its seeds in cohorts: so many at once, counted from the first seed.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

# The most lanes whose processes live at once in a slot.
LIVE_LANES = 64
# Rollouts of fewer seconds than this are taken not to watch a clock.
TOO_SHORT = 0.002
# Fewer cohorts than this cannot show how much luck each one has.
FEW_COHORTS = 8
# Tied seeds that would make only a few cohorts are played in this many.
_ENOUGH_COHORTS = 32


def tied_size(seeds: int, batch: int) -> int:
    """How many of so many seeds are played together, if they share luck."""
    return batch if -(-seeds // batch) >= FEW_COHORTS else -(-seeds // _ENOUGH_COHORTS)


def mixed(values: NDArray[np.integer]) -> NDArray[np.uint64]:
    """A 32-bit hash of each value, by SplitMix64."""
    bits = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits >> np.uint64(32)


def _places(stride: Integers, lane: Integers) -> Integers:
    """Numbers that give the order of a stride's cohorts."""
    return (mixed((stride << 20) + lane) >> np.uint64(2)).astype(np.int64)


@dataclass(frozen=True)
class Batch:
    """Tasks `start` to `stop` of one stage. After `seconds` the slot gives back the blocks not yet begun."""

    start: int
    stop: int
    attempt: int = 1
    seconds: float = float("inf")


@dataclass(frozen=True)
class BatchTasks:
    """A batch in the order it runs. `block_end[i]` is the row after the last of row i's block."""

    lane: Integers
    position: Integers
    seed: Integers
    block_end: Integers


class Layout:
    def __init__(
        self, seeds: Sequence[int], stages: Sequence[Sequence[int]], timed: Sequence[bool], cohorts: Sequence[int] = ()
    ) -> None:
        """`stages` gives the size of each block of each stage. For each lane, `cohorts` has their size, or 0."""
        self.seeds = seeds
        self.timed = tuple(timed)
        self.cohorts = np.array(cohorts or [0] * len(timed), dtype=np.int64)
        # The seeds that cohorts are cut from.
        self.planned = seeds
        self._listed = None if isinstance(seeds, range) else np.array(seeds, dtype=np.int64)
        self._widths = [sum(blocks) for blocks in stages]
        self._first_lanes = [0, *accumulate(self._widths)]
        self._starts = [lane * len(seeds) for lane in self._first_lanes]
        self.total = self._starts[-1]
        sizes = np.array([size for blocks in stages for size in blocks])
        # For each lane, its block as a range of lanes.
        self.block_stop: Integers = np.repeat(np.cumsum(sizes), sizes)
        self.block_start: Integers = self.block_stop - np.repeat(sizes, sizes)
        self._size = self.block_stop - self.block_start
        self._width = np.repeat(self._widths, self._widths)
        self._offset = np.repeat(self._first_lanes[:-1], self._widths) * (len(seeds) - 1) + self.block_start

    def only(self, seeds: Sequence[int]) -> "Layout":
        """A stage for each lane, so that its tasks are consecutive. The seeds keep their cohorts."""
        layout = Layout(seeds, [[1]] * len(self.timed), self.timed)
        layout.planned = self.planned
        return layout

    def cohort(self, seed: int, size: int) -> Integers:
        """The seeds that are played together with this one. One that is not planned is alone."""
        if seed not in self._positions:
            return np.array([seed])
        position = self._positions.index(seed) if isinstance(self._positions, range) else self._positions[seed]
        first = position - position % size
        seeds = self.planned[first : first + size]
        return np.arange(seeds.start, seeds.stop, seeds.step) if isinstance(seeds, range) else np.array(seeds)

    @cached_property
    def _positions(self) -> range | dict[int, int]:
        seeds = self.planned
        return seeds if isinstance(seeds, range) else {seed: position for position, seed in enumerate(seeds)}

    def stride(self, task: int) -> range | None:
        """The tasks of all lanes on the seeds of the stage's largest cohort around this task, if it has cohorts."""
        lanes = self.stage_lanes(task)
        length = int(self.cohorts[lanes.start : lanes.stop].max()) * len(lanes)
        if not length:
            return None
        start = task - (task - self._starts[self.stage(task)]) % length
        return range(start, min(start + length, self.stage_stop(task)))

    def stage(self, task: int) -> int:
        return bisect_right(self._starts, task) - 1

    def stage_stop(self, task: int) -> int:
        return self._starts[self.stage(task) + 1]

    def stage_lanes(self, task: int) -> range:
        stage = self.stage(task)
        return range(self._first_lanes[stage], self._first_lanes[stage + 1])

    def locate(self, task: int) -> tuple[int, int]:
        """A lane of the task's block, and the position of its seed."""
        stage = self.stage(task)
        position, column = divmod(task - self._starts[stage], self._widths[stage])
        return self._first_lanes[stage] + column, position

    def block(self, task: int) -> range:
        lane, _ = self.locate(task)
        return range(task - lane + int(self.block_start[lane]), task - lane + int(self.block_stop[lane]))

    def number(self, lane: NDArray[np.integer], position: NDArray[np.integer]) -> Integers:
        """The numbers of tasks. Those of a block rotate with the seed, so that any lane may be in any piece of it."""
        place = (lane - self.block_start[lane] - position) % self._size[lane]
        return self._offset[lane] + position * self._width[lane] + place

    def cell(self, lane: NDArray[np.integer], position: NDArray[np.integer]) -> Integers:
        """As `number`, but without the rotation: a stage is then a table of seeds by lanes."""
        return self._offset[lane] + position * self._width[lane] + lane - self.block_start[lane]

    def tasks(self, batch: Batch) -> BatchTasks:
        stage = self.stage(batch.start)
        if (whole := self._whole_strides(batch)) is not None:
            return whole
        rows = np.arange(batch.stop - batch.start)
        position, column = np.divmod(rows + (batch.start - self._starts[stage]), self._widths[stage])
        lane = column + self._first_lanes[stage]
        block_end = np.minimum(rows - lane + self.block_stop[lane], len(rows))
        seed = position + self.seeds[0] if self._listed is None else self._listed[position]
        first = self.block_start[lane]
        lane = first + (lane - first + position) % self._size[lane]
        # Shuffled within each block, so that no lane keeps a place or a neighbour.
        draws = mixed(mixed(seed).astype(np.int64) + ((lane + 1) << 32)).astype(np.int64)
        tasks = BatchTasks(lane[np.argsort((block_end << 32) + draws, kind="stable")], position, seed, block_end)
        size = int(self.cohorts[self._first_lanes[stage] : self._first_lanes[stage + 1]].max())
        return self._in_cohorts(tasks, size) if size else tasks

    def _whole_strides(self, batch: Batch) -> BatchTasks | None:
        """What `tasks` gives, with no sorting of rows, if the batch is whole strides of lanes that all have cohorts."""
        stage_lanes = self.stage_lanes(batch.start)
        lanes = np.arange(stage_lanes.start, stage_lanes.stop)
        size = int(self.cohorts[lanes].max())
        length = size * len(lanes)
        origin = self._starts[self.stage(batch.start)]
        if not self.cohorts[lanes].all() or (batch.start - origin) % length or (batch.stop - origin) % length:
            return None
        strides = np.arange((batch.start - origin) // length, (batch.stop - origin) // length)[:, np.newaxis]
        lane = lanes[np.argsort(_places(strides, lanes), kind="stable")].repeat(size)
        position = (strides * size + np.arange(size)).repeat(len(lanes), axis=0).ravel()
        seed = position + self.seeds[0] if self._listed is None else self._listed[position]
        return BatchTasks(lane, position, seed, (np.arange(1, len(strides) + 1) * length).repeat(length))

    def _in_cohorts(self, tasks: BatchTasks, size: int) -> BatchTasks:
        """Make each stride one block: its cohorts lane by lane, in an order drawn for it, and then the other rows."""
        stride = tasks.position // size
        places = np.where(self.cohorts[tasks.lane] > 0, _places(stride, tasks.lane), 2**31)
        order = np.argsort((stride << 32) + places, kind="stable")
        block_end = stride.searchsorted(stride, "right")
        return BatchTasks(tasks.lane[order], tasks.position[order], tasks.seed[order], block_end)
