"""A rollout under a judge: telling the solver's faults and costs from the judge's."""

import signal
import sys
from collections.abc import Callable, Mapping
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any

from pairsweep.workers.players.commands.launcher import ROUNDING, Launch, Launcher
from pairsweep.workers.players.commands.program import Ending, Program
from pairsweep.workers.players.commands.scores import Score
from pairsweep.workers.players.commands.tools import Scorekeeper, broken, check_exit, tool_limit
from pairsweep.workers.spec.faults import Failure, Status, late
from pairsweep.workers.spec.job import Lane
from pairsweep.workers.system.processes import kill_descendants


class _SolverEnded(Exception):
    """Ends the wait for a judge that goes on without its solver."""


class Judging:
    def __init__(self, judge: Program, solver: Program, lane: Lane, scorekeeper: Scorekeeper, scratch: Path) -> None:
        self._judge = judge
        self._solver = solver
        self._lane = lane
        self._scorekeeper = scorekeeper
        self._launcher = Launcher(solver, scratch)
        self._launches: list[Launch] = []
        self._seed = 0
        self._began = inf
        self.running = self._launcher.running
        # Gives the pids that the solver was started under.
        self.launchers = self._launcher.launches

    def prepare(self, values: Mapping[str, Any]) -> str:
        """Returns the word that stands for the solver."""
        self._seed = values["seed"]
        self._launcher.write(values)
        return str(self._launcher.path)

    def wait(self, on_tick: Callable[[], None]) -> Ending | None:
        """Wait for the judge. Returns None once the solver has ended and the judge has used half of the deadline."""
        self._began = monotonic()

        def watch() -> None:
            on_tick()
            is_slow = monotonic() - self._began > self._lane.deadline / 2
            if is_slow and sys.platform == "linux" and self._launcher.has_ended():
                raise _SolverEnded

        try:
            return self._judge.wait(watch)
        except _SolverEnded:
            return None

    def wait_for_judge(self, on_tick: Callable[[], None]) -> Ending:
        """Give the judge the time that a scorer has."""
        limit = tool_limit(self._lane)
        give_up = monotonic() + limit

        def watch() -> None:
            on_tick()
            if monotonic() - self._began > self._lane.deadline and not self._launcher.has_ended():
                raise late(self._lane.deadline)  # the judge has started the solver again
            if monotonic() > self._began + self._lane.deadline:
                self._check_solver(self._launcher.close(), judge_has_failed=False)
            if monotonic() > give_up:
                raise broken(self._judge, self._seed, f"was still running {limit:g} s after the solver had ended")

        return self._judge.wait(watch)

    def close(self, ending: Ending) -> float:
        """End what the judge left running. Returns the solver's CPU seconds."""
        self._launches = self._launcher.close()
        usage = ending.usage
        others = max(usage.ru_utime + usage.ru_stime - ending.own_cpu, 0) + kill_descendants()
        rounded = self._launcher.cpu_seconds()
        # What all of the judge's children used is exact, and is the solver's unless there were others.
        return others if rounded <= others <= rounded + ROUNDING else rounded

    def score(self, ending: Ending) -> Score | None:
        """The judge's score, or None if a scorer is to give it. Raises the solver's or the judge's fault."""
        judge = self._judge
        # Whatever score it gave is then not this solver's.
        if not self._launches:
            raise broken(judge, self._seed, f"{ending} without starting the solver", "It must run {command}.")
        self._check_solver(self._launches, judge_has_failed=bool(ending.code))
        score = self._scorekeeper.hear(judge, ending)
        if ending.code == -signal.SIGPIPE and all(launch.ended for launch in self._launches):
            raise Failure(Status.error, "the solver ended while the judge was still talking to it")
        if self._lane.problem.scorer and not ending.code:
            return None
        return self._scorekeeper.require(score, judge, ending, self._seed)

    def _check_solver(self, launches: list[Launch], *, judge_has_failed: bool) -> None:
        for launch in launches:
            if launch.has_failed(judge_has_failed):
                check_exit(self._solver, launch.code)
