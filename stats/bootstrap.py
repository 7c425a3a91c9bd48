"""The stratified bootstrap of Agarwal et al. (2021), seeded, in chunks that fit a cache.

It takes tasks as independent and evaluation seeds as given, so it is only for reproducing published figures.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pairsweep.stats.scores import Floats

Draws = list[NDArray[np.intp]]  # for each task, the positions drawn: one column a resample
Figures = Callable[..., Floats]  # from each side's Draws to one row a figure, one column a resample

CHUNK = 1 << 18
MAX_RESAMPLES = 1_000_000


@dataclass(frozen=True)
class Bootstrap:
    """How to resample. The same settings and scores always give the same intervals."""

    resamples: int | None = None
    """By default 10,000, falling to 1,000 at 20,000 scores."""
    alpha: float = 0.05
    seed: int = 0

    def __post_init__(self) -> None:
        if self.resamples is not None and not 100 <= self.resamples <= MAX_RESAMPLES:
            raise ValueError(f"resamples must be between 100 and {MAX_RESAMPLES:,}, not {self.resamples!r}")

    def ends(self, figures: Figures, sides: Sequence[Sequence[Floats]]) -> Floats:
        """The percentile interval of each figure: a row of lower ends and a row of upper ends."""
        total = sum(len(task) for side in sides for task in side)
        resamples = self.resamples or max(1000, min(10_000, 20_000_000 // total))
        step = max(1, CHUNK // total)
        rng = np.random.default_rng(self.seed)
        chunks = []
        for start in range(0, resamples, step):
            width = min(step, resamples - start)
            draws = [[rng.integers(len(task), size=(len(task), width)) for task in side] for side in sides]
            chunks.append(figures(*draws))
        return np.quantile(np.hstack(chunks), [self.alpha / 2, 1 - self.alpha / 2], axis=1)


def everything(tasks: Sequence[Floats]) -> Draws:
    """The one draw that is the sample itself."""
    return [np.arange(len(task))[:, None] for task in tasks]


def can_resample(*sides: Sequence[Floats]) -> bool:
    """Whether every task shows its noise. A side with one value a task is a fixed reference for the other."""
    varied = [side for side in sides if any(len(task) > 1 for task in side)]
    return bool(varied) and all(len(task) > 1 for side in varied for task in side)


def share_below(ranks: NDArray[np.intp], drawn: NDArray[np.intp]) -> Floats:
    """Row k is the share of each resample that comes from the k lowest values, for k from 0 to all."""
    rows = len(ranks) + 1
    width = drawn.shape[1]
    cells = ((ranks + 1) * width)[drawn] + np.arange(width)
    return np.bincount(cells.ravel(), minlength=rows * width).reshape(rows, width).cumsum(axis=0) / len(drawn)
