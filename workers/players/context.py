"""What a policy is handed as `ctx`."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property
from math import inf
from time import monotonic
from typing import Any

import numpy as np

from pairsweep.workers.players.meter import Meter
from pairsweep.workers.spec.job import Lane


class Context:
    """A policy's view of its rollout."""

    def __init__(self, lane: Lane, meter: Meter, policy_seed: int, objective: str) -> None:
        self.budget = lane.budget
        self.discount = lane.problem.discount
        self.objective = objective
        self._params = lane.problem.params
        self._meter = meter
        self._policy_seed = policy_seed

    @cached_property
    def params(self) -> dict[str, Any]:
        """This rollout's copy of the problem's params."""
        return deepcopy(self._params)

    @cached_property
    def rng(self) -> np.random.Generator:
        """The policy's own randomness: fixed by the seed, and independent of the world's."""
        return np.random.default_rng(self._policy_seed)

    @property
    def time_left(self) -> float:
        """Seconds left of the time budget, or until the deadline if there is none."""
        meter = self._meter
        if meter.budget.per_step and meter.budget.seconds is not None and not meter.deciding:
            return meter.budget.seconds
        return max(0.0, meter.ends_at - monotonic())

    @property
    def simulations_left(self) -> int | None:
        """What is left of the simulation budget, or None if there is none."""
        return self._meter.simulations_left

    def simulations(self, limit: int | None = None, *, seconds: float | None = None) -> Iterator[int]:
        """Yield once for each simulation that the budget allows, and count them.

        `limit` and `seconds` end the loop sooner, to share a whole rollout's budget between its steps.
        """
        if self.budget is None and limit is None and seconds is None:
            raise ValueError('ctx.simulations() needs a limit, or a budget such as budgets = ["1000sims"]')
        return self._meter.simulations(inf if limit is None else limit, inf if seconds is None else seconds)

    def count(self, simulations: int, transitions: int | None = None) -> None:
        """Record the work of a planner that runs its own loop. More than the budget has left is a timeout."""
        self._meter.count(simulations, transitions)

    @contextmanager
    def decision(self) -> Iterator[None]:
        """Mark one decision of a rollout function. It renews a per-step budget, and only decisions are charged."""
        meter = self._meter
        if meter.deciding:
            yield
            return
        meter.begin_decision()
        try:
            yield
        finally:
            meter.end_decision()
        if meter.conviction:
            raise meter.conviction
