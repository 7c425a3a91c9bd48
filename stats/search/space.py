"""The space of a search. A point is a row with a value for each axis, where a choice stands as its index."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from pairsweep.stats.scores import Floats

# Real values are rounded to about this many steps along their range, so that they can be read and pasted.
_STEPS = 500


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    log: bool = False
    whole: bool = False
    # False for choices such as "max" and "mean", where none lies between two others.
    ordered: bool = True

    @property
    def size(self) -> float:
        return self.high - self.low + 1 if self.whole else math.inf

    def share(self, values: Floats) -> Floats:
        """How far along the axis these values lie, from 0 to 1."""
        start, stop = self._ends()
        return ((np.log(values) if self.log else values) - start) / (stop - start)

    def value(self, shares: Floats) -> Floats:
        """The values that can be tried, nearest to these shares."""
        start, stop = self._ends()
        values = start + shares * (stop - start)
        steps = np.full(len(values), (stop - start) / _STEPS)
        if self.log:
            values = np.exp(values)
            steps *= values
        digits = np.zeros(len(values)) if self.whole else -np.floor(np.log10(steps))
        rounded = [round(value, int(kept)) for value, kept in zip(values.tolist(), digits, strict=True)]
        return np.clip(rounded, self.low, self.high) + 0.0

    def _ends(self) -> tuple[float, float]:
        """A whole number owns the half step on each side of it."""
        margin = 0.5 if self.whole else 0
        scale = math.log if self.log else float
        return scale(self.low - margin), scale(self.high + margin)


class Space:
    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes = list(axes)
        self.size = math.prod(axis.size for axis in axes)
        self.ordered = np.array([axis.ordered for axis in axes])

    def shares(self, points: Floats) -> Floats:
        return np.column_stack([axis.share(column) for axis, column in zip(self.axes, points.T, strict=True)])

    def points(self, shares: Floats) -> Floats:
        columns = np.clip(shares, 0, 1).T
        return np.column_stack([axis.value(column) for axis, column in zip(self.axes, columns, strict=True)])

    def everything(self) -> Floats:
        """Every point of a finite space."""
        return np.array(list(product(*(np.arange(axis.low, axis.high + 1) for axis in self.axes))), float)

    def spread(self, count: int, random: np.random.Generator) -> Floats:
        """Distinct points that cover the space evenly, as do the first few of them. A small space has fewer."""
        from scipy.stats import qmc

        shares = qmc.Sobol(len(self.axes), seed=random).random_base2(math.ceil(math.log2(2 * count)))
        points = self.points(shares)
        if self.size <= 4 * count:
            points = np.vstack([points, random.permutation(self.everything())])
        return distinct(points)[:count]


def distinct(points: Floats) -> Floats:
    """The first of each point, in their order."""
    return points[np.sort(np.unique(points, axis=0, return_index=True)[1])]
