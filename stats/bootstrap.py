"""The seeded stratified bootstrap over several tasks, in chunks that fit a cache."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pairsweep.stats.describe import Estimate
from pairsweep.stats.scores import Floats, Rules

Draws = list[NDArray[np.intp]]  # for each task, the positions drawn: one column a resample
Statistic = Callable[..., Floats]  # from each side's Draws to one row a figure, one column a resample

CHUNK = 1 << 18
MAX_RESAMPLES = 1_000_000
# The bootstrap's work is bounded by this many scores a policy.
_MOST_RESAMPLED = 20_000


@dataclass(frozen=True)
class Bootstrap:
    """How to resample. The same settings and scores always give the same intervals."""

    resamples: int | None = None
    """By default 10,000, falling to 1,000 at 20,000 scores, and more for a large family. 0 gives no intervals."""
    calibrated: bool = True
    """Draw N - 1 of each task's N units. False draws N, as Agarwal et al. (2021) do, and covers less."""
    shared_seeds: bool = False
    """The units are evaluation seeds that all policies share, in one order, and not training runs."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.resamples and not 100 <= self.resamples <= MAX_RESAMPLES:
            raise ValueError(f"resamples must be between 100 and {MAX_RESAMPLES:,}, not {self.resamples!r}")

    def ends(self, statistic: Statistic, sides: Sequence[Sequence[Floats]], rules: Rules) -> Floats:
        """The percentile interval of each figure: a row of lower ends and a row of upper ends."""
        sizes = [[len(task) for task in side] for side in sides]
        if self.shared_seeds and any(side != sizes[0] for side in sizes):
            raise ValueError("shared seeds need the same number of scores from both policies on each task")
        if self.resamples == 0:
            return np.full((2, len(statistic(*map(everything, sides)))), np.nan)
        # One seed can make several tasks easy together, so whole seeds are drawn too. Few of them give
        # too narrow an interval on their own.
        modes = [False]
        if self.shared_seeds and len(set(sizes[0])) == 1:
            modes = [True] if sizes[0][0] >= 100 else [False, True]
        ends = []
        for joint in modes:
            chunks = [statistic(*draws) for draws in self._draws(sizes, joint, rules.level)]
            ends.append(np.quantile(np.hstack(chunks), [rules.level / 2, 1 - rules.level / 2], axis=1))
        return np.array([np.min(ends, axis=0)[0], np.max(ends, axis=0)[1]])

    def _draws(self, sizes: list[list[int]], joint: bool, level: float) -> Iterator[list[Draws]]:
        total = sum(map(sum, sizes))
        enough = max(min(10_000, 20_000_000 // total), min(int(50 / level), 50_000))
        resamples = self.resamples or enough
        step = max(1, CHUNK // total)
        rng = np.random.default_rng(self.seed)

        def draw(side: list[int], width: int) -> Draws:
            own = side[:1] if joint else side
            drawn = [rng.integers(n, size=(max(1, n - self.calibrated), width)) for n in own]
            return drawn * len(side) if joint else drawn

        for start in range(0, resamples, step):
            width = min(step, resamples - start)
            if self.shared_seeds:
                yield [draw(sizes[0], width)] * len(sizes)
            else:
                yield [draw(side, width) for side in sizes]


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


def thinning(tasks: list[Floats]) -> int:
    """One in how many scores to resample. Every task keeps at least 200."""
    return max(1, min(sum(map(len, tasks)) // _MOST_RESAMPLED + 1, min(map(len, tasks)) // 200))


def estimate_thinned(
    estimate: Callable[..., Sequence[Estimate]], how: Bootstrap, *sides: list[Floats]
) -> list[Estimate]:
    """Estimate from all the scores. Of very many, intervals are an evenly spaced part's, narrowed to the whole n."""
    step = min(map(thinning, sides))
    rough = estimate(how, *([task[::step] for task in side] for side in sides))
    if step == 1:
        return list(rough)
    found = []
    for part, whole in zip(rough, estimate(replace(how, resamples=0), *sides), strict=True):
        ends = [whole.value + (end - part.value) / step**0.5 for end in part.interval or ()]
        found.append(Estimate(whole.value, (ends[0], ends[1]) if ends else None))
    return found
