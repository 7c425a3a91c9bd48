"""Watching one turn of one runner, killing it when it must be, and knowing whose fault that was."""

import os
import signal
from contextlib import suppress
from dataclasses import dataclass
from math import inf, isnan
from time import monotonic

import numpy as np

from pairsweep.workers.host.messages import INTERRUPT, Died, Fault, Play, Played, Reply
from pairsweep.workers.players.meter import book_killed_decision
from pairsweep.workers.rows.board import (
    COHORT_ROW,
    CPU,
    CURRENT,
    ELAPSED,
    IDLE,
    KILL_AT,
    PEAK_MEMORY,
    STARTED,
    STATUS,
    STEPS,
    WARM_UP_ROW,
    WORLD_SINCE,
    Board,
)
from pairsweep.workers.slot.crew import SHUTDOWN_SIGNALS, Crew
from pairsweep.workers.slot.link import RunnerLink
from pairsweep.workers.slot.memory import Memory
from pairsweep.workers.slot.stalls import Stalls
from pairsweep.workers.spec.faults import LOAD_LIMIT, Failure, Lost, SetupFault, Status, late, oversized
from pairsweep.workers.spec.job import Job, Lane
from pairsweep.workers.system.processes import ending

# Waking costs the runners CPU, so the slot looks only as often as the deadline or a memory limit calls for.
_SHORTEST_TICK = 0.05
_LONGEST_TICK = 0.5
_MEMORY_TICK = 0.02
_OVERDUE_TICK = 0.002
# How long an interrupted runner has to show where it is, before it is killed.
_INTERRUPT_SECONDS = 1.0
# A world is watched at least this long before it is said to hang, since the machine may only have been busy.
_WORLD_SECONDS = 0.5
# The policy's own timers go off wherever the process happens to be.
_TIMER_SIGNALS = (signal.SIGALRM, signal.SIGVTALRM, signal.SIGPROF)


@dataclass(frozen=True)
class Culprit:
    """What the runner was doing when the slot decided to kill it."""

    index: int
    at: float
    memory: int = 0
    # One call of the world has taken longer than a whole rollout may.
    world: bool = False


class Supervisor:
    def __init__(self, job: Job, board: Board, crew: Crew, memory: Memory, tracing: bool) -> None:
        self._job = job
        self._board = board
        self._crew = crew
        self._memory = memory
        self._tracing = tracing
        # The core that the latest turn ended on. The next begins there, so that no lane keeps a quieter one.
        self._core: int | None = None

    def begin_batch(self, deadline: float, timed: bool, stalls: Stalls) -> None:
        """Choose how closely to supervise a batch, whose shortest deadline this is."""
        self._stalls = stalls
        self._shortest = deadline
        self._tick = min(max(_SHORTEST_TICK, deadline / 20), _LONGEST_TICK)
        if self._job.memory_limit:
            self._tick = _MEMORY_TICK
        elif timed:  # a stall must not pass for a policy's sleep
            self._tick = _SHORTEST_TICK

    def turn(self, runner: int, start: int, stop: int, pause_at: float, killed: int | None = None) -> int:
        """Have one runner play its rows. Returns the row to go on from."""
        link = self._crew.living(runner)
        if link is None:
            link = self._crew.hire(runner)
            self._stalls.look_away()
        self._board.header[CURRENT] = IDLE
        self._board.header[KILL_AT] = monotonic() + LOAD_LIMIT
        link.send(Play(start, stop, pause_at, killed, runner in self._crew.clock_watchers), self._core)
        reply = self.wait(link)
        if self._tracing and isinstance(reply, Culprit) and not (reply.memory or reply.world):
            reply = self._interrupt(link)
        if not isinstance(reply, Played):
            assert isinstance(reply, Culprit | Died)
            return self._after_death(runner, link, start, reply)
        self._core = reply.core
        link.rest(reply)
        if reply.bloated:
            self.retire(runner)
        return reply.next_row

    def retire(self, runner: int) -> None:
        self._crew.retire(runner)
        self._stalls.look_away()

    def wait(self, link: RunnerLink) -> Reply | Culprit:
        """Wait for the runner's next message, or until a rollout must be killed. Raises its `SetupFault`."""
        header = self._board.header
        ticks = 0
        while True:
            reply = self._listen(link, min(header[KILL_AT] - monotonic(), self._tick, self._shortest))
            if reply is not None:
                return reply
            index = int(header[CURRENT])
            if monotonic() > header[KILL_AT]:
                return self._overdue(link, index)
            ticks += 1
            memory = self._memory.held(link.pid, index, thorough=ticks % 10 == 0)
            if memory > self._memory.limit:
                return Culprit(index, monotonic(), memory)

    def _listen(self, link: RunnerLink, seconds: float) -> Reply | None:
        reply = link.receive(seconds)
        self._stalls.check(self._tick)
        if isinstance(reply, Fault):
            raise SetupFault(reply.text)
        return reply

    def _overdue(self, link: RunnerLink, index: int) -> Reply | Culprit:
        """Find out who is late. A call of the world is heard out, and is to blame if it outlasts the deadline alone."""
        noticed_at = now = monotonic()
        since = self._in_world_since(index)
        if since == inf:
            return Culprit(index, now)
        deadline = self._lane(index).deadline
        reply = None
        while reply is None and self._in_world_since(index) == since:
            now = monotonic()
            if now - since > deadline and now - noticed_at > _WORLD_SECONDS:
                return Culprit(index, now, world=True)
            reply = self._listen(link, _OVERDUE_TICK)
        if now - since > deadline:
            world = self._lane(index).problem.declaration[0]
            raise Lost(f"one call of {world} took longer than the deadline of {deadline:g} s")
        return reply or Culprit(index, monotonic())

    def _in_world_since(self, index: int) -> float:
        """When the world's code was entered, or infinity if it is not running."""
        if index < 0 or index == WARM_UP_ROW:
            return inf
        row = self._board.row(index)
        since = row[WORLD_SINCE]
        return since if isnan(row[STATUS]) and not isnan(since) else inf

    def _lane(self, index: int) -> Lane:
        lane: Lane = self._job.lanes[self._board.tasks[0, index]]
        return lane

    def _interrupt(self, link: RunnerLink) -> Reply | Culprit:
        """Give a late replay a moment to show where it is, before it is killed as any rollout would be."""
        self._board.header[KILL_AT] = monotonic() + _INTERRUPT_SECONDS
        with suppress(ProcessLookupError):
            os.kill(link.pid, INTERRUPT)
        return self.wait(link)

    def _after_death(self, runner: int, link: RunnerLink, start: int, reply: Culprit | Died) -> int:
        """End a runner if it still lives, and lay the blame. Returns the row to go on from."""
        if isinstance(reply, Culprit) and reply.world:
            with suppress(ProcessLookupError):
                os.kill(link.pid, signal.SIGABRT)  # so that its crash log shows the place
            link.receive(_INTERRUPT_SECONDS)
            deadline = self._lane(reply.index).deadline
            raise self._world_fault(reply.index, f"hung, past the deadline of {deadline:g} s,")
        heard_at = monotonic()
        culprit = reply if isinstance(reply, Culprit) else None
        death = reply if isinstance(reply, Died) else link.kill()
        if not culprit:
            self._excuse(link, death)
        self._crew.bury(runner, death)
        self._stalls.look_away()
        index = int(self._board.header[CURRENT])
        if index == COHORT_ROW:
            self._note_fatal_group(death, culprit, heard_at)
            return start
        if culprit and culprit.index != index:
            return self._moved_on(index, max(culprit.index + 1, start))
        if index < 0:
            return self._between_rollouts(link, index, start, None if culprit else death)
        if isnan(self._board.row(index)[STATUS]):
            self._write_failure(index, death, culprit, culprit.at if culprit else heard_at)
            if self._lane(index).policy.traits.runs_in_child or self._lane(index).problem.luck:
                self.turn(runner, 0, 0, inf, killed=index)
        return index + 1

    def _note_fatal_group(self, death: Died, culprit: Culprit | None, heard_at: float) -> None:
        """Tell the next runner that the rollouts being played together ended this one, unless it had moved on."""
        board = self._board
        if culprit and (culprit.index != COHORT_ROW or not (culprit.memory or board.header[KILL_AT] <= culprit.at)):
            return
        self._write_failure(COHORT_ROW, death, culprit, culprit.at if culprit else heard_at)
        board.note(COHORT_ROW, fatal=board.rows[COHORT_ROW].tolist())

    def _excuse(self, link: RunnerLink, death: Died) -> None:
        """Raise if a death that the slot did not bring about is the machine's fault or the world's."""
        if -death.code in SHUTDOWN_SIGNALS and link.host.keeper_dies_within(0.3):
            raise Lost("its processes were killed from outside")
        if death.code == -signal.SIGKILL:
            if death.peak > self._memory.limit:
                return
            self._memory.check_killed(death.peak)
        index = int(self._board.header[CURRENT])
        if self._in_world_since(index) < inf and -death.code not in _TIMER_SIGNALS:
            if -death.code in SHUTDOWN_SIGNALS:
                raise Lost(f"its process {ending(death.code)} while its world was running")
            raise self._world_fault(index, f"crashed (the process {ending(death.code)})")

    def _world_fault(self, index: int, what: str) -> SetupFault:
        lane = self._lane(index)
        steps = self._board.row(index)[STEPS]
        when = "as it began" if isnan(steps) else f"at step {steps:.0f}"
        text = (
            f"{lane.problem.place}: {lane.problem.declaration[0]} {what} on seed {self._board.tasks[1, index]} {when}, "
            f"playing {lane.policy.name}. This is not counted against a policy.\n{self._board.take_crash_log()}"
        )
        return SetupFault(text.strip())

    def _moved_on(self, index: int, after_culprit: int) -> int:
        """The runner left the culprit just before it was killed, so what it was doing is blameless, and done again."""
        if index < 0:
            return after_culprit
        if not isnan(self._board.row(index)[STATUS]):
            return index + 1
        self._board.forget(index)
        return index

    def _between_rollouts(self, link: RunnerLink, index: int, start: int, death: Died | None) -> int:
        if index != IDLE:
            raise self._crew.loading_fault(link.lanes, death)
        if not link.turns:
            raise Lost(f"an idle runner {ending(death.code) if death else 'stopped answering'}")
        return start

    def _write_failure(self, index: int, death: Died, culprit: Culprit | None, ended_at: float) -> None:
        board = self._board
        row = board.row(index)
        lane = self._lane(index)
        if culprit and not culprit.memory:
            failure = late(lane.deadline)
        elif culprit or (death.code == -signal.SIGKILL and death.peak > self._memory.limit):
            failure = oversized(self._memory.limit)
            row[PEAK_MEMORY] = culprit.memory if culprit else death.peak
        else:
            failure = Failure(Status.crash, f"the process {ending(death.code)}")
        if isnan(row[ELAPSED]):
            row[ELAPSED] = ended_at - row[STARTED]
            # The cell holds the CPU clock's reading at the start.
            row[CPU] = np.clip(death.cpu - row[CPU], 0, row[ELAPSED] * lane.policy.cpus)
            book_killed_decision(row, lane)
        board.note(index, fail_reason=str(failure), traceback=board.take_crash_log() or None)
        row[STATUS] = failure.status
