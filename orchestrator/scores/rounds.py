"""The scores of a tuning run's round, as a table by candidate, seed and problem."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pairsweep.orchestrator.plan.model import Tasks
from pairsweep.orchestrator.plan.pairings import BLOCK_LANES
from pairsweep.orchestrator.plan.rounds import watches_clock
from pairsweep.orchestrator.plan.space import ParamSpace
from pairsweep.orchestrator.scores.metrics import metric_of
from pairsweep.orchestrator.store.rounds import Begun
from pairsweep.stats.games import game_results
from pairsweep.stats.scores import Floats, Rules
from pairsweep.stats.search.merits import Heard, hear
from pairsweep.workers.rows.columns import to_numpy
from pairsweep.workers.spec.job import LUCK, Policy
from pairsweep.workers.spec.layout import Integers
from pairsweep.workers.spec.matches import rival

_COLUMNS = ("policy", "seed", "status", "score", "started_at", "fail_reason", "lane", "position", "metrics")


@dataclass(frozen=True)
class RoundScores:
    begun: Begun
    # NaN for a rollout that failed, or has not been run. In a match, the score of a pair of games with the baseline.
    scores: Floats
    finished: int
    # From the start of its first rollout to the start of its latest.
    seconds: float
    # The row of the failure that comes first in the plan.
    first_failure: dict[str, Any] | None
    # How much of each score was luck. It is 0 where the problem does not measure it.
    luck: Floats
    # Each candidate's rollouts that failed. In a match they are forfeits, which lose a game and leave a score.
    failures: Integers

    @property
    def complete(self) -> bool:
        return self.finished == self.begun.run.plan.planned

    @property
    def failed(self) -> int:
        return int(self.failures.sum())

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
    candidate_of = np.array([key.policy for key in tasks.lane_keys]) - (len(tasks.policies) - len(begun.round.points))
    scores = np.full((len(candidate_of), len(begun.round.seeds)), np.nan)
    luck = np.zeros_like(scores)
    seen = np.zeros(scores.shape, bool)
    starts = [np.empty(0)]
    failures = []
    for rows in begun.run.folder.read_rows(_COLUMNS):
        lane = to_numpy(rows["lane"])
        position = to_numpy(rows["position"])
        score = to_numpy(rows["score"])
        scores[lane, position] = score
        seen[lane, position] = True
        if any(problem.luck for problem in tasks.problems):
            luck[lane, position] = metric_of(rows, LUCK)
        starts.append(to_numpy(rows["started_at"]))
        if len(failed := np.flatnonzero(np.isnan(score) & (candidate_of[lane] >= 0))):
            first = failed[np.lexsort((position[failed], lane[failed]))[0]]
            failures += rows.slice(first, 1).to_pylist()
    started = np.concatenate(starts)
    known = started[~np.isnan(started)]
    own = candidate_of >= 0
    results = np.where(seen, _pair_scores(scores), np.nan) if tasks.is_match else scores
    return RoundScores(
        begun,
        _by_candidate(results, candidate_of, tasks),
        finished=len(started),
        seconds=float(np.ptp(known)) if len(known) else 0.0,
        first_failure=min(failures, key=lambda row: (row["lane"], row["position"]), default=None),
        luck=_by_candidate(luck, candidate_of, tasks),
        failures=np.bincount(candidate_of[own], (seen & np.isnan(scores))[own].sum(axis=1)).astype(np.int64),
    )


def _pair_scores(scores: Floats) -> Floats:
    """For each lane of a match, its bot's mean result over the two games of its block."""
    results = game_results(scores, scores[list(map(rival, range(len(scores))))])
    blocks = results.reshape(-1, BLOCK_LANES, scores.shape[1])
    # A bot's two lanes are as far from the two ends of their block.
    return ((blocks + blocks[:, ::-1]) / 2).reshape(scores.shape)


def _by_candidate(by_lane: Floats, candidate_of: Integers, tasks: Tasks) -> Floats:
    """A table by lane and seed as one by candidate, seed and problem. The baseline's lanes are left out."""
    own = candidate_of >= 0
    problem_of = np.array([key.problem for key in tasks.lane_keys])
    table = np.empty((candidate_of.max() + 1, by_lane.shape[1], len(tasks.problems)))
    table[candidate_of[own], :, problem_of[own]] = by_lane[own]
    return table
