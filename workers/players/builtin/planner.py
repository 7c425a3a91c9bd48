"""What the built-in planners share: knowing the state, or a belief about it, and pacing a budget."""

from collections.abc import Iterator
from itertools import count
from math import ceil
from typing import Any

from pairsweep.workers.players.agents.contexts import SimulatorContext
from pairsweep.workers.players.agents.values import key

# Tries for each particle wanted, before a belief settles for fewer.
_TRIES = 20
# Without a step limit, a rollout's budget is spent as if this many steps were always left.
_GUESSED_STEPS = 20


def positive(name: str, value: Any) -> int:
    if type(value) is not int or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
    return value


def step_seconds(ctx: SimulatorContext) -> float | None:
    """This step's part of a time budget."""
    if ctx.budget is None or ctx.budget.seconds is None:
        return None
    # A little of a rollout's budget is kept for answering at all on the last steps.
    return ctx.time_left / (1 if ctx.budget.per_step else (ctx.steps_left or _GUESSED_STEPS) + 0.5)


def paced(ctx: SimulatorContext, limit: int | None) -> Iterator[int]:
    """This step's simulations. A rollout's budget is spread evenly over the steps that are left."""
    if ctx.budget is None or ctx.budget.per_step:
        return ctx.simulations(limit)
    if (left := ctx.simulations_left) is not None:
        share = ceil(left / (ctx.steps_left or _GUESSED_STEPS))
        return ctx.simulations(min(share, limit or share))
    return ctx.simulations(limit, seconds=step_seconds(ctx))


class Belief:
    """The states that the world may be in: the one that is seen, or particles filtered by rejection."""

    def __init__(self, hidden: bool, particles: int) -> None:
        self._hidden = hidden
        self._size = positive("particles", particles)
        self._particles: list[Any] = []

    def update(self, observation: Any, ctx: SimulatorContext) -> list[Any]:
        if not self._hidden:
            return [observation]
        if ctx.history and not self._particles:
            return []
        self._particles = self._filter(observation, ctx)
        return self._particles

    def _filter(self, observation: Any, ctx: SimulatorContext) -> list[Any]:
        seconds = step_seconds(ctx)
        seen = key(observation)
        legal = key(list(ctx.actions()))
        stop_at = -1.0 if seconds is None else ctx.time_left - seconds / 3
        action = ctx.history[-1][0] if ctx.history else None
        old = self._particles
        first = int(ctx.rng.integers(len(self._particles) or 1))
        matching: list[Any] = []
        others: list[Any] = []
        for tries in count(1):
            state, _, done = ctx.step(old[(first + tries) % len(old)], action) if old else (ctx.initial(), 0, False)
            # The legal actions are seen too, and the next one must be legal for every particle.
            if not done and key(list(ctx.actions(state))) == legal:
                (matching if key(ctx.observe(state, action)) == seen else others).append(state)
            hurried = tries >= _TRIES and ctx.time_left <= stop_at
            if len(matching) == self._size or tries == self._size * _TRIES or hurried:
                break
        # If no particle explains the observation, it is ignored. If none survives at all, the belief is lost.
        return matching or others[: self._size]
