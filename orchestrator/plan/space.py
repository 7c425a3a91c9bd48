"""A policy's `search` as the numeric space of `stats.search`, and its points as params."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pairsweep.orchestrator.plan.points import Point
from pairsweep.orchestrator.sweep.search import Range
from pairsweep.stats.scores import Floats
from pairsweep.stats.search.space import Axis, Space, distinct


class ParamSpace:
    def __init__(self, search: Mapping[str, Range | list[Any]]) -> None:
        self.search = {name: _sorted(values) for name, values in search.items()}
        self.space = Space([_axis(values) for values in self.search.values()])

    def params(self, row: Floats) -> Point:
        return {name: self.value(name, number) for name, number in zip(self.search, row.tolist(), strict=True)}

    def value(self, name: str, number: float) -> Any:
        values = self.search[name]
        if isinstance(values, Range):
            return int(number) if values.whole else float(number)
        return values[int(number)]

    def rows(self, points: Sequence[Point]) -> Floats:
        """The inverse of `params`. A value that is missing, or is not in the space, is NaN."""
        return np.array([[_number(values, point, name) for name, values in self.search.items()] for point in points])

    def samples(self) -> list[Point]:
        """A few points that have every choice among them, and the middle and the ends of every range, in that order."""
        middle = self.space.points(np.full((1, len(self.search)), 0.5))[0].tolist()
        columns = [
            [centre, axis.low, axis.high] if isinstance(values, Range) else list(range(len(values)))
            for values, axis, centre in zip(self.search.values(), self.space.axes, middle, strict=True)
        ]
        rows = [[column[index % len(column)] for column in columns] for index in range(max(map(len, columns)))]
        return [self.params(row) for row in distinct(np.array(rows, float))]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _sorted(values: Range | list[Any]) -> Range | list[Any]:
    return sorted(values) if isinstance(values, list) and all(map(_is_number, values)) else values


def _axis(values: Range | list[Any]) -> Axis:
    if isinstance(values, Range):
        return Axis(values.low, values.high, log=values.log, whole=values.whole)
    return Axis(0, len(values) - 1, whole=True, ordered=all(map(_is_number, values)))


def _number(values: Range | list[Any], point: Point, name: str) -> float:
    if name not in point:
        return np.nan
    value = point[name]
    if isinstance(values, list):
        # As JSON, since Python holds 1, 1.0 and True to be equal.
        spelled = list(map(json.dumps, values))
        return spelled.index(json.dumps(value)) if json.dumps(value) in spelled else np.nan
    fits = _is_number(value) and values.low <= value <= values.high and (not values.whole or value == int(value))
    return value if fits else np.nan
