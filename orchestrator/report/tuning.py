"""The report of a tuning run. It has no interval and no verdict, since its scores chose what it shows."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import numpy as np

from pairsweep.orchestrator.plan.points import Point
from pairsweep.orchestrator.plan.space import ParamSpace
from pairsweep.orchestrator.scores.rounds import RoundScores, read_round
from pairsweep.orchestrator.store.rounds import begun_rounds
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.search import Range
from pairsweep.stats.scores import Floats, finished
from pairsweep.stats.search.landscape import Landscape
from pairsweep.stats.search.merits import Heard
from pairsweep.stats.search.method import ranking

# A winner within this share of a range from its end is at the edge.
_EDGE = 0.04


@dataclass(frozen=True)
class Finalist:
    """A candidate of the last round. `params` include the fixed ones, and the figures are of that round alone."""

    name: str
    params: Point
    mean: float | None
    n: int
    failed: int


@dataclass(frozen=True)
class Influence:
    """How one param bears on the score, while the others are as in the winner."""

    name: str
    best: Any
    # Its range as a table, or its choices.
    searched: dict[str, Any] | list[Any]
    # The expected loss from a random value in place of the best, and its share of all params' losses.
    loss: float
    importance: float
    edge: Literal["low", "high"] | None
    # Values, with their expected difference from the winner. Higher is better.
    curve: list[tuple[Any, float]]


@dataclass(frozen=True)
class Tried:
    """A candidate of one round. `difference` is from the winner, with the luck of the round's seeds taken out."""

    round: int
    point: Point
    difference: float


@dataclass(frozen=True)
class RoundSummary:
    candidates: int
    seeds: int
    rollouts: int
    failed: int


@dataclass(frozen=True)
class TuningFailure:
    policy: str
    seed: int
    status: str
    reason: str | None


@dataclass(frozen=True)
class TuningReport:
    run: str
    policy: str
    baseline: str
    objective: str
    scale: str
    seed_set: str
    budget: str | None
    # The limit that was given. A run of the user's own optimiser has neither.
    most_rollouts: int | None
    most_seconds: float | None
    complete: bool
    rollouts: int
    failed: int
    candidates: int
    seeds: int
    rounds: list[RoundSummary]
    first_failure: TuningFailure | None
    # None until the last round is finished, and if every rollout failed.
    best: Finalist | None = None
    finalists: list[Finalist] = field(default_factory=list)
    influences: list[Influence] = field(default_factory=list)
    tried: list[Tried] = field(default_factory=list)

    @property
    def by_user(self) -> bool:
        return self.most_rollouts is None and self.most_seconds is None

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1)


def report_tuning(run: Run) -> TuningReport:
    """Report a tuning run, finished or not, and write nothing."""
    plan = run.plan
    tuning = plan.tuning
    assert tuning
    played = list(map(read_round, begun_rounds(run)))
    budget = plan.tasks.budgets[0]
    report = TuningReport(
        run=str(run.path),
        policy=tuning.policy,
        baseline=plan.sweep.baseline,
        objective=plan.sweep.objective,
        scale=plan.sweep.scale,
        seed_set=plan.tasks.seed_set,
        budget=budget.text if budget else None,
        most_rollouts=tuning.rollouts,
        most_seconds=tuning.seconds,
        complete=is_complete(played),
        rollouts=sum(one.finished for one in played),
        failed=sum(one.failed for one in played),
        candidates=len({policy.name for one in played for policy in one.candidates}),
        seeds=len({seed for one in played for seed in one.begun.round.seeds}),
        rounds=[RoundSummary(len(one.scores), one.scores.shape[1], one.finished, one.failed) for one in played],
        first_failure=_first_failure(played),
    )
    if not report.complete or report.failed == report.rollouts:
        return report
    return _with_winner(report, played, ParamSpace(plan.sweep.policies[tuning.policy].search))


def is_complete(played: list[RoundScores]) -> bool:
    return bool(played) and played[-1].begun.round.last and all(one.complete for one in played)


def _first_failure(played: list[RoundScores]) -> TuningFailure | None:
    for one in played:
        if row := one.first_failure:
            return TuningFailure(row["policy"], row["seed"], row["status"], row["fail_reason"])
    return None


def _with_winner(report: TuningReport, played: list[RoundScores], params: ParamSpace) -> TuningReport:
    heard = {number: one.heard(params) for number, one in enumerate(played, 1) if one.failed < one.finished}
    rounds = list(heard.values())
    ranked = ranking(params.space, rounds)
    rows = {tuple(point): row for row, point in enumerate(rounds[-1].points)}
    finalists = [_finalist(played[max(heard) - 1], rows[tuple(point)]) for point in ranked]
    landscape = Landscape(params.space, rounds)
    landscape.align()
    return replace(
        report,
        best=finalists[0],
        finalists=finalists,
        influences=_influences(params, landscape, ranked[0]),
        tried=_tried(params, heard, landscape.measured(ranked[0])),
    )


def _finalist(played: RoundScores, row: int) -> Finalist:
    policy = played.candidates[row]
    scores = played.scores[row].ravel()
    good = finished(scores)
    mean = float((good / len(good)).sum()) if len(good) else None
    return Finalist(policy.name, policy.params, mean, n=played.scores.shape[1], failed=int(played.failures[row]))


def _tried(params: ParamSpace, heard: dict[int, Heard], differences: Floats) -> list[Tried]:
    entries = [(number, params.params(point)) for number, one in heard.items() for point in one.points]
    return [Tried(*entry, difference) for entry, difference in zip(entries, differences.tolist(), strict=True)]


def _influences(params: ParamSpace, landscape: Landscape, best: Floats) -> list[Influence]:
    """The param that matters most comes first."""
    slices = [landscape.slice(best, axis) for axis in range(len(best))]
    losses = [float(one.changes.max() - one.changes.mean()) for one in slices]
    influences = []
    for axis, (name, searched) in enumerate(params.search.items()):
        values = [params.value(name, number) for number in slices[axis].values.tolist()]
        influences.append(
            Influence(
                name,
                best=params.value(name, float(best[axis])),
                searched=asdict(searched) if isinstance(searched, Range) else searched,
                loss=losses[axis],
                importance=losses[axis] / (sum(losses) or 1),
                edge=_edge(params, axis, float(best[axis])),
                curve=list(zip(values, slices[axis].changes.tolist(), strict=True)),
            )
        )
    return sorted(influences, key=lambda influence: -influence.loss)


def _edge(params: ParamSpace, axis: int, value: float) -> Literal["low", "high"] | None:
    along = params.space.axes[axis]
    if not along.ordered or along.size < 3:
        return None
    low, share, high = along.share(np.array([along.low, value, along.high]))
    if share <= low + _EDGE:
        return "low"
    return "high" if share >= high - _EDGE else None
