"""Numbers for a run's games, which are equal where the games are."""

from collections.abc import Collection, Sequence, Set
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairsweep.orchestrator.store.games import mark_of
from pairsweep.workers.spec.matches import course_of, readings_of


def is_among(reading: str, seen: Set[str]) -> bool:
    """Whether these readings or marks include one."""
    return bool(seen) and (reading in seen or mark_of(reading) in seen)


class GameNumbers:
    """A number for each reading of these digests. It is negative if `seen` in an earlier run, and 0 if missing."""

    def __init__(self, digests: Sequence[str], seen: Collection[str]) -> None:
        before = set(seen)
        columns = list(zip_longest(*map(readings_of, digests), fillvalue="")) or [("",) * len(digests)]
        signs = np.array([[-1 if is_among(reading, before) else 1 for reading in own] for own in columns], np.int32)
        self._games = (signs * [_numbered(own) for own in columns]).T
        self._courses = np.array([_numbered(list(map(course_of, own))) for own in columns]).T

    def of(self, codes: NDArray[np.integer]) -> dict[str, Any]:
        """The fields of a series whose games have these places among the digests."""
        return {"games": self._games[codes], "courses": self._courses[codes]}


def _numbered(names: Sequence[str]) -> NDArray[np.int32]:
    numbers = {"": 0}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)
