"""The slot: supervises user code under deadlines, and never runs it."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import inf, isnan
from time import monotonic
from typing import TYPE_CHECKING

import numpy as np

from pairsweep.workers.code.unchanged import Unchanged
from pairsweep.workers.code.witness import Witness
from pairsweep.workers.host.messages import (
    INTERRUPT,
    Died,
    Fault,
    Finding,
    Play,
    Played,
    Probe,
    Probed,
    Reply,
    Survey,
    Trace,
)
from pairsweep.workers.players.meter import book_killed_decision
from pairsweep.workers.rows.board import (
    CPU,
    CURRENT,
    ELAPSED,
    IDLE,
    KILL_AT,
    PAUSE_AT,
    PEAK_MEMORY,
    STARTED,
    STATUS,
    Board,
)
from pairsweep.workers.slot.crew import SHUTDOWN_SIGNALS, Crew
from pairsweep.workers.slot.link import RunnerLink
from pairsweep.workers.slot.stalls import Stalls
from pairsweep.workers.slot.turns import Turns
from pairsweep.workers.spec.faults import LOAD_LIMIT, Failure, Lost, SetupFault, Status, late, oversized
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.layout import Batch, BatchTasks
from pairsweep.workers.spec.reads import Sighting
from pairsweep.workers.system.machine import default_memory_limit, tree_memory
from pairsweep.workers.system.processes import ending

if TYPE_CHECKING:
    from pairsweep.workers.rows.partition import PartitionWriter

# Waking costs the runners CPU, so the slot looks only as often as the deadline or a memory limit calls for.
_SHORTEST_TICK = 0.05
_LONGEST_TICK = 0.5
_MEMORY_TICK = 0.02
# How long an interrupted replay has to show where it is, before it is killed.
_INTERRUPT_SECONDS = 1.0
# A probe is never run again, so it tolerates stalls as a late attempt does.
_LAST_ATTEMPT = 8


@dataclass(frozen=True)
class BatchResult:
    """The first `count` tasks of a batch, as an Arrow partition, and the seconds that they took."""

    count: int
    seconds: float
    partition: bytes
    # What their policies touched, if the slot has not said so before.
    sightings: tuple[Sighting, ...] = ()


@dataclass(frozen=True)
class _Culprit:
    """What the runner was doing when the slot decided to kill it."""

    index: int
    at: float
    memory: int = 0


class Slot:
    def __init__(self, job: Job, node: str, environment: Mapping[str, str], trace: Trace | None = None) -> None:
        """Make a slot that starts no process yet. `environment` is what policies see as theirs."""
        self._witness = Witness(job, environment)
        self._job = job = self._witness.job
        self.node = node
        self._trace = trace
        self._board = Board()
        self._writer: PartitionWriter | None = None
        self._crew = Crew(job, self._board, environment, trace)
        # The hosts to start before the first batch.
        self._hosts: list[int] = np.unique(self._crew.host_of).tolist()
        self._stage: range | None = None
        self._costs: dict[int, float] = {}
        # The core that the latest turn ended on. The next begins there, so that no lane keeps a quieter one.
        self._core: int | None = None
        self._deadlines = np.array([lane.deadline for lane in job.lanes])
        self._timed = np.array(job.layout.timed)
        # A solver usually watches the clock, whether or not the sweep gives it a budget.
        self._clocked = self._timed | [lane.policy.traits.runs_in_child for lane in job.lanes]
        self._memory_limit = job.memory_limit or default_memory_limit()
        self._running: tuple[Batch, Turns] | None = None
        self._busy = False
        self._unchanged = Unchanged(job, job.watched)
        self._unchanged.trust()

    def survey(self, meanwhile: Callable[[], None]) -> list[Survey]:
        """Load every policy as a run would, and tell which files each host read. Raises `SetupFault`."""
        return self._crew.survey(meanwhile)

    def serve_only(self, lane: int) -> None:
        """Start no host but this lane's, since no other lane will be run."""
        self._hosts = [int(self._crew.host_of[lane])]

    def probe(self, lane: int, seeds: list[int], seconds: float) -> list[Finding]:
        """Have a runner play the lane's world at random, for at most `seconds`. Raises `SetupFault` or `Lost`."""
        runner = int(self._crew.runner_of[lane])
        link = self._crew.living(runner) or self._crew.hire(runner)
        # As one rollout, so that the usual supervision applies.
        self._post(BatchTasks(*np.array([[lane], [0], [0], [1]])), attempt=_LAST_ATTEMPT)
        self._board.row(0)[STARTED] = monotonic()
        self._board.header[CURRENT] = 0
        self._board.header[KILL_AT] = monotonic() + seconds
        link.send(Probe(lane, seeds))
        reply = self._supervise(link)
        if isinstance(reply, Probed):
            return reply.findings
        if isinstance(reply, _Culprit):
            what = "ran out of memory" if reply.memory else f"was still running after {seconds:g} s"
            self._bury(runner, link.kill())
        else:
            assert isinstance(reply, Died)
            what = ending(reply.code)
            self._bury(runner, reply)
        return [Finding("fault", self._job.lanes[lane].problem.place, f"under random play, its process {what}.")]

    def start(self) -> None:
        """Start the hosts and wait for them, so that no import falls between the two sides of a pair."""
        self._busy = True
        self._crew.start_hosts(self._hosts, meanwhile=self._make_writer)
        self._hosts = []
        self._busy = False

    def _make_writer(self) -> None:
        if self._writer is None:
            from pairsweep.workers.rows.partition import PartitionWriter

            self._writer = PartitionWriter(self._job, self.node)

    def run(self, batch: Batch) -> BatchResult:
        """Run a batch, or its first blocks. Raises `Lost` or `SetupFault`, after which the slot still works."""
        try:
            self.start()
            self._busy = True
            assert self._writer
            began = monotonic()
            tasks = self._job.layout.tasks(batch)
            self._enter(self._job.layout.stage_lanes(batch.start))
            self._post(tasks, batch.attempt)
            timed = bool(self._timed[tasks.lane].any())
            turns = Turns(self._crew.runner_of[tasks.lane], tasks.block_end, timed, self._costs)
            self._running = batch, turns
            turns.play(self._turn, began + batch.seconds)
            count = turns.count
            self._stalls.check_timeouts(self._board.rows[:count])
            self._unchanged.patrol()
            self._busy = False
        except BaseException:
            self._crew.drop()
            raise
        partition = self._writer.write(self._board, tasks, count, batch.attempt)
        return BatchResult(count, monotonic() - began, partition, self._witness.testify())

    def cut_short(self, batch: Batch) -> int:
        """Give back the blocks that wait behind a slow rollout, from any thread. Returns the tasks that are kept."""
        header = self._board.header
        running = self._running
        if not running or running[0] != batch:
            return batch.stop - batch.start
        header[PAUSE_AT] = 0
        return running[1].cut_short(min(int(header[CURRENT]), running[1].count - 1))

    def abort(self) -> None:
        """Make a batch in progress raise `Lost`, from any thread."""
        self._crew.closed = True
        if self._busy:
            self._crew.cut()

    def close(self) -> None:
        self.abort()
        self._crew.flush()
        self._crew.drop()
        self._board.close()

    def _enter(self, stage: range) -> None:
        """Retire the runners that a stage's lanes do not need."""
        if stage != self._stage:
            self._stage = stage
            self._crew.keep_only(self._crew.runner_of[stage].tolist())

    def _post(self, tasks: BatchTasks, attempt: int) -> None:
        """Put tasks on the board, and choose how closely to supervise them."""
        self._board.post(tasks)
        self._shortest = float(self._deadlines[tasks.lane].min())
        tick = min(max(_SHORTEST_TICK, self._shortest / 20), _LONGEST_TICK)
        self._tick = _MEMORY_TICK if self._job.memory_limit else tick
        self._stalls = Stalls(self._shortest, bool(self._clocked[tasks.lane].any()), attempt)

    def _turn(self, runner: int, start: int, stop: int, pause_at: float, killed: int | None = None) -> int:
        """Have one runner play its rows. Returns the row to go on from."""
        link = self._crew.living(runner)
        if link is None:
            link = self._crew.hire(runner)
            self._stalls.look_away()
        self._board.header[CURRENT] = IDLE
        self._board.header[KILL_AT] = monotonic() + LOAD_LIMIT
        link.send(Play(start, stop, pause_at, killed), self._core)
        reply = self._supervise(link)
        if self._trace and isinstance(reply, _Culprit) and not reply.memory:
            reply = self._interrupt(link)
        if isinstance(reply, Played):
            self._core = reply.core
            link.rest(reply)
            if reply.bloated:
                self._crew.retire(runner)
                self._stalls.look_away()
            return reply.next_row
        culprit = reply if isinstance(reply, _Culprit) else None
        death = link.kill() if culprit else reply
        assert isinstance(death, Died)
        if not culprit and -death.code in SHUTDOWN_SIGNALS and link.host.keeper_dies_within(0.3):
            raise Lost("its processes were killed from outside")
        self._bury(runner, death)
        return self._blame(link, start, death, culprit)

    def _supervise(self, link: RunnerLink) -> Reply | _Culprit:
        """Wait for the runner's next message, or until a rollout must be killed. Raises its `SetupFault`."""
        header = self._board.header
        ticks = 0
        while True:
            reply = link.receive(min(header[KILL_AT] - monotonic(), self._tick, self._shortest))
            self._stalls.check(self._tick)
            if isinstance(reply, Fault):
                raise SetupFault(reply.text)
            if reply is not None:
                self._heard_at = monotonic()
                return reply
            index = int(header[CURRENT])
            if monotonic() > header[KILL_AT]:
                return _Culprit(index, monotonic())
            ticks += 1
            memory = self._memory(link.pid, index, thorough=ticks % 10 == 0)
            if memory > self._memory_limit:
                return _Culprit(index, monotonic(), memory)

    def _memory(self, runner: int, index: int, *, thorough: bool) -> int:
        """The bytes that the rollout in row `index` holds, or 0 if it is not being played."""
        if index < 0:
            return 0
        row = self._board.row(index)
        if isnan(row[STARTED]) or not isnan(row[ELAPSED]):
            return 0
        lane = self._job.lanes[self._board.tasks[0, index]]
        above = 0
        if lane.policy.traits.runs_in_child:
            # A solver is not charged for the runner that started it, nor for a judge in between.
            above = 2 if lane.problem.judge else 1
            thorough = thorough or bool(self._job.memory_limit)
        return tree_memory(runner, from_generation=above, descendants=thorough, limit=self._memory_limit)

    def _interrupt(self, link: RunnerLink) -> Reply | _Culprit:
        """Give a late replay a moment to show where it is, before it is killed as any rollout would be."""
        self._board.header[KILL_AT] = monotonic() + _INTERRUPT_SECONDS
        with suppress(ProcessLookupError):
            os.kill(link.pid, INTERRUPT)
        return self._supervise(link)

    def _bury(self, runner: int, death: Died) -> None:
        self._crew.bury(runner, death)
        self._stalls.look_away()

    def _blame(self, link: RunnerLink, start: int, death: Died, culprit: _Culprit | None) -> int:
        """Find the rollout that a runner died in, and write its row. Returns the row to go on from."""
        board = self._board
        index = int(board.header[CURRENT])
        if culprit and culprit.index != index:
            # It had just moved on, so what it was doing is blameless and is done again.
            if index < 0:
                return max(culprit.index + 1, start)
            if isnan(board.row(index)[STATUS]):
                board.forget(index)
                return index
        elif index == IDLE:
            if not link.turns:
                raise Lost(f"an idle runner {ending(death.code)}")
            return start
        elif index < 0:
            raise self._crew.loading_fault(link.lanes, None if culprit else death)
        if isnan(board.row(index)[STATUS]):
            self._write_failure(index, death, culprit)
        return index + 1

    def _write_failure(self, index: int, death: Died, culprit: _Culprit | None) -> None:
        board = self._board
        row = board.row(index)
        lane = self._job.lanes[board.tasks[0, index]]
        if culprit is None:
            failure = Failure(Status.crash, f"the process {ending(death.code)}")
        elif culprit.memory:
            failure = oversized(self._memory_limit)
            row[PEAK_MEMORY] = culprit.memory
        else:
            failure = late(lane.deadline)
        if isnan(row[ELAPSED]):
            row[ELAPSED] = (culprit.at if culprit else self._heard_at) - row[STARTED]
            # The cell holds the CPU clock's reading at the start.
            row[CPU] = np.clip(death.cpu - row[CPU], 0, row[ELAPSED] * lane.policy.cpus)
            book_killed_decision(row, lane)
        board.note(index, fail_reason=str(failure), traceback=board.take_crash_log() or None)
        row[STATUS] = failure.status
        if lane.policy.traits.runs_in_child:
            self._turn(int(self._crew.runner_of[board.tasks[0, index]]), 0, 0, inf, killed=index)
