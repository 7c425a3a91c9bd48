"""One rollout's account of its budget. Policies stop by the wall clock, but are charged by a `Stopwatch`.

Under a per-step budget, what a decision overspends is a debt that later decisions repay: after 13 ms on a
budget of 10, the next one is told that it has 7. A rollout is convicted if the debt left at its end passes
the grace. Time by which a simulation that began in time ran over is excused, since nobody can foresee it.
"""

from array import array
from collections.abc import Iterator
from dataclasses import replace
from math import ceil, inf, isnan, nan
from sys import maxsize
from time import monotonic

from pairsweep.workers.rows.board import (
    DECIDING_SINCE,
    ELAPSED,
    LATE_DECISIONS,
    SIMULATIONS,
    SLOWEST_DECISION,
    STARTED,
    TRANSITIONS,
    WIDTH,
    Board,
    Row,
    is_warm_up,
)
from pairsweep.workers.spec.faults import Failure, Status
from pairsweep.workers.spec.job import Budget, Lane
from pairsweep.workers.system.stopwatch import Stopwatch

_ROLLOUT_SLACK = 0.005
_DECISION_SLACK = 0.020
# Being asked for an action costs something, even when the budget is spent and the policy does nothing.
_ASKING = 25e-6
# The most of a step's budget that goes to repay earlier steps.
_REPAYMENT = 0.9
_WARM_UP_SECONDS = 0.005
_WARM_UP_STEPS = 20
_NO_BUDGET = Budget("")
_NAN = float("nan")


def book_killed_decision(row: Row, lane: Lane) -> None:
    """Count the decision that a rollout was killed in, once its row has its elapsed time."""
    if not isnan(since := row[DECIDING_SINCE]):
        _book(row, lane.budget or _NO_BUDGET, row[STARTED] + row[ELAPSED] - since)


def _book(row: Row, budget: Budget, elapsed: float) -> None:
    row[DECIDING_SINCE] = _NAN
    if not row[SLOWEST_DECISION] >= elapsed:
        row[SLOWEST_DECISION] = elapsed
    if budget.per_step and budget.seconds is not None:
        row[LATE_DECISIONS] = _count(row, LATE_DECISIONS) + (elapsed > budget.seconds * (1 + budget.grace))


def _count(row: Row, cell: int) -> float:
    return 0.0 if isnan(row[cell]) else row[cell]


class Meter:
    def __init__(self, lane: Lane, row: Row) -> None:
        self.budget = budget = lane.budget or _NO_BUDGET
        self.row = row
        self.decisions = 0
        self.deciding = False
        self.budgeted_transitions = 0.0
        # Whether the latest loop found a rollout's budget already spent.
        self.starved = False
        # Kept until the end, in case the policy catches it.
        self.conviction: Failure | None = None
        self.ends_at = monotonic() + (lane.deadline if budget.seconds is None else budget.seconds)
        self._last_simulation = inf if budget.simulations is None else float(budget.simulations)
        self.cpus = lane.policy.cpus
        self._always_one = budget.per_step
        self._wall = self._charged = 0.0
        # How far simulations that were begun in time ran over: nobody can foresee a long one.
        self._overrun = 0.0
        # Under a per-step budget: time not yet repaid, and the same without the overruns.
        self._debt = self._own_debt = 0.0

    @property
    def simulations_left(self) -> int | None:
        if self.budget.simulations is None:
            return None
        if self.budget.per_step and not self.deciding:
            return self.budget.simulations
        return max(0, int(self._last_simulation - _count(self.row, SIMULATIONS)))

    def begin_decision(self) -> None:
        budget = self.budget
        self.deciding = True
        if (seconds := budget.seconds) is not None:
            self._stopwatch = Stopwatch()
            used = min(self._debt, seconds * _REPAYMENT) if budget.per_step else max(self._wall, self._charged)
            self.ends_at = monotonic() + seconds - used
        elif budget.per_step and budget.simulations is not None:
            self._last_simulation = _count(self.row, SIMULATIONS) + budget.simulations
        self.row[DECIDING_SINCE] = monotonic()

    def end_decision(self) -> None:
        budget = self.budget
        row = self.row
        elapsed = monotonic() - row[DECIDING_SINCE]
        spent = None if budget.seconds is None else self._stopwatch.read()
        self.deciding = False
        self.decisions += 1
        _book(row, budget, elapsed)
        if spent is None or (seconds := budget.seconds) is None:
            return
        charge = max(0.0, spent.charge(self.cpus) - _ASKING)
        self._wall += elapsed
        self._charged += charge
        if budget.per_step:
            self._debt = max(0.0, self._debt + charge - seconds)
            self._own_debt = max(0.0, self._own_debt + charge - self._overrun - seconds)
            self._overrun = 0.0
            if charge > 2 * seconds + _DECISION_SLACK:
                self._convict(f"one decision took {charge * 1e3:.0f} ms on a budget of {budget.text}")

    def simulations(self, limit: float, seconds: float) -> Iterator[int]:
        row = self.row
        own_decision = self.budget.per_step and not self.deciding
        if own_decision:
            self.begin_decision()
        row[SIMULATIONS] = before = _count(row, SIMULATIONS)
        transitions = row[TRANSITIONS]
        try:
            # A planner's inner loop: a range and floats alone keep to the interpreter's fast paths.
            numbers = range(maxsize if limit == inf else ceil(limit))
            last = self._last_simulation
            if self.budget.seconds is None and seconds == inf:
                for number in numbers:
                    if (count := row[SIMULATIONS]) >= last:
                        return
                    row[SIMULATIONS] = count + 1.0
                    yield number
                return
            began = latest = now = monotonic()
            ends_at = min(self.ends_at, began + seconds)
            done = 0.0
            # A step always gets one, so that a busy machine cannot leave a planner without an answer.
            for number in numbers if self._always_one or now < self.ends_at else ():
                if (count := row[SIMULATIONS]) >= last:
                    break
                row[SIMULATIONS] = count + 1.0
                yield number
                done += 1.0
                latest = now
                now = monotonic()
                if now - began > (ends_at - now) * done:  # one more of average length would not fit
                    break
            self._overrun += max(0.0, now - max(self.ends_at, latest))
        finally:
            self.starved = row[SIMULATIONS] == before and limit > 0 and not self.budget.per_step
            self.budgeted_transitions += row[TRANSITIONS] - transitions
            if own_decision:
                self.end_decision()

    def count(self, simulations: int, transitions: int | None) -> None:
        left = self.simulations_left
        self.row[SIMULATIONS] = _count(self.row, SIMULATIONS) + simulations
        if transitions is not None:
            self.row[TRANSITIONS] = _count(self.row, TRANSITIONS) + transitions
        if left is not None and simulations > left:
            self._convict(f"overspent its budget of {self.budget.text}: {simulations:,} with {left:,} left")

    def judge_decisions(self) -> None:
        """Raise if the decisions clearly overspent the budget."""
        if (seconds := self.budget.seconds) is not None and self.budget.per_step:
            debt = self._own_debt if self._simulations_fit(self._charged) else self._debt
            self._judge(debt, seconds * self.decisions)
        elif seconds is not None:
            self._judge(self._charged - self._excused(self._charged) - seconds, seconds)
        if self.conviction:
            raise self.conviction

    def judge(self, charge: float, steps: float, hint: str = "") -> None:
        """Raise if `charge` seconds, over a whole rollout of `steps` steps, clearly overspent the budget."""
        if (seconds := self.budget.seconds) is not None:
            allowed = seconds * (steps if self.budget.per_step else 1)
            self._judge(charge - self._excused(charge) - allowed, allowed, hint)
        if self.conviction:
            raise self.conviction

    def _simulations_fit(self, charge: float) -> bool:
        """Whether the average simulation fitted the budget. If not, running over it was foreseeable."""
        return charge <= (self.budget.seconds or 0) * _count(self.row, SIMULATIONS)

    def _excused(self, charge: float) -> float:
        if not self._simulations_fit(charge):
            return 0.0
        return min(self._overrun, (self.budget.seconds or 0) + _DECISION_SLACK)

    def _judge(self, excess: float, allowed: float, hint: str = "") -> None:
        if excess > allowed * self.budget.grace + _ROLLOUT_SLACK:
            over = f"{excess * 1e3:.0f} ms beyond the {allowed * 1e3:.0f} ms allowed"
            self._convict(f"overspent its budget of {self.budget.text}: {over}{hint}")

    def _convict(self, reason: str) -> None:
        self.conviction = self.conviction or Failure(Status.timeout, reason)


class WarmUpMeter(Meter):
    """The meter of a warm-up. It offers little time, lets every loop run once, and convicts nobody."""

    def __init__(self, lane: Lane, row: Row) -> None:
        budget = lane.budget
        if budget and budget.seconds:
            budget = replace(budget, seconds=min(budget.seconds, _WARM_UP_SECONDS))
        super().__init__(replace(lane, budget=budget), row)
        self._always_one = True
        self._stops_early = lane.policy.traits.plays_in_world

    def end_decision(self) -> None:
        super().end_decision()
        if self._stops_early and self.decisions >= _WARM_UP_STEPS:
            self.conviction = Failure(Status.timeout, "the warm-up is over")

    def _convict(self, reason: str) -> None:
        pass


def meter_for(lane: Lane, board: Board, index: int) -> Meter:
    return (WarmUpMeter if is_warm_up(index) else Meter)(lane, board.row(index))


def unmetered(lane: Lane) -> Meter:
    """A meter for an episode that is no rollout of the plan."""
    return Meter(replace(lane, budget=None), memoryview(array("d", [nan] * WIDTH)))
