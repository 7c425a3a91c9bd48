"""Policies that are `rollout` functions: run(seed) or run(seed, ctx)."""

import inspect
from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from typing import Any

from pairsweep.workers.board import CPU
from pairsweep.workers.context import Context
from pairsweep.workers.faults import SetupFault
from pairsweep.workers.job import Lane
from pairsweep.workers.meter import Meter
from pairsweep.workers.player import Player, Workplace

_ONE_STEP = ', as one step. Mark its steps with ctx.decision(), or return "steps" beside "score"'


def _takes_context(function: Any, params: dict[str, Any], target: str) -> bool:
    if not callable(function):
        raise SetupFault(f'{target} is not a function. A rollout is given as "file.py:function".')
    try:
        signature = inspect.signature(function)
    except ValueError:  # compiled functions may have none
        return False
    others = [p for p in list(signature.parameters.values())[1:] if p.name not in params]
    unfilled = [p for p in others if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
    takes_context = any(p.name == "ctx" for p in others)
    try:
        signature.bind(0, **params, **({"ctx": None} if takes_context else {}))
    except TypeError as error:
        hint = " The context must be named ctx." if unfilled and not takes_context else ""
        raise SetupFault(f"cannot call {target}{signature} with a seed and its params: {error}.{hint}") from None
    return takes_context


class RolloutPlayer(Player):
    def __init__(self, lane: Lane, workplace: Workplace, function: Any, params: dict[str, Any]) -> None:
        super().__init__(lane)
        self._lane, self._board = lane, workplace.board
        self._objective = workplace.job.objective
        self._takes_context = _takes_context(function, params, lane.policy.target)
        self._function, self._params = function, params
        # A rollout that changes a list in its params must not change it for the next one.
        self._mutable = any(isinstance(value, list | dict) for value in params.values())
        self.play = partial(function, **params) if params else function
        self.bare = not (self._takes_context or lane.timed or self._mutable)

    def prepare(self, index: int, seed: int, policy_seed: int) -> None:
        self._meter = Meter(self._lane, self._board.row(index))
        params = deepcopy(self._params) if self._mutable else self._params
        if self._takes_context:
            params = {**params, "ctx": Context(self._lane, self._meter, policy_seed, self._objective)}
        self.play = partial(self._function, **params)

    def finish(self, answer: Any) -> Any:
        meter = self._meter
        if meter.decisions:
            meter.judge_decisions()
            return answer
        steps = (answer.get("steps") if isinstance(answer, Mapping) else None) or self._lane.problem.max_steps
        hint = _ONE_STEP if meter.budget.per_step and not steps else ""
        meter.judge(meter.row[CPU] / meter.cpus, steps or 1, hint)
        return answer
