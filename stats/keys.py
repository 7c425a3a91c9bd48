"""Lining up arrays by their labels, which are seeds or the names of training runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Keys = range | NDArray[Any]
Places = slice | NDArray[np.intp]


@dataclass(frozen=True)
class Numbering:
    """Every distinct key, and where each of the given sequences lies among them."""

    keys: Keys
    places: Sequence[Places]

    @property
    def alike(self) -> bool:
        """Whether the sequences were all the same, in the same order."""
        return isinstance(self.places[0], slice)


def number(sequences: Sequence[Keys]) -> Numbering:
    """Line up one or more sequences, each of distinct keys. Equal ones are neither sorted nor copied."""
    first = sequences[0]
    if all(_same(first, other) for other in sequences[1:]):
        return Numbering(first, [slice(None)] * len(sequences))
    distinct, places = np.unique(np.concatenate(list(map(as_array, sequences))), return_inverse=True)
    return Numbering(distinct, np.split(places, np.cumsum([len(keys) for keys in sequences[:-1]])))


def as_array(keys: Keys) -> NDArray[Any]:
    return np.arange(keys.start, keys.stop, keys.step) if isinstance(keys, range) else keys


def overlap(sequences: Sequence[Keys]) -> bool:
    """Whether some key is in two of the sequences."""
    return len(sequences) > 1 and len(number(sequences).keys) < sum(map(len, sequences))


def _same(first: Keys, second: Keys) -> bool:
    if isinstance(first, range) and isinstance(second, range):
        return first == second
    return first is second or np.array_equal(first, second)
