"""The slot: supervises user code under deadlines, and never runs it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np

from pairsweep.workers.code.unchanged import Unchanged
from pairsweep.workers.code.witness import Witness
from pairsweep.workers.host.messages import (
    Died,
    Finding,
    Probe,
    Probed,
    Survey,
    Trace,
)
from pairsweep.workers.rows.board import (
    CURRENT,
    ELAPSED,
    GAME_ROW,
    KILL_AT,
    PAUSE_AT,
    STARTED,
    STATUS,
    Board,
)
from pairsweep.workers.slot.clock_watchers import ClockWatchers
from pairsweep.workers.slot.crew import REFEREE, Crew
from pairsweep.workers.slot.fork_servers import FORK_SERVERS
from pairsweep.workers.slot.games import GameSupervisor
from pairsweep.workers.slot.memory import Memory
from pairsweep.workers.slot.stalls import Stalls
from pairsweep.workers.slot.supervisor import Culprit, Supervisor
from pairsweep.workers.slot.turns import Paces, Turn, Turns
from pairsweep.workers.slot.warm_ups import WarmUps
from pairsweep.workers.spec.faults import Lost, OutOfMemory, Untraceable
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.layout import Batch, BatchTasks
from pairsweep.workers.spec.reads import Sighting
from pairsweep.workers.system.processes import ending

if TYPE_CHECKING:
    import pyarrow as pa

    from pairsweep.workers.rows.partition import PartitionWriter

# A probe is never run again, so it tolerates stalls as a late attempt does.
_LAST_ATTEMPT = 8


@dataclass(frozen=True)
class BatchResult:
    """The first `count` tasks of a batch, as an Arrow partition, and the seconds that they took."""

    count: int
    seconds: float
    rows: "pa.RecordBatch"
    # What their policies touched, if the slot has not said so before.
    sightings: tuple[Sighting, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickled column by column, a small partition would take several times as long to reach a cluster's driver.
        return _received, (self.count, self.seconds, self.rows.serialize().to_pybytes(), self.sightings)


def _received(count: int, seconds: float, partition: bytes, sightings: tuple[Sighting, ...]) -> BatchResult:
    from pairsweep.workers.rows.partition import read_partition

    return BatchResult(count, seconds, read_partition(partition), sightings)


class Slot:
    def __init__(self, job: Job, node: str, environment: Mapping[str, str], trace: Trace | None = None) -> None:
        """Make a slot that starts no process yet. `environment` is what policies see as theirs."""
        self._witness = Witness(job, environment)
        self._job = job = self._witness.job
        self.node = node
        self._board = Board()
        self._writer: PartitionWriter | None = None
        self._crew = Crew(job, self._board, environment, trace)
        # The hosts to start before the first batch.
        self._hosts: list[int] = np.unique(self._crew.host_of).tolist()
        if job.is_match:
            self._hosts = [REFEREE, *self._hosts] if job.lanes[0].problem.traits.has_world else [REFEREE]
        self._stage: range | None = None
        self._paces = Paces()
        self._deadlines = np.array([lane.deadline for lane in job.lanes])
        self._timed = np.array(job.layout.timed)
        self._memory = Memory(job, self._board)
        supervisor = GameSupervisor if job.is_match else Supervisor
        self._supervisor = supervisor(job, self._board, self._crew, self._memory, tracing=bool(trace))
        # A replay would show its warm-up, and stop at its breakpoints.
        self._turn: Turn = self._supervisor.turn
        if not trace:
            warmed = WarmUps(job, self._board, self._crew, self._supervisor).turn
            self._turn = ClockWatchers(self._board, self._crew, warmed, self._paces.suspects).turn
        self._running: tuple[Batch, Turns] | None = None
        self._busy = False
        self._unchanged = Unchanged(job, job.watched)
        self._unchanged.trust()
        FORK_SERVERS.hold()

    def survey(self, meanwhile: Callable[[], None]) -> list[Survey]:
        """Load every policy as a run would, and tell which files each host read. Raises `SetupFault`."""
        return self._crew.traced_if_possible(lambda: self._crew.survey(meanwhile))

    def serve_only(self, lane: int) -> None:
        """Start no host but this lane's or its referee's, since no other lane will be run."""
        self._hosts = [REFEREE if self._job.is_match else int(self._crew.host_of[lane])]

    def probe(self, lane: int, seeds: list[int], seconds: float) -> list[Finding]:
        """Have a runner play the lane's world at random, for at most `seconds`. Raises `SetupFault` or `Lost`."""
        runner = REFEREE if self._job.is_match else int(self._crew.runner_of[lane])
        link = self._crew.living(runner) or self._crew.hire(runner)
        # As one rollout, so that the usual supervision applies.
        self._post(BatchTasks(*np.array([[lane], [0], [0], [1]])), attempt=_LAST_ATTEMPT)
        self._board.row(0)[STARTED] = monotonic()
        self._board.header[CURRENT] = 0
        self._board.header[KILL_AT] = monotonic() + seconds
        link.send(Probe(lane, seeds))
        reply = self._supervisor.wait(link)
        if isinstance(reply, Probed):
            return reply.findings
        if isinstance(reply, Culprit):
            what = "ran out of memory" if reply.memory else f"was still running after {seconds:g} s"
            self._crew.bury(runner, link.kill())
        else:
            assert isinstance(reply, Died)
            what = ending(reply.code)
            self._crew.bury(runner, reply)
        return [Finding("fault", self._job.lanes[lane].problem.place, f"under random play, its process {what}.")]

    def start(self) -> None:
        """Start the hosts and wait for them, so that no import falls between the two sides of a pair."""
        self._busy = True
        self._crew.traced_if_possible(lambda: self._crew.start_hosts(self._hosts, meanwhile=self._make_writer))
        self._hosts = []
        self._busy = False

    def _make_writer(self) -> None:
        if self._writer is None:
            from pairsweep.workers.rows.partition import PartitionWriter

            self._writer = PartitionWriter(self._job, self.node)

    def run(self, batch: Batch) -> BatchResult:
        """Run a batch, or its first blocks. Raises `Lost` or `SetupFault`, after which the slot still works."""
        return self._crew.traced_if_possible(lambda: self._run(batch))

    def _run(self, batch: Batch) -> BatchResult:
        try:
            self.start()
            self._busy = True
            assert self._writer
            began = monotonic()
            tasks, count = self._play_batch(batch)
            self._unchanged.patrol()
            rows = self._writer.write(self._board, tasks, count, batch.attempt)
            sightings = self._witness.testify()
            self._busy = False
        except BaseException:
            self._crew.drop()
            raise
        return BatchResult(count, monotonic() - began, rows, sightings)

    def _play_batch(self, batch: Batch) -> tuple[BatchTasks, int]:
        """Returns its tasks, and how many of them were played."""
        pause_at = monotonic() + batch.seconds
        tasks = self._job.layout.tasks(batch)
        self._enter(self._job.layout.stage_lanes(batch.start))
        self._post(tasks, batch.attempt)
        timed = bool(self._timed[tasks.lane].any())
        elapsed = self._board.rows[:, ELAPSED]
        turns = Turns(self._crew.runner_of[tasks.lane], tasks.block_end, elapsed, timed, self._paces)
        self._running = batch, turns
        self._play(turns, pause_at)
        return tasks, turns.count

    def _play(self, turns: Turns, pause_at: float) -> None:
        """Play the batch on the board. Raises `Lost` if the machine may be to blame for any of its failures."""
        self._memory.begin_batch()
        try:
            if isinstance(self._supervisor, GameSupervisor):
                self._supervisor.play(turns, pause_at)
            else:
                turns.play(self._turn, pause_at)
            self._stalls.check_timeouts(self._board.rows[: turns.count])
            self._memory.check_failures(turns.count)
            self._check_interruptions(turns.count)
        except Lost as lost:
            if isinstance(lost, OutOfMemory) or self._memory.kernel_has_killed():
                # The driver keeps this slot only if it is its node's last, and then its own lanes must make room.
                self._crew.most_runners = 1
                raise OutOfMemory(
                    "the machine ran out of memory. If a policy takes too much, set memory_limit"
                ) from None
            raise

    def _check_interruptions(self, count: int) -> None:
        """A signal can end a call's wait for the keeper. A program that fails over that would not have by hand."""
        if self._crew.is_traced and (self._board.rows[:count, STATUS] > 0).any():
            reasons = (columns.get("fail_reason") or "" for _, columns in self._board.notes())
            if any("interrupted system call" in reason.lower() for reason in reasons):
                raise Untraceable

    def cut_short(self, batch: Batch) -> int:
        """Give back the blocks that wait behind a slow rollout, from any thread. Returns the tasks that are kept."""
        header = self._board.header
        running = self._running
        if not running or running[0] != batch:
            return batch.stop - batch.start
        header[PAUSE_AT] = 0
        return running[1].cut_short(min(int(max(header[CURRENT], header[GAME_ROW])), running[1].count - 1))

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
        FORK_SERVERS.release()

    def _enter(self, stage: range) -> None:
        """Retire the runners that a stage's lanes do not need."""
        if stage != self._stage:
            self._stage = stage
            self._crew.keep_only(self._crew.runner_of[stage].tolist())

    def _post(self, tasks: BatchTasks, attempt: int) -> None:
        """Put tasks on the board, and choose how closely to supervise them."""
        self._board.post(tasks)
        deadline = float(self._deadlines[tasks.lane].min())
        timed = bool(self._timed[tasks.lane].any())
        self._stalls = Stalls(deadline, timed, attempt)
        self._supervisor.begin_batch(deadline, timed, self._stalls)
