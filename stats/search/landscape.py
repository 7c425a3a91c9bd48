"""What the rounds so far say of the score, everywhere in the space."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pairsweep.stats.scores import Floats
from pairsweep.stats.search.merits import Heard
from pairsweep.stats.search.space import Space, distinct
from pairsweep.stats.search.surrogate import Observations, Surrogate

# Shortfalls are compressed beyond a knee, so that disasters do not hide the summit. These are the knee, in median
# shortfalls, and the knees from which on all are alike. Describing a landscape needs more of it than choosing does.
_TO_CHOOSE = 1.5, 5.0
_TO_DESCRIBE = 5.0, 20.0
_SLICE_POINTS = 41


@dataclass(frozen=True)
class Slice:
    """The expected merit along one axis through a point, less that of the point."""

    values: Floats
    changes: Floats


class Landscape:
    def __init__(self, space: Space, rounds: Sequence[Heard]) -> None:
        self.space = space
        self.points = np.vstack([one.points for one in rounds])
        self._rounds = np.repeat(np.arange(len(rounds)), [len(one.points) for one in rounds])
        self._groups = np.concatenate([one.groups for one in rounds]) * len(rounds) + self._rounds
        self._shortfalls, self._variances = map(np.concatenate, zip(*map(_shortfalls, rounds), strict=True))
        self._fit(self._shortfalls, *_TO_CHOOSE)

    def align(self) -> None:
        """Fit again, with every round's shortfalls counted from the summit, so that sizes can be read off.

        Early rounds lie far below it, and so were compressed less than later ones. Choosing does not need this.
        """
        self._fit(self._shortfalls, *_TO_DESCRIBE)
        heights = self.heights(self.points)
        below = -self._as_merit(heights - heights.max()) - self._shortfalls
        leading = self._shortfalls <= 0
        offsets = [np.median(below[leading & (self._rounds == index)]) for index in np.unique(self._rounds)]
        self._fit(self._shortfalls + np.array(offsets)[self._rounds], *_TO_DESCRIBE)

    def heights(self, points: Floats) -> Floats:
        """Numbers that rise with these points' expected merit."""
        return self._surrogate.mean(self.space.shares(points))

    def doubts(self, points: Floats, count: int, random: np.random.Generator) -> Floats:
        """Plausible errors of `heights`, a row for each draw."""
        return self._surrogate.draws(self.space.shares(points), count, random)

    def slice(self, point: Floats, axis: int) -> Slice:
        along = self.space.axes[axis]
        if along.size <= _SLICE_POINTS or not along.ordered:
            values = np.arange(along.low, along.high + 1.0)
        else:
            values = distinct(along.value(np.linspace(0, 1, _SLICE_POINTS)))
        points = np.tile(point, (len(values), 1))
        points[:, axis] = values
        return Slice(values, self._as_merit(self.heights(points) - self.heights(point[None])))

    def measured(self, point: Floats) -> Floats:
        """Each candidate's mean merit with its group's luck taken out, less the expected merit of `point`."""
        surprises = self._values - self.heights(self.points)
        _, group = np.unique(self._groups, return_inverse=True)
        luck = np.bincount(group, surprises) / np.bincount(group)
        return self._as_merit(self._values - luck[group] - self.heights(point[None]))

    def _fit(self, shortfalls: Floats, knee: float, furthest: float) -> None:
        sizes = np.abs(shortfalls[shortfalls != 0])
        self._knee = knee * float(np.median(sizes)) if len(sizes) else 1.0
        behind = np.clip(shortfalls / self._knee, 0, furthest)
        self._values = -np.minimum(shortfalls, 0) - self._knee * np.log1p(behind)
        seen = Observations(self.space.shares(self.points), self._values, self._variances, self._groups)
        self._surrogate = Surrogate(seen, self.space.ordered)

    def _as_merit(self, heights: Floats) -> Floats:
        return np.maximum(heights, 0) - self._knee * np.expm1(np.maximum(-heights, 0) / self._knee)


def _shortfalls(heard: Heard) -> tuple[Floats, Floats]:
    """How far each candidate's mean is below its group's upper quartile, and the variance of that mean."""
    means = heard.merits.mean(axis=1)
    seeds = heard.merits.shape[1]
    shortfalls = np.empty(len(means))
    squares = freedom = 0.0
    for group in np.unique(heard.groups):
        members = heard.groups == group
        shortfalls[members] = np.quantile(means[members], 0.75) - means[members]
        # The better half set the noise for all. Its own would discount a candidate's mean just when it met a disaster.
        good = members & (means >= np.median(means[members]))
        residuals = heard.merits[good] - means[good, None]
        squares += ((residuals - residuals.mean(axis=0)) ** 2).sum()
        freedom += (good.sum() - 1) * (seeds - 1)
    return shortfalls, np.full(len(means), squares / max(freedom, 1) / seeds)
