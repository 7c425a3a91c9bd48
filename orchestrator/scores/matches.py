"""A match's lanes, folded into pairs of games."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pairsweep.orchestrator.scores.model import Labels, Scores, Series
from pairsweep.stats.games import game_results
from pairsweep.stats.logistic import EVEN
from pairsweep.stats.repeats import find_repeats
from pairsweep.stats.scores import Flags, Floats


@dataclass(frozen=True, eq=False)
class Encounter:
    """Two bots on one problem under one budget. Arrays have a row for each seed, and a column for each seating."""

    # The candidate's lane in the first seat, and in the second. Each is `against` the opponent's lane of that game.
    first: Series
    second: Series

    @property
    def rivals(self) -> tuple[Series, Series]:
        assert self.first.against and self.second.against
        return self.first.against, self.second.against

    @property
    def opponent(self) -> str:
        return self.rivals[0].policy

    @cached_property
    def _scores(self) -> tuple[Floats, Floats]:
        own, other = (np.column_stack([a.scores, b.scores]) for a, b in ((self.first, self.second), self.rivals))
        return own, other

    @cached_property
    def results(self) -> Floats:
        """The candidate's result in each game."""
        return game_results(*self._scores)

    @property
    def forfeits(self) -> tuple[Flags, Flags]:
        """The games that the candidate forfeited, and those that its opponent did."""
        own, other = self._scores
        return np.isnan(own), np.isnan(other)

    @cached_property
    def repeats(self) -> Flags:
        """The seeds with a game that was played before. A forfeit counts every time, as any failure does."""
        repeats = np.zeros(len(self.results), bool)
        first = self.first
        second = self.second
        if first.games is None or second.games is None or first.courses is None or second.courses is None:
            return repeats
        played = ~np.logical_or(*self.forfeits)
        for reading in range(first.games.shape[1]):
            games = np.column_stack([first.games[:, reading], second.games[:, reading]]) * played
            courses = np.column_stack([first.courses[:, reading], second.courses[:, reading]]) * played
            if not _misses_something(games, courses):
                repeats |= find_repeats(games)
        return repeats

    def scored(self, scores: Floats, against: Series | None = None) -> Series:
        """The candidate's series with one score a seed. A seed has the status of its forfeit, and its longer time."""
        first = self.first
        second = self.second
        statuses = times = None
        if first.statuses and second.statuses:
            codes = (one.codes[: len(scores)] for one in (first.statuses, second.statuses))
            statuses = Labels(np.where(self.forfeits[0][:, 0], *codes), first.statuses.names)
        if first.elapsed_ms is not None and second.elapsed_ms is not None:
            times = np.fmax(first.elapsed_ms, second.elapsed_ms)
        return replace(
            first,
            scores=scores,
            repeats=self.repeats,
            against=against,
            statuses=statuses,
            elapsed_ms=times,
            counters={},
        )


def _misses_something(games: NDArray[np.integer], courses: NDArray[np.integer]) -> bool:
    """Whether games that a reading saw go the same way ended differently, as under a referee with its own dice."""
    return any(len(np.unique(ended)) > len(np.unique(went)) for ended, went in zip(games.T, courses.T, strict=True))


def encounters_of(series: Sequence[Series]) -> list[Encounter]:
    own = [one for one in series if one.against]
    return [Encounter(*seats) for seats in zip(own[::2], own[1::2], strict=True)]


def as_pair_scores(source: Scores, encounters: Sequence[Encounter]) -> Scores:
    """Each candidate's pair scores against the baseline, beside a baseline that always scores one half.

    Their differences are then the leads, and all that reads scores reads these.
    """
    baselines: dict[tuple[str | None, str | None], Series] = {}
    candidates = []
    for one in encounters:
        if one.opponent == source.baseline:
            rival = one.rivals[0]
            even = replace(rival, scores=np.full(len(rival.scores), EVEN), statuses=None, counters={})
            known = baselines.setdefault((rival.problem, rival.budget), even)
            # The stages of an unfinished run have not come equally far.
            against = known if len(known.scores) == len(even.scores) else even
            candidates.append(one.scored(one.results.mean(axis=1), against))
    return replace(source, series=[*baselines.values(), *candidates], oracle=None)


def as_pair_points(source: Scores) -> Scores:
    """Each candidate and the baseline with the points, out of 2, that they took from each other on each seed."""
    series = []
    for one in encounters_of(source.series):
        if one.opponent == source.baseline:
            points = one.results.sum(axis=1)
            series.append(one.scored(points, replace(one.rivals[0], scores=2 - points, statuses=None)))
    return replace(source, series=series)
