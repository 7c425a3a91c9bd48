"""What a search makes of a state beyond its tree: a playout, the user's guess at its value, or one after the other."""

from collections.abc import Callable
from math import isfinite
from random import Random
from typing import Any

from pairsweep.workers.players.agents.contexts import SimulatorContext
from pairsweep.workers.players.agents.forms import parameters_of
from pairsweep.workers.players.agents.values import position, shown

Guide = Callable[[Any, SimulatorContext], Any]


def _guide(name: str, function: Any) -> Guide | None:
    """The user's function of a state, which may also ask for `ctx`."""
    if function is None:
        return None
    if not callable(function) or isinstance(function, type):
        raise ValueError(f'{name} must name a function of the state, like "agents.py:{name}", not {shown(function)}')
    if "ctx" not in parameters_of(function):
        return lambda state, ctx: function(state)

    def in_state(state: Any, ctx: SimulatorContext) -> Any:
        # An agent that calls `ctx.actions()` must get those of the simulated state.
        real = ctx.legal
        ctx.legal = ctx.actions(state)
        try:
            return function(state, ctx=ctx)
        finally:
            ctx.legal = real

    return in_state


class Leaves:
    def __init__(self, playout: Any, value: Any) -> None:
        self._playout = _guide("playout", playout)
        self._value = _guide("value", value)

    def worth(self, state: Any, depth: int, last: bool, ctx: SimulatorContext, random: Random) -> float:
        """The return to come from `state`, looking `depth` steps on. `last` is whether the episode ends there."""
        if self._value and not self._playout:
            return 0.0 if last and not depth else self._guess(state, ctx)
        total = 0.0
        weight = 1.0
        uniform = random.random
        guided = self._playout is not None
        for _ in range(depth):
            actions = ctx.actions(state)
            choice = self._choice(state, actions, ctx) if guided else int(uniform() * len(actions))
            state, reward, done = ctx.step(state, actions[choice])
            total += weight * reward
            weight *= ctx.discount
            if done:
                return total
        return total + weight * self._guess(state, ctx) if self._value and not last else total

    def _choice(self, state: Any, actions: Any, ctx: SimulatorContext) -> int:
        assert self._playout
        action = self._playout(state, ctx)
        choice = position(action, actions)
        if choice is None:
            raise ValueError(f"playout chose {shown(action)} in {shown(state)}: expected one of {shown(actions)}")
        return choice

    def _guess(self, state: Any, ctx: SimulatorContext) -> float:
        assert self._value
        value = self._value(state, ctx)
        if not hasattr(value, "__float__") or not isfinite(value):
            raise ValueError(f"value gave {shown(value)} for {shown(state)}, not a finite number")
        return float(value)
