"""How many candidates each round has, and on which seeds. Scores play no part."""

import math
from typing import NamedTuple

from pairsweep.stats.search.space import Space

FEWEST_ROLLOUTS = 4
# Fitting the landscape takes the cube of the number of candidates in all rounds.
MOST_CANDIDATES = 128
MOST_ROUNDS = 8
_FINALISTS = 8
# The power of a round's rollouts and params by which its candidates grow. The rest goes on seeds.
_GROWTH = 0.6


class Shape(NamedTuple):
    candidates: int
    seeds: int

    @property
    def rollouts(self) -> int:
        return self.candidates * self.seeds


def schedule(space: Space, rollouts: int, seeds: int, *, done: int = 0, at_once: float = math.inf) -> list[Shape]:
    """The rounds that spend at most `rollouts` on a set of `seeds`, after `done` earlier ones.

    A grid that fits is simply run, unless it has more points than can be compared `at_once`.
    """
    if space.size * seeds <= rollouts and space.size <= min(at_once, MOST_CANDIDATES * MOST_ROUNDS):
        return [Shape(int(space.size), seeds)]
    rounds = done + max(1, min(int(math.log2(max(rollouts, 1) / FEWEST_ROLLOUTS)), MOST_ROUNDS - done))
    shapes = []
    for index in range(done, rounds):
        shapes.append(_shape(space, rollouts // (rounds - index), seeds, (index / (rounds - 1)) if rounds > 1 else 1))
        rollouts -= shapes[-1].rollouts
    return shapes


def first_shape(space: Space, seeds: int) -> Shape:
    """A small round with which to measure the pace, when the limit is a time."""
    return Shape(int(min(2 * len(space.axes) + 2, space.size)), min(2, seeds))


def positions(used: int, count: int, seeds: int) -> list[int]:
    """The places in the seed set of a round's seeds. Each round takes the next ones, and then they begin again."""
    return sorted((used + index) % seeds for index in range(count))


def _shape(space: Space, rollouts: int, seeds: int, progress: float) -> Shape:
    """Spend `rollouts` on many candidates when `progress` is 0, and on many seeds when it is 1."""
    most = min(space.size, MOST_CANDIDATES)
    wide = max(min(rollouts / 2, 2 * (rollouts * len(space.axes)) ** _GROWTH, most), 1)
    wanted = wide * min(_FINALISTS / wide, 1) ** progress
    used = min(max(round(rollouts / wanted), 2), seeds, rollouts // 2)
    # Where seeds run short, more candidates use up the rest.
    return Shape(int(min(max(rollouts // used, 2), most)), used)
