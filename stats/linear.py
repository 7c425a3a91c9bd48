"""The mean and the IQM over tasks, each as the mean over tasks that moves as it does (its linearisation)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pairsweep.stats.intervals import mean_of
from pairsweep.stats.luck import Luck, Units, luck_of
from pairsweep.stats.scores import ROUNDING, Floats

_FEW = 100


@dataclass(frozen=True)
class Linear:
    """A figure over tasks, which weigh equally."""

    value: float
    # For each task, values whose luck is the figure's.
    influence: list[Units]
    # How far the figure follows a shift of each task's scores, where 1 is as far as the mean does.
    slopes: Floats
    most_df: float = math.inf

    def luck(self) -> Luck | None:
        """The luck in which units were drawn."""
        tasks = self.influence
        found = self._luck(tasks)
        if not found or len(tasks) == 1 or found.n > _FEW:
            return found
        return replace(found, apart=self._luck([Units(task.values, None) for task in tasks]))

    def _luck(self, tasks: list[Units]) -> Luck | None:
        found = luck_of(tasks, 1 / len(tasks))
        return found and replace(found, df=min(found.df, self.most_df))


def linear_mean(tasks: Sequence[Units]) -> Linear:
    means = np.array([mean_of(task.values) for task in tasks])
    return Linear(mean_of(means), list(tasks), np.ones(len(tasks)))


def linear_iqm(tasks: Sequence[Units]) -> Linear:
    """With equal numbers of units this is the 25% trimmed mean, and on one task its luck is Yuen's (1974)."""
    sizes = np.array([len(task.values) for task in tasks])
    pooled = np.concatenate([task.values for task in tasks])
    n = len(pooled)
    cut = n // 4
    kept = n - 2 * cut
    order = np.argsort(pooled)
    ordered = pooled[order]
    # Values that are equal but for rounding share what is kept of them, so that no order of the tasks matters.
    starts = np.append(True, np.diff(ordered) > 16 * ROUNDING * np.abs(ordered[[cut, -1 - cut]]).max())
    distinct = ordered[starts]
    which = np.empty(n, np.intp)
    which[order] = starts.cumsum() - 1
    weights = np.repeat(n / len(tasks) / sizes, sizes)
    mass = np.bincount(which, weights)
    shares = np.diff(mass.cumsum().clip(cut, n - cut), prepend=cut) / kept
    low, high = distinct[shares > 1e-9 / n][[0, -1]]
    scale = math.sqrt(n * (n - 1) / (kept * (kept - 1))) if kept > 1 else 1
    influence = [replace(task, values=task.values.clip(low, high) * scale) for task in tasks]
    slopes = np.add.reduceat((shares / mass)[which] * weights, sizes.cumsum() - sizes) * len(tasks)
    value = float(np.clip((shares * distinct).sum(), low, high))
    return Linear(value, influence, slopes, max(1, kept - 1))
