"""What a report is built from, whether a run or an imported table supplied it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pairsweep.orchestrator.scores.facts import Cause, NodeSpeed, Note, Shift
from pairsweep.stats.scores import Flags, Floats, Rules
from pairsweep.stats.ties import Ties
from pairsweep.workers.spec.job import Budget
from pairsweep.workers.spec.layout import Integers

Index = slice | NDArray[np.intp]


@dataclass(frozen=True)
class Labels:
    """A text for each rollout, as positions in `names`. Position 0 is for rollouts that have none."""

    codes: NDArray[np.integer]
    names: Sequence[str]

    def __getitem__(self, index: Index) -> "Labels":
        return Labels(self.codes[index], self.names)

    def counts(self) -> dict[str, int]:
        counts = {name: int(np.count_nonzero(self.codes == code)) for code, name in enumerate(self.names) if code}
        return {name: count for name, count in counts.items() if count}


@dataclass(frozen=True)
class Counter:
    """A column over the rollouts that recorded it."""

    count: int
    total: float
    maximum: float

    @staticmethod
    def of(values: Floats) -> "Counter":
        known = values[~np.isnan(values)]
        return Counter(len(known), float(known.sum()), float(known.max(initial=-np.inf)))


@dataclass(frozen=True, eq=False)
class Series:
    """The scores of one policy on one problem under one budget, from one checkpoint. NaN is a failure.

    Series with the same labels are repeats, which the policy's figures pool. Where only the mean of a
    training run is known, its series has that one score.
    """

    policy: str
    scores: Floats
    # Distinct evaluation seeds, in planned order. Series are paired where they share one.
    seeds: range | Integers | None = None
    problem: str | None = None
    budget: str | None = None
    training_run: str | None = None
    step: int | None = None
    checkpoint: str | None = None
    # Without these, a failure is "failed". In an unfinished run they go on past the scores.
    statuses: Labels | None = None
    # The repeat of the baseline that ran beside this series.
    against: "Series | None" = None
    deadline_ms: float | None = None
    elapsed_ms: NDArray[np.floating] | None = None
    # The exact score minus the float, for integers beyond 2**53.
    remainders: Floats | None = None
    # How much of each score was luck, where the problem measures it. Failed rollouts have some too.
    luck: Floats | None = None
    # In a match: the other bot, and a number for each game and each reading of it, equal where games are alike.
    opponent: str | None = None
    games: NDArray[np.integer] | None = None
    # The same for all that was seen of a game before its result.
    courses: NDArray[np.integer] | None = None
    # For the scores of pairs of games: the seeds with a game that was played before.
    repeats: Flags | None = None
    # How many consecutive seeds were played in one call.
    cohort: int | None = None
    # Whether its seeds stand for cases, which users may well have sorted by kind.
    cases: bool = False
    # The calls that played it, if a score was found to depend on the rest of its call.
    ties: tuple[Ties, ...] = ()
    # The metrics and the inputs' features that were asked for. NaN is unknown.
    features: Mapping[str, Floats | Labels] = field(default_factory=dict)
    # A candidate's group on each seed, under `Scores.by`.
    by: Labels | None = None
    # By the name of a run's column, such as "simulations", "reward" or "is_success".
    counters: Mapping[str, Counter] = field(default_factory=dict)

    def take(self, index: Index) -> "Series":
        seeds = self.seeds
        if isinstance(seeds, range) and not isinstance(index, slice):
            seeds = np.arange(seeds.start, seeds.stop, seeds.step)
        columns: dict[str, Any] = {"seeds": seeds}
        for name in ("scores", "statuses", "elapsed_ms", "remainders", "luck", "games", "courses", "repeats", "by"):
            columns[name] = getattr(self, name)
        taken = {name: column[index] for name, column in columns.items() if column is not None}
        return replace(self, features={name: values[index] for name, values in self.features.items()}, **taken)

    def status(self, position: int) -> str:
        if self.statuses:
            return self.statuses.names[self.statuses.codes[position]]
        return "failed" if np.isnan(self.scores[position]) else "ok"

    def status_counts(self) -> dict[str, int]:
        if self.statuses:
            return self.statuses.counts()
        failed = int(np.isnan(self.scores).sum())
        return {name: count for name, count in (("ok", len(self.scores) - failed), ("failed", failed)) if count}


@dataclass(frozen=True)
class Scores:
    """Only `series` and `baseline` are needed. The builder sets the family size of `rules`."""

    series: Sequence[Series]
    baseline: str
    rules: Rules = field(default_factory=Rules)
    title: str = "Scores"
    metric: str = "score"
    # For each problem, the scores that normalise to 0 and 1.
    references: Mapping[str | None, tuple[float, float]] = field(default_factory=dict)
    budgets: Sequence[Budget] = ()
    by: str | None = None
    notes: Sequence[Note] = ()
    causes: Sequence[Cause] = ()
    # Sentences that say why there is no verdict, whatever the scores. The report ends with them.
    withheld: str | None = None
    # By candidate, why its comparison gets an estimate but no verdict.
    unjudged: Mapping[str, str] = field(default_factory=dict)

    # The rest is what only a run knows. Without `planned`, nothing says that n was fixed beforehand.
    run: str | None = None
    planned: int | None = None
    planned_seeds: int | None = None
    seed_set: str | None = None
    holdout: Literal["fresh", "spent"] | None = None
    look: int | None = None
    # The policies at the two ends of the ladder.
    random: str | None = None
    oracle: str | None = None
    # Whether the world draws from named streams, so that both sides already meet the same luck.
    named_chance: bool = False
    # Whether every policy is a command, so that both sides already read the same input.
    commands: bool = False
    shifts: Sequence[Shift] = ()
    retried: int = 0
    nodes: Sequence[NodeSpeed] = ()
    reused: Mapping[str, str] = field(default_factory=dict)
    environment: Mapping[str, Any] = field(default_factory=dict)
    replay: Callable[[Series, int], str | None] = lambda series, seed: None


def with_pairings(series: Sequence[Series], pairings: Sequence[int | None]) -> list[Series]:
    """Tell each series which of them it is compared with."""
    return [
        one if baseline is None else replace(one, against=series[baseline])
        for one, baseline in zip(series, pairings, strict=True)
    ]
