"""A moment of a running sweep, as the live view draws it. It has no standard error, interval or verdict."""

import time
from collections import deque

import numpy as np

from pairsweep.orchestrator.driver.aggregator import Aggregator, FirstFailure
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.store.status import PolicyProgress, Progress

_RATE_SECONDS = 30
# A policy whose first so many rollouts all fail most likely has a mistake in it.
_ALL_FAILED = 3


class Tracker:
    """Turns the aggregator's counts for each lane into progress for each policy."""

    def __init__(self, plan: Plan, aggregator: Aggregator) -> None:
        self._plan = plan
        self._aggregator = aggregator
        names = [lane.policy.name for lane in plan.tasks.lanes]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        self._names = list(numbers)
        self._policy_of = np.array([numbers[name] for name in names])
        self._planned = np.bincount(self._policy_of) * len(plan.tasks.layout.seeds)
        self._history: deque[tuple[float, int]] = deque()
        self._warned: set[int] = set()

    def _total(self, by_lane: np.ndarray) -> np.ndarray:
        return np.bincount(self._policy_of, by_lane)

    def progress(self, slots_by_node: dict[str, int], retries: int) -> Progress:
        seen = self._aggregator
        counts = (seen.finished, seen.timeouts, seen.failures, seen.simulations, seen.simulating_ms)
        # Problems weigh equally, however many of their pairs have failed.
        paired = seen.pairs > 0
        means = np.where(paired, seen.mean_differences(), 0)
        totals = [self._total(by_lane).tolist() for by_lane in (*counts, means, paired)]
        policies = [
            PolicyProgress(
                name,
                int(finished),
                planned,
                int(timeouts),
                int(failures - timeouts),
                simulations / ms * 1e3 if ms else None,
                difference / lanes if lanes else None,
            )
            for name, planned, finished, timeouts, failures, simulations, ms, difference, lanes in zip(
                self._names, self._planned.tolist(), *totals, strict=True
            )
        ]
        finished = int(seen.finished.sum())
        planned = self._plan.planned
        rate = self._rate(finished) if slots_by_node else None
        left = (planned - finished) / rate if rate else None
        return Progress(
            finished, planned, policies, rate, left, slots_by_node, retries, is_match=self._plan.tasks.is_match
        )

    def newly_failing(self) -> list[tuple[str, FirstFailure]]:
        """The policies whose rollouts have all failed so far. Each is returned once."""
        seen = self._aggregator
        finished = self._total(seen.finished)
        failures = self._total(seen.failures)
        failing = set(np.flatnonzero((failures == finished) & (failures > 0)).tolist()) - self._warned
        found = {self._policy_of[lane]: failure for lane, failure in reversed(seen.first_failures.items())}
        # An exception is worth showing at once; a single timeout may be a hard seed.
        failing = {p for p in failing if found[p].status == "error" or failures[p] >= _ALL_FAILED}
        self._warned |= failing
        return [(self._names[policy], found[policy]) for policy in sorted(failing)]

    def _rate(self, finished: int) -> float | None:
        now = time.monotonic()
        history = self._history
        if not history or history[-1][1] != finished:
            history.append((now, finished))
        # Slow rollouts need a longer window than fast ones.
        while len(history) > 50 and now - history[0][0] > _RATE_SECONDS:
            history.popleft()
        then, before = history[0]
        return (finished - before) / (now - then) if finished > before else None
