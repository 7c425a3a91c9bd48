"""The scores of a tuning run's round, as a table by candidate, seed and problem."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pairsweep.orchestrator.plan.rounds import watches_clock
from pairsweep.orchestrator.plan.space import ParamSpace
from pairsweep.orchestrator.scores.metrics import metric_of
from pairsweep.orchestrator.store.rounds import Begun
from pairsweep.stats.scores import Floats, Rules
from pairsweep.stats.search.merits import Heard, hear
from pairsweep.workers.rows.columns import to_numpy
from pairsweep.workers.spec.job import LUCK, Policy

_COLUMNS = ("policy", "seed", "status", "score", "started_at", "fail_reason", "lane", "position", "metrics")


@dataclass(frozen=True)
class RoundScores:
    begun: Begun
    # NaN for a rollout that failed, or has not been run.
    scores: Floats
    finished: int
    # From the start of its first rollout to the start of its latest.
    seconds: float
    # The row of the failure that comes first in the plan.
    first_failure: dict[str, Any] | None
    # How much of each score was luck. It is 0 where the problem does not measure it.
    luck: Floats

    @property
    def complete(self) -> bool:
        return self.finished == self.scores.size

    @property
    def failed(self) -> int:
        return self.finished - int(np.isfinite(self.scores).sum())

    @property
    def candidates(self) -> list[Policy]:
        return self.begun.run.plan.tasks.policies[-len(self.scores) :]

    def heard(self, params: ParamSpace) -> Heard:
        """The complete round, as the search takes it."""
        plan = self.begun.run.plan
        sweep = plan.sweep
        rules = Rules(sweep.objective, failure_score=sweep.failure_score, scale=sweep.scale)
        references = np.array([problem.reference or (0, 1) for problem in plan.tasks.problems])
        normalises = len(references) > 1 and sweep.scale == "absolute"
        spans = np.ptp(references, axis=1) if normalises else 1.0
        groups = self.begun.round.heats if watches_clock(plan) else None
        return hear(params.rows(self.begun.round.points), self.scores, rules, groups, spans, self.luck)


def read_round(begun: Begun) -> RoundScores:
    tasks = begun.run.plan.tasks
    count = len(begun.round.points)
    candidate_of = np.array([key.policy for key in tasks.lane_keys]) - (len(tasks.policies) - count)
    problem_of = np.array([key.problem for key in tasks.lane_keys])
    scores = np.full((count, len(begun.round.seeds), len(tasks.problems)), np.nan)
    luck = np.zeros_like(scores)
    starts = [np.empty(0)]
    failures = []
    for rows in begun.run.folder.read_rows(_COLUMNS):
        lane = to_numpy(rows["lane"])
        position = to_numpy(rows["position"])
        score = to_numpy(rows["score"])
        scores[candidate_of[lane], position, problem_of[lane]] = score
        if any(problem.luck for problem in tasks.problems):
            luck[candidate_of[lane], position, problem_of[lane]] = metric_of(rows, LUCK)
        starts.append(to_numpy(rows["started_at"]))
        if len(failed := np.flatnonzero(np.isnan(score))):
            first = failed[np.lexsort((position[failed], lane[failed]))[0]]
            failures += rows.slice(first, 1).to_pylist()
    started = np.concatenate(starts)
    known = started[~np.isnan(started)]
    return RoundScores(
        begun,
        scores,
        finished=len(started),
        seconds=float(np.ptp(known)) if len(known) else 0.0,
        first_failure=min(failures, key=lambda row: (row["lane"], row["position"]), default=None),
        luck=luck,
    )
