"""What a policy is handed as `ctx`, and the meter behind it that keeps its budget."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf, isnan
from time import monotonic

import numpy as np

from pairsweep.workers.board import LATE_DECISIONS, SIMULATIONS, SLOWEST_DECISION, Row
from pairsweep.workers.faults import Failure, Status
from pairsweep.workers.job import Budget, Lane
from pairsweep.workers.processes import cpu_time

_ROLLOUT_SLACK = 0.005
_DECISION_SLACK = 0.020


class Meter:
    """One rollout's account of its budget. Policies stop by the wall clock, but are judged on CPU time."""

    def __init__(self, lane: Lane, row: Row) -> None:
        self.budget = budget = lane.budget or Budget("")
        self.row = row
        self.cpus = lane.policy.cpus
        self.decisions = 0
        self.deciding = False
        self.spent = 0.0
        self.simulations_left = inf if budget.simulations is None else budget.simulations
        self.ends_at = monotonic() + (lane.deadline if budget.seconds is None else budget.seconds)

    def begin_decision(self) -> None:
        self.deciding = True
        self._began, self._began_cpu = monotonic(), cpu_time()
        if self.budget.per_step and self.budget.seconds is not None:
            self.ends_at = self._began + self.budget.seconds
        elif self.budget.per_step and self.budget.simulations is not None:
            self.simulations_left = self.budget.simulations

    def end_decision(self) -> None:
        elapsed, cpu = monotonic() - self._began, (cpu_time() - self._began_cpu) / self.cpus
        self.deciding = False
        self.decisions += 1
        self.spent += cpu
        if not self.row[SLOWEST_DECISION] >= elapsed:
            self.row[SLOWEST_DECISION] = elapsed
        if self.budget.per_step and (seconds := self.budget.seconds) is not None:
            so_far = self.row[LATE_DECISIONS]
            self.row[LATE_DECISIONS] = (0 if isnan(so_far) else so_far) + (elapsed > seconds * 1.1)
            if cpu > 2 * seconds + _DECISION_SLACK:
                reason = f"one decision took {cpu * 1e3:.0f} ms of CPU on a budget of {self.budget.text}"
                raise Failure(Status.timeout, reason)

    def judge(self, spent: float, steps: float) -> None:
        """Raise if `spent` CPU seconds, for each CPU, clearly overspend the budget of `steps` steps."""
        if self.budget.seconds is not None:
            allowed = self.budget.seconds * (steps if self.budget.per_step else 1)
            if spent > allowed * (1 + self.budget.grace) + _ROLLOUT_SLACK:
                reason = f"overspent its budget of {self.budget.text}: {spent * 1e3:.0f} ms of CPU"
                raise Failure(Status.timeout, f"{reason} where {allowed * 1e3:.0f} ms were allowed")


class Context:
    """A policy's view of its rollout."""

    def __init__(self, lane: Lane, meter: Meter, policy_seed: int) -> None:
        self.budget = lane.budget
        self.discount = lane.problem.discount
        self.params = lane.problem.params
        self._meter = meter
        self._policy_seed = policy_seed
        self._rng: np.random.Generator | None = None

    @property
    def rng(self) -> np.random.Generator:
        """The policy's own randomness: fixed by the seed, and independent of the world's."""
        if self._rng is None:
            self._rng = np.random.default_rng(self._policy_seed)
        return self._rng

    @property
    def time_left(self) -> float:
        """Seconds left of the time budget, or until the deadline if there is none."""
        return max(0.0, self._meter.ends_at - monotonic())

    @contextmanager
    def decision(self) -> Iterator[None]:
        """Mark one decision of a rollout function, which renews a per-step budget."""
        self._meter.begin_decision()
        yield
        self._meter.end_decision()

    def simulations(self, limit: int | None = None) -> Iterator[int]:
        """Yield once for each simulation that the budget allows, at most `limit`, and count them."""
        meter = self._meter
        if self.budget is None and limit is None:
            raise ValueError('ctx.simulations() needs a limit, or a budget such as budgets = ["1000sims"]')
        if meter.budget.per_step and not meter.deciding:
            with self.decision():
                yield from self.simulations(limit)
            return
        row, done = meter.row, 0
        if isnan(row[SIMULATIONS]):
            row[SIMULATIONS] = 0
        timed, previous = meter.budget.seconds is not None, monotonic()
        while meter.simulations_left > 0 and done != limit:
            if timed:
                now = monotonic()
                # Stop if one more like the last would not fit.
                if done and now + (now - previous) > meter.ends_at:
                    return
                previous = now
            meter.simulations_left -= 1
            row[SIMULATIONS] += 1
            yield done
            done += 1
