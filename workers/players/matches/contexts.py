"""A bot's `ctx`."""

from collections.abc import Sequence
from typing import Any

from pairsweep.workers.players.agents.contexts import AgentContext, GymContext, SimulatorContext
from pairsweep.workers.players.agents.values import listed
from pairsweep.workers.rows.board import TRANSITIONS

_NOW = object()


class SeatContext(AgentContext):
    seat: int
    legal: Any = ()
    # The moves that both seats have made.
    moves = 0

    @property
    def steps_left(self) -> int | None:
        """The moves of both seats until `max_steps`, this one included. None without a limit."""
        return None if self.horizon is None else self.horizon - self.moves


class GameContext(SeatContext, SimulatorContext):
    """The game as a model. All its draws come from `rng`."""

    # Set whenever the model draws, so that a search can tell a step that has one outcome.
    drew = False

    def attach(self, model: Any) -> None:
        self._model = model
        self.turn = model.turn
        row = self._meter.row
        row[TRANSITIONS] = 0.0
        model_step = model.step

        def chance(name: Any, *event: Any) -> Any:
            self.drew = True
            return self.rng

        def step(state: Any, action: Any) -> Any:
            row[TRANSITIONS] += 1.0
            return model_step(state, action, chance)

        step.__qualname__ = "ctx.step"  # as a wrong call's message names it
        self._chance = chance
        self.step = step

    def count(self, simulations: int, transitions: int | None = None) -> None:
        self._meter.count(simulations, transitions)

    def actions(self, state: Any = _NOW, seat: int | None = None) -> Sequence[Any]:
        """The legal actions in `state` of the seat to move, or without a state, this bot's now."""
        return listed(self.legal if state is _NOW else self._model.actions(state, seat))

    def observe(self, state: Any, seat: Any) -> Any:
        """What `seat` sees of `state`."""
        return self._model.observe(state, seat)


class EnvironmentContext(SeatContext, GymContext):
    def actions(self) -> Sequence[Any]:
        if self.legal is None:
            raise TypeError("this action space cannot be listed. Use ctx.action_space.")
        return listed(self.legal)

    def __getattr__(self, name: str) -> Any:
        if name in ("step", "turn", "initial", "observe"):
            raise AttributeError(f"ctx.{name} needs a model, which PettingZoo has not. Use [problem] game.")
        raise AttributeError(f"ctx has no {name}")
