"""Seeds that may share luck, because one call played them and its draws were not each seed's own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pairsweep.stats.keys import Keys, as_array

Cohorts = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Ties:
    """Consecutive groups of `size` of these seeds were played together."""

    seeds: Keys
    size: int
    # Each seed's place among those that were played, if these are not all of them in order.
    places: NDArray[np.int64] | None = None

    def cohorts(self, keys: Keys) -> Cohorts:
        """Each key's group, numbered from 0. One that is not among the seeds is alone."""
        seeds = as_array(self.seeds)
        wanted = as_array(keys)
        order = np.argsort(seeds, kind="stable")
        found = order[seeds.searchsorted(wanted, sorter=order).clip(max=len(seeds) - 1)]
        places = found if self.places is None else self.places[found]
        labels = np.where(seeds[found] == wanted, places // self.size, -1 - np.arange(len(wanted)))
        return np.unique(labels, return_inverse=True)[1]


def all_ties(each: Iterable[Sequence[Ties]]) -> tuple[Ties, ...]:
    return tuple(dict.fromkeys(ties for own in each for ties in own))


def groupings(ties: Sequence[Ties], keys: Keys) -> list[Cohorts]:
    """The ways in which these keys were grouped, without those that only divide another's groups."""
    kept: list[Cohorts] = []
    for one in sorted(ties, key=lambda one: -one.size):
        cohorts = one.cohorts(keys)
        if not any(_divides(cohorts, coarser) for coarser in kept):
            kept.append(cohorts)
    return kept


def _divides(finer: Cohorts, coarser: Cohorts) -> bool:
    parents = np.empty(finer.max() + 1, np.intp)
    parents[finer] = coarser
    return bool((parents[finer] == coarser).all())
