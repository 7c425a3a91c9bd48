"""The parts of a report that only matches have. An Elo figure without a bound is infinite, and null in JSON."""

from dataclasses import dataclass

from pairsweep.stats.describe import Estimate


@dataclass(frozen=True)
class MatchResult:
    """A candidate's games against the baseline, from the candidate's side. Forfeits count among the results."""

    wins: int
    draws: int
    losses: int
    # The pairs of games in which it took 0, 1/2, 1, 3/2 and 2 points.
    pentanomial: list[int]
    # Its share of the points. This and the two below have the verdict's interval, in their own units.
    score: Estimate
    elo: Estimate
    # None if every pair had the same score.
    normalized_elo: Estimate | None
    # Of whichever bot sat first.
    first_seat_score: Estimate
    first_seat_elo: Estimate
    forfeits: int
    baseline_forfeits: int
    # Pairs with a game that was played before. They do not narrow any interval.
    repeated_pairs: int


@dataclass(frozen=True)
class Rating:
    """`elo` is above the baseline's. `scores` has its share of the points against each other bot."""

    bot: str
    policy: str
    elo: Estimate
    scores: dict[str, float]
    # The bots that it is shown to beat, simultaneously over all meetings.
    beats: list[str]


@dataclass(frozen=True)
class Upset:
    """A meeting in which `bot` did better than the ratings predict, by more than chance explains."""

    bot: str
    opponent: str
    score: float
    predicted: float


@dataclass(frozen=True)
class RoundRobin:
    """All bots on one problem under one budget. `ratings` has the best first."""

    problem: str | None
    budget: str | None
    ratings: list[Rating]
    first_seat_elo: float
    # Each bot of a cycle beats the next, and the last beats the first.
    cycles: list[list[str]]
    upsets: list[Upset]
