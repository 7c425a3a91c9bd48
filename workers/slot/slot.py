"""The slot: supervises user code under deadlines, and never runs it."""

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import inf, isnan
from time import monotonic
from typing import TYPE_CHECKING

import numpy as np

from pairsweep.workers.code.unchanged import Unchanged
from pairsweep.workers.host.messages import (
    INTERRUPT,
    Died,
    Fault,
    Finding,
    Play,
    Played,
    Probe,
    Probed,
    Ready,
    Reply,
    Start,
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
from pairsweep.workers.slot.link import HostLink
from pairsweep.workers.slot.stalls import Stalls
from pairsweep.workers.slot.turns import Turns
from pairsweep.workers.spec.faults import LOAD_LIMIT, Failure, Lost, SetupFault, Status, late, oversized
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.layout import Batch, BatchTasks
from pairsweep.workers.spec.targets import host_key
from pairsweep.workers.system.machine import default_memory_limit, tree_memory
from pairsweep.workers.system.processes import ending, kill_group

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
# The signals with which a machine that is shutting down ends its processes.
_SHUTDOWN_SIGNALS = (signal.SIGTERM, signal.SIGKILL, signal.SIGHUP)


@dataclass(frozen=True)
class BatchResult:
    """The first `count` tasks of a batch, as an Arrow partition, and the seconds that they took."""

    count: int
    seconds: float
    partition: bytes


@dataclass(frozen=True)
class _Culprit:
    """What the runner was doing when the slot decided to kill it."""

    index: int
    at: float
    memory: int = 0


class Slot:
    def __init__(self, job: Job, node: str, environment: Mapping[str, str], trace: Trace | None = None) -> None:
        """Make a slot that starts no process yet. `environment` is what policies see as theirs."""
        self._job = job
        self.node = node
        self._environment = environment
        self._trace = trace
        self._board = Board()
        self._writer: PartitionWriter | None = None
        sources = [host_key(lane.policy) for lane in job.lanes]
        numbers = {source: number for number, source in enumerate(dict.fromkeys(sources))}
        self._host_of = np.array([numbers[source] for source in sources])
        self._hosts: Sequence[int] = range(len(numbers))
        self._links: dict[int, HostLink] = {}
        self._deadlines = np.array([lane.deadline for lane in job.lanes])
        self._timed = np.array(job.layout.timed)
        # A solver usually watches the clock, whether or not the sweep gives it a budget.
        self._clocked = self._timed | [lane.policy.traits.runs_in_child for lane in job.lanes]
        self._memory_limit = job.memory_limit or default_memory_limit()
        self._running: tuple[Batch, Turns] | None = None
        self._aborted = self._busy = False
        self._unchanged = Unchanged(job, job.watched)
        self._unchanged.trust()

    def survey(self, meanwhile: Callable[[], None]) -> list[Survey]:
        """Load every policy as a run would, and tell which files each host read. Raises `SetupFault`."""
        links = [self._link(host, surveying=True) for host in self._hosts]
        meanwhile()
        replies = [self._await_loading(host, link) for host, link in enumerate(links)]
        return [reply for reply in replies if isinstance(reply, Survey)]

    def serve_only(self, lane: int) -> None:
        """Start no host but this lane's, since no other lane will be run."""
        self._hosts = [int(self._host_of[lane])]

    def probe(self, lane: int, seeds: list[int], seconds: float) -> list[Finding]:
        """Have a runner play the lane's world at random, for at most `seconds`. Raises `SetupFault` or `Lost`."""
        host = int(self._host_of[lane])
        link = self._ready(host)
        assert link.runner
        # As one rollout, so that the usual supervision applies.
        self._post(BatchTasks(*np.array([[lane], [0], [0], [1]])), attempt=_LAST_ATTEMPT)
        self._board.row(0)[STARTED] = monotonic()
        self._board.header[CURRENT] = 0
        self._board.header[KILL_AT] = monotonic() + seconds
        link.send(Probe(lane, seeds))
        reply = self._supervise(link, link.runner)
        if isinstance(reply, Probed):
            return reply.findings
        if isinstance(reply, _Culprit):
            what = "ran out of memory" if reply.memory else f"was still running after {seconds:g} s"
            self._bury(host, self._kill(link, link.runner))
        else:
            assert isinstance(reply, Died)
            what = ending(reply.code)
            self._bury(host, reply)
        return [Finding("fault", self._job.lanes[lane].problem.place, f"under random play, its process {what}.")]

    def start(self) -> None:
        """Start the hosts and wait for them, so that no import falls between the two sides of a pair."""
        self._busy = True
        for host in self._hosts:
            self._link(host)
        if self._writer is None:
            from pairsweep.workers.rows.partition import PartitionWriter

            self._writer = PartitionWriter(self._job, self.node)
        for host in self._hosts:
            self._ready(host)
        self._busy = False

    def run(self, batch: Batch) -> BatchResult:
        """Run a batch, or its first blocks. Raises `Lost` or `SetupFault`, after which the slot still works."""
        try:
            self.start()
            self._busy = True
            assert self._writer
            began = monotonic()
            tasks = self._job.layout.tasks(batch)
            self._post(tasks, batch.attempt)
            turns = Turns(self._host_of[tasks.lane], tasks.block_end, bool(self._timed[tasks.lane].any()))
            self._running = batch, turns
            turns.play(self._turn, began + batch.seconds)
            count = turns.count
            self._stalls.check_timeouts(self._board.rows[:count])
            self._unchanged.patrol()
            self._busy = False
        except BaseException:
            self._drop_hosts()
            raise
        partition = self._writer.write(self._board, tasks, count, batch.attempt)
        return BatchResult(count, monotonic() - began, partition)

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
        self._aborted = True
        if self._busy:
            for link in list(self._links.values()):
                link.cut()

    def close(self) -> None:
        self.abort()
        for link in self._links.values():
            link.flush()
        self._drop_hosts()
        self._board.close()

    def _post(self, tasks: BatchTasks, attempt: int) -> None:
        """Put tasks on the board, and choose how closely to supervise them."""
        self._board.post(tasks)
        self._shortest = float(self._deadlines[tasks.lane].min())
        tick = min(max(_SHORTEST_TICK, self._shortest / 20), _LONGEST_TICK)
        self._tick = _MEMORY_TICK if self._job.memory_limit else tick
        self._stalls = Stalls(self._shortest, bool(self._clocked[tasks.lane].any()), attempt)

    def _drop_hosts(self) -> None:
        for link in self._links.values():
            link.cut()
        while self._links:
            self._links.popitem()[1].close()

    def _link(self, host: int, surveying: bool = False) -> HostLink:
        if host not in self._links:
            lanes = np.flatnonzero(self._host_of == host).tolist()
            self._links[host] = HostLink(
                Start(self._job, lanes, surveying, self._trace), self._board, self._environment
            )
        if self._aborted:
            raise Lost("the slot was closed")
        return self._links[host]

    def _ready(self, host: int) -> HostLink:
        link = self._link(host)
        if link.runner is None:
            ready = self._await_loading(host, link)
            assert isinstance(ready, Ready)
            link.runner = ready.pid
        return link

    def _await_loading(self, host: int, link: HostLink) -> Reply:
        reply = link.receive(LOAD_LIMIT)
        if reply is None or isinstance(reply, Died):
            raise self._loading_fault(host, reply)
        if isinstance(reply, Fault):
            raise SetupFault(reply.text)
        return reply

    def _loading_fault(self, host: int, death: Died | None) -> BaseException:
        policies = [self._job.lanes[lane].policy for lane in np.flatnonzero(self._host_of == host)]
        targets = ", ".join(dict.fromkeys(policy.target for policy in policies))
        if death is None:
            return SetupFault(f"{targets} did not finish loading in {LOAD_LIMIT / 60:g} minutes.")
        text = f"the process loading {targets} {ending(death.code)}.\n{self._board.take_crash_log()}".strip()
        return Lost(text) if -death.code in _SHUTDOWN_SIGNALS else SetupFault(text)

    def _turn(self, host: int, start: int, stop: int, pause_at: float, killed: int | None = None) -> int:
        """Have one host run its rows. Returns the row to go on from."""
        loading = host not in self._links or self._links[host].runner is None
        link = self._ready(host)
        assert link.runner
        if loading:
            self._stalls.look_away()
        self._board.header[CURRENT] = IDLE
        self._board.header[KILL_AT] = monotonic() + LOAD_LIMIT
        link.send(Play(start, stop, pause_at, killed))
        reply = self._supervise(link, link.runner)
        if self._trace and isinstance(reply, _Culprit) and not reply.memory:
            reply = self._interrupt(link, link.runner)
        if isinstance(reply, Played):
            if reply.bloated:
                self._bury(host, self._kill(link, link.runner))
            return reply.next_row
        culprit = reply if isinstance(reply, _Culprit) else None
        death = self._kill(link, link.runner) if culprit else reply
        assert isinstance(death, Died)
        if not culprit and -death.code in _SHUTDOWN_SIGNALS and link.keeper_dies_within(0.3):
            raise Lost("its processes were killed from outside")
        self._bury(host, death)
        return self._blame(host, start, death, culprit)

    def _supervise(self, link: HostLink, runner: int) -> Reply | _Culprit:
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
            memory = self._memory(runner, index, thorough=ticks % 10 == 0)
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

    def _interrupt(self, link: HostLink, runner: int) -> Reply | _Culprit:
        """Give a late replay a moment to show where it is, before it is killed as any rollout would be."""
        self._board.header[KILL_AT] = monotonic() + _INTERRUPT_SECONDS
        with suppress(ProcessLookupError):
            os.kill(runner, INTERRUPT)
        return self._supervise(link, runner)

    def _kill(self, link: HostLink, runner: int) -> Died:
        kill_group(runner)
        with suppress(ProcessLookupError):
            os.kill(runner, signal.SIGKILL)  # in case it left its group
        while True:
            reply = link.receive(1.0)
            if isinstance(reply, Died):
                return reply

    def _bury(self, host: int, death: Died) -> None:
        self._links[host].runner = None
        if death.with_host:
            self._links.pop(host).close()
        self._stalls.look_away()

    def _blame(self, host: int, start: int, death: Died, culprit: _Culprit | None) -> int:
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
            raise Lost(f"an idle host {ending(death.code)}")
        elif index < 0:
            raise self._loading_fault(host, None if culprit else death)
        if isnan(board.row(index)[STATUS]):
            self._write_failure(host, index, death, culprit)
        return index + 1

    def _write_failure(self, host: int, index: int, death: Died, culprit: _Culprit | None) -> None:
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
            self._turn(host, 0, 0, inf, killed=index)
