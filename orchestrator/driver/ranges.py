"""A set of task numbers, kept as ranges so that its size follows the gaps and not n."""

import numpy as np

from pairsweep.workers.spec.layout import Integers


class Ranges:
    def __init__(self) -> None:
        self._starts: Integers = np.empty(0, np.int64)
        self._stops: Integers = np.empty(0, np.int64)

    def add(self, numbers: Integers) -> None:
        """Add numbers that are not in the set yet."""
        if not len(numbers):
            return
        ordered = np.sort(numbers, kind="stable")
        breaks = np.flatnonzero(np.diff(ordered) != 1)
        starts = np.sort(np.concatenate([self._starts, ordered[:1], ordered[breaks + 1]]))
        stops = np.sort(np.concatenate([self._stops, ordered[breaks] + 1, ordered[-1:] + 1]))
        if (starts[1:] < stops[:-1]).any():
            raise ValueError("a task has two rows")
        apart = starts[1:] > stops[:-1]
        self._starts = starts[np.r_[True, apart]]
        self._stops = stops[np.r_[apart, True]]

    @property
    def first_missing(self) -> int:
        return int(self._stops[0]) if len(self._starts) and self._starts[0] == 0 else 0

    def missing(self, total: int) -> list[range]:
        gaps = map(range, [0, *self._stops.tolist()], [*self._starts.tolist(), total])
        return [gap for gap in gaps if gap]
