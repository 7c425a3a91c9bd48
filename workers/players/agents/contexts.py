"""An agent's `ctx`. It holds copies and a model, and no reference to the world."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any

from pairsweep.workers.players.agents.values import isolated, listed
from pairsweep.workers.players.context import Context
from pairsweep.workers.rows.board import TRANSITIONS

_NOW = object()


class AgentContext(Context):
    # Each action so far, with the observation that followed it.
    history: list[tuple[Any, Any]]
    # The most steps that an episode can have, if that is known.
    horizon: int | None

    @property
    def steps_left(self) -> int | None:
        """Steps until the step limit, this one included. None without a limit."""
        return None if self.horizon is None else self.horizon - self._meter.decisions


class SimulatorContext(AgentContext):
    """The simulator as a model. All its draws come from `rng`."""

    legal: Sequence[Any] = ()
    step: Callable[[Any, Any], tuple[Any, float, bool]]

    def attach(self, model: Any) -> None:
        rng = self.rng
        row = self._meter.row
        model_step = model.step
        row[TRANSITIONS] = steps = 0.0

        # Closures, since they are a planner's inner loop.
        def chance(name: Any, *event: Any) -> Any:
            return rng

        def step(state: Any, action: Any) -> tuple[Any, float, bool]:
            nonlocal steps
            row[TRANSITIONS] = steps = steps + 1.0
            return model_step(state, action, chance)

        def add_steps(more: int) -> None:
            nonlocal steps
            row[TRANSITIONS] = steps = steps + more

        step.__qualname__ = "ctx.step"  # as a wrong call's message names it
        self._model = model
        self._chance = chance
        self.step = step
        self._add_steps = add_steps

    def count(self, simulations: int, transitions: int | None = None) -> None:
        super().count(simulations)
        self._add_steps(transitions or 0)

    def actions(self, state: Any = _NOW) -> Sequence[Any]:
        """The legal actions in `state`, or without one, those of the real episode now."""
        return listed(self.legal if state is _NOW else self._model.actions(state))

    def initial(self) -> Any:
        """A draw of the initial state, as a particle for a belief."""
        return isolated(self._model.initial(self._chance))

    def observe(self, state: Any, action: Any) -> Any:
        """A draw of what is seen on reaching `state` by `action`, which is None at the start."""
        observe = getattr(self._model, "observe", None)
        return observe(state, action, self._chance) if observe else state


class GymContext(AgentContext):
    def attach(self, action_space: Any, observation_space: Any) -> None:
        self._spaces = action_space, observation_space

    @cached_property
    def action_space(self) -> Any:
        """A copy, seeded for this rollout apart from the environment."""
        return self._seeded(0)

    @cached_property
    def observation_space(self) -> Any:
        return self._seeded(1)

    def _seeded(self, which: int) -> Any:
        space = deepcopy(self._spaces[which])
        space.seed(self._policy_seed + ((which + 1) << 66))
        return space

    def __getattr__(self, name: str) -> Any:
        if name in ("step", "actions", "initial", "observe"):
            raise AttributeError(f"ctx.{name} needs a model, which Gymnasium has not. Use [problem] simulator.")
        raise AttributeError(f"ctx has no {name}")
