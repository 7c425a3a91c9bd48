"""Policies that are `rollout` functions: run(seed) or run(seed, ctx)."""

import operator
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from pairsweep.workers.players.agents.chance import Chance
from pairsweep.workers.players.base import Player, Workplace
from pairsweep.workers.players.cases import with_seed_and_case
from pairsweep.workers.players.context import Context
from pairsweep.workers.players.meter import meter_for
from pairsweep.workers.players.sb3.statistics import refuse_unnormalised
from pairsweep.workers.players.signatures import context_name
from pairsweep.workers.rows.board import CPU
from pairsweep.workers.spec.cases import case_for, short_seed
from pairsweep.workers.spec.job import Lane
from pairsweep.workers.system.stopwatch import Spent, Stopwatch

_ONE_STEP = ', as one step. Mark its steps with ctx.decision(), or return "steps" beside "score"'


class RolloutContext(Context):
    """A rollout function's `ctx`. The function is its own world, so it may draw the world's randomness."""

    def deal(self, seed: int) -> None:
        self._seed = seed
        self._chances: dict[int, Chance] = {}

    def chance(self, name: str, *event: Any) -> np.random.Generator:
        """A stream fixed by the seed, the name and the event, as a simulator gets it. A second call continues it."""
        return self.chance_at(-1)(name, *event)

    def chance_at(self, step: int) -> Chance:
        """The `chance` that a simulator gets at this step. The first is 0, and -1 is for `initial`."""
        step = operator.index(step)
        if step not in self._chances:
            self._chances[step] = Chance(self._seed, step)
        return self._chances[step]


class RolloutPlayer(Player):
    def __init__(self, lane: Lane, workplace: Workplace, function: Any, params: dict[str, Any]) -> None:
        super().__init__(lane)
        self._lane = lane
        self._board = workplace.board
        self._objective = workplace.job.objective
        self._context_name = context_name(function, params, lane.policy.target)
        self._function = function
        self._params = params
        # A rollout that changes a list in its params must not change it for the next one.
        self._mutable = any(isinstance(value, list | dict) for value in params.values())
        self.play = partial(function, **params) if params else function
        self.bare = not (self._context_name or lane.timed or self._mutable)

    def prepare(self, index: int, seed: int, policy_seed: int) -> None:
        params = deepcopy(self._params) if self._mutable else self._params
        self._stopwatch = Stopwatch() if self._lane.timed else None
        self._meter = meter_for(self._lane, self._board, index)
        if self._context_name:
            ctx = RolloutContext(self._lane, self._meter, policy_seed, self._objective)
            ctx.deal(seed)
            params = {**params, self._context_name: ctx}
        self.play = partial(self._function, **params)

    def finish(self, answer: Any) -> Any:
        meter = self._meter
        spent = self._stopwatch.read() if self._stopwatch else Spent(meter.row[CPU], 0.0)
        meter.row[CPU] = spent.cpu
        if meter.decisions:
            meter.judge_decisions()
            return answer
        steps = (answer.get("steps") if isinstance(answer, Mapping) else None) or self._lane.problem.max_steps
        hint = _ONE_STEP if meter.budget.per_step and not steps else ""
        meter.judge(spent.charge(meter.cpus), steps or 1, hint)
        return answer


class CasePlayer(RolloutPlayer):
    def __init__(self, lane: Lane, workplace: Workplace, function: Any, params: dict[str, Any]) -> None:
        function = with_seed_and_case(function, params, lane.policy.target)
        super().__init__(lane, workplace, function, params | {"case": None})
        self._cases = workplace.job.cases
        self.bare = False

    def prepare(self, index: int, seed: int, policy_seed: int) -> None:
        case = case_for(self._cases, seed)
        super().prepare(index, seed, policy_seed)
        play: Callable[..., Any] = self.play
        self.play = lambda seed: play(short_seed(seed), case=case)


def load(lane: Lane, workplace: Workplace, target: Any, params: dict[str, Any]) -> Player:
    if lane.policy.normalize:
        refuse_unnormalised(target)
    if lane.batch:
        from pairsweep.workers.players.batches.functions import VectorPlayer

        return VectorPlayer(lane, workplace, target, params)
    if workplace.job.cases:
        return CasePlayer(lane, workplace, target, params)
    return RolloutPlayer(lane, workplace, target, params)
