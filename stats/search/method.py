"""Choosing each round's candidates, and the winner, from the rounds so far."""

from collections.abc import Sequence

import numpy as np

from pairsweep.stats.scores import Floats
from pairsweep.stats.search.landscape import Landscape
from pairsweep.stats.search.merits import Heard
from pairsweep.stats.search.space import Space, distinct

_SPREAD_POINTS = 128
_NEAR_POINTS = 256
_CENTRES = 8
# After these, a far point would get too few rounds to prove itself.
_OPEN_ROUNDS = 3
# Only the winner's score counts, not those of the candidates on the way. So they may explore more than is plausible.
_BOLDNESS = 2.0


def candidates(space: Space, rounds: Sequence[Heard], count: int, *, seed: int, start: Floats | None = None) -> Floats:
    """The next round's points, which are distinct. Equal arguments give equal points.

    The first round covers the space, and includes `start`. A later one has the point that is expected to be
    best, and the best point of each of many plausible landscapes (Thompson sampling).
    """
    random = np.random.default_rng([seed, len(rounds)])
    if count >= space.size:
        return space.everything()
    informative = [one for one in rounds if one.informative]
    if not informative:
        points = space.spread(count, random)
        return points if start is None or rounds else distinct(np.vstack([start, points]))[:count]
    landscape = Landscape(space, informative)
    options = _options(landscape, count, random, anywhere=len(informative) < _OPEN_ROUNDS)
    expected = landscape.heights(options)
    plausible = expected + _BOLDNESS * landscape.doubts(options, min(count, len(options)), random)
    plausible[0] = expected
    chosen: list[int] = []
    for heights in plausible:
        heights[chosen] = -np.inf
        chosen.append(int(heights.argmax()))
    return options[chosen]


def ranking(space: Space, rounds: Sequence[Heard]) -> Floats:
    """The last informative round's points, best first. One that was ever barred comes after those that were not."""
    informative = [one for one in rounds if one.informative]
    if not informative:
        return np.empty((0, len(space.axes)))
    last = informative[-1]
    if len(informative) == 1 and len(last.points) == space.size and not last.groups.any():
        heights = last.merits.mean(axis=1)
    else:
        heights = Landscape(space, informative).heights(last.points)
    barred = {tuple(point) for one in informative for point in one.points[one.barred]}
    return last.points[np.lexsort((-heights, [tuple(point) in barred for point in last.points]))]


def _options(landscape: Landscape, count: int, random: np.random.Generator, *, anywhere: bool) -> Floats:
    """Points to choose among: around the best so far at several distances, and perhaps some `anywhere`."""
    space = landscape.space
    if space.size <= _SPREAD_POINTS + _NEAR_POINTS:
        return space.everything()
    options = distinct(landscape.points)
    for _ in range(2):
        best = options[np.argsort(-landscape.heights(options), kind="stable")[:_CENTRES]]
        centres = space.shares(best)[random.integers(len(best), size=_NEAR_POINTS)]
        reach = np.exp(random.uniform(np.log(0.02), np.log(0.3), (_NEAR_POINTS, 1)))
        near = centres + reach * random.standard_normal(centres.shape)
        # Most steps past an end bounce back, or the ends would get far more than their share.
        near = np.where(random.random(near.shape) < 0.9, 1 - np.abs(1 - np.abs(near)), near)
        swapped = ~space.ordered & (random.random(centres.shape) < 0.2)
        near[swapped] = random.random(swapped.sum())
        options = distinct(np.vstack([best, space.points(near)]))
    if not anywhere:
        return options
    return distinct(np.vstack([options, space.spread(max(_SPREAD_POINTS, count), random)]))
