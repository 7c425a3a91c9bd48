"""Ratings from a round robin: a Bradley-Terry fit with a term for the first seat, and what it cannot explain."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import permutations

import numpy as np
from scipy.special import expit

from pairsweep.stats.describe import Estimate
from pairsweep.stats.intervals import Interval, t_quantile, widest
from pairsweep.stats.logistic import ELO_PER_LOGIT
from pairsweep.stats.scores import Flags, Floats

# Each meeting gets one drawn game more, so that a clean sweep has a finite fit. This is its share in each seating.
_PRIOR_GAMES = 0.5
_STEPS = 100


@dataclass(frozen=True)
class Meeting:
    """The games of two bots, which are numbered from 0. All meetings of a round robin have the same seeds."""

    bot: int
    opponent: int
    # The bot's results, with a row for each seed: in the first seat, then in the second. A draw is 1/2.
    results: Floats
    # The seeds on which a game was repeated.
    repeats: Flags


@dataclass(frozen=True)
class Ratings:
    """In Elo. Bot 0 is the anchor, at 0 and without an interval."""

    bots: list[Estimate]
    first_seat: float

    def expected_lead(self, bot: int, opponent: int) -> float:
        """The lead over a pair of games that these ratings predict."""
        gap = self.bots[bot].value - self.bots[opponent].value
        return float(expit((gap + np.array([1, -1]) * self.first_seat) / ELO_PER_LOGIT).mean()) - 0.5


def rate(meetings: Sequence[Meeting], level: float) -> Ratings:
    """Fit the ratings. Errors are clustered by seed, and an interval holds with and without the repeated games."""
    bots = 1 + max(max(meeting.bot, meeting.opponent) for meeting in meetings)
    repeats = np.array([meeting.repeats for meeting in meetings])
    values, intervals = _fit(meetings, bots, np.ones_like(repeats), level)
    if repeats.any():
        _, distinct = _fit(meetings, bots, ~repeats, level)
        intervals = [once and widest(every, once) for every, once in zip(intervals, distinct, strict=True)]
    scored = _scored_against(meetings, bots)
    estimates = [Estimate(0.0, None)]
    for bot in range(1, bots):
        interval = intervals[bot - 1]
        if interval:
            interval = interval[0] if scored[bot, 0] else -math.inf, interval[1] if scored[0, bot] else math.inf
        estimates.append(Estimate(float(values[bot - 1]), interval))
    return Ratings(estimates, float(values[-1]))


def cycles(beats: Collection[tuple[int, int]]) -> list[list[int]]:
    """The circles of three in which each bot beats the next, or if there are none, one longer circle."""
    bots = sorted({bot for pair in beats for bot in pair})
    circles = [
        [a, b, c]
        for a, b, c in permutations(bots, 3)
        if a < min(b, c) and (a, b) in beats and (b, c) in beats and (c, a) in beats
    ]
    if circles:
        return circles
    try:
        TopologicalSorter({bot: [winner for winner, loser in sorted(beats) if loser == bot] for bot in bots}).prepare()
    except CycleError as error:
        return [error.args[1][:-1]]
    return []


def _fit(meetings: Sequence[Meeting], bots: int, used: Flags, level: float) -> tuple[Floats, list[Interval | None]]:
    """The ratings of bots 1 and up, and last the seat's, from the `used` seeds of each meeting."""
    design = _design(meetings, bots)
    results = np.concatenate([meeting.results.T for meeting in meetings])
    used = np.repeat(used, 2, axis=0)
    games = used.sum(axis=1) + _PRIOR_GAMES
    points = (results * used).sum(axis=1) + _PRIOR_GAMES / 2
    logits = np.zeros(bots)
    for _ in range(_STEPS):
        chance = expit(design @ logits)
        information = design.T @ (design * (games * chance * (1 - chance))[:, None])
        step = np.linalg.solve(information, design.T @ (points - games * chance))
        # Newton's method overshoots where results are lopsided.
        logits += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-10:
            break
    values = logits * ELO_PER_LOGIT
    seeds = int(used.any(axis=0).sum())
    if seeds < 2:
        return values, [None] * bots
    by_seed = design.T @ ((results - chance[:, None]) * used)
    # The added game varies as a coin does, so results that never vary still leave an error.
    prior = _PRIOR_GAMES * (chance**2 + (1 - chance) ** 2) / 2
    spread = by_seed @ by_seed.T * seeds / (seeds - 1) + design.T @ (design * prior[:, None])
    inverse = np.linalg.inv(information)
    halves = t_quantile(seeds - 1, level) * np.sqrt(np.diag(inverse @ spread @ inverse)) * ELO_PER_LOGIT
    return values, list(zip((values - halves).tolist(), (values + halves).tolist(), strict=True))


def _design(meetings: Sequence[Meeting], bots: int) -> Floats:
    """A row for each seating of each meeting. The columns are the bots but the anchor, and then the seat."""
    design = np.zeros((len(meetings), 2, bots + 1))
    for rows, meeting in zip(design, meetings, strict=True):
        rows[:, meeting.bot] = 1
        rows[:, meeting.opponent] = -1
        rows[:, -1] = 1, -1
    return design.reshape(-1, bots + 1)[:, 1:]


def _scored_against(meetings: Sequence[Meeting], bots: int) -> Flags:
    """Whether one bot took a point from another, or from one that did, and so on. If not, nothing bounds their gap."""
    scored = np.eye(bots, dtype=bool)
    for meeting in meetings:
        scored[meeting.bot, meeting.opponent] |= (meeting.results > 0).any()
        scored[meeting.opponent, meeting.bot] |= (meeting.results < 1).any()
    for via in range(bots):
        scored |= scored[:, [via]] & scored[[via]]
    return scored
