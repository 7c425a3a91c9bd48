"""Takes partitions from the scheduler and, on its own thread, counts and commits them."""

from collections import deque
from collections.abc import Callable
from threading import Event, Thread
from time import monotonic, sleep, thread_time
from typing import TYPE_CHECKING, Protocol

import pyarrow as pa

from pairsweep.orchestrator.driver.aggregator import Aggregator
from pairsweep.orchestrator.errors import Stopped
from pairsweep.orchestrator.store.partitions import combine_batches

if TYPE_CHECKING:
    from pairsweep.orchestrator.store.games import GameRecord

_TICK_SECONDS = 0.5
_COMMIT_SECONDS = 0.9
# Ticks take at most this share of a core, even with thousands of policies to show.
_TICK_SHARE = 0.02
# This much is committed without waiting for the clock.
_EAGER_BYTES = 12 * 2**20
_LARGE_ROWS = 8192
# Past this, a slow disk holds the scheduler back instead of filling memory.
_WAITING_BYTES = 64 * 2**20


class Sink(Protocol):
    def commit(self, batches: list[pa.RecordBatch]) -> None: ...


def _joined(batches: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
    """Their rows, in one batch unless they are too large to gain by the copy."""
    return batches if sum(map(len, batches)) >= _LARGE_ROWS * len(batches) else combine_batches(batches)


class Recorder:
    def __init__(self, committer: Sink, aggregator: Aggregator, games: "GameRecord | None") -> None:
        self._games = games
        self._committer = committer
        self._aggregator = aggregator
        self._arrived: deque[tuple[pa.RecordBatch, int]] = deque()
        self._given = self._taken = 0
        self._woken = Event()
        self._closing = False
        self._error: BaseException | None = None

    def start(self, on_tick: Callable[[], None]) -> None:
        """`on_tick` is called about twice a second, and may read the aggregator."""
        self._thread = Thread(target=self._serve, args=(on_tick,), daemon=True)
        self._thread.start()

    def record(self, partition: pa.RecordBatch) -> None:
        size = pa.ipc.get_record_batch_size(partition)
        self._arrived.append((partition, size))
        self._given += size
        if self._given - self._taken > _EAGER_BYTES:
            self._woken.set()
        while self._given - self._taken > _WAITING_BYTES:
            self.check()
            sleep(0.01)

    def check(self) -> None:
        if isinstance(self._error, OSError):
            raise Stopped(f"cannot write the run's results: {self._error.strerror or self._error}.")
        if self._error:
            raise self._error

    def close(self) -> None:
        """Commit all that has arrived."""
        self._closing = True
        self._woken.set()
        self._thread.join()
        self.check()

    def _take(self) -> list[pa.RecordBatch]:
        arrived = [self._arrived.popleft() for _ in range(len(self._arrived))]
        self._taken += sum(size for _, size in arrived)
        return [partition for partition, _ in arrived]

    def _serve(self, on_tick: Callable[[], None]) -> None:
        waiting: list[pa.RecordBatch] = []
        committed_at = -_COMMIT_SECONDS
        tick_due = 0.0
        closing = False
        try:
            while not closing:
                eager = self._woken.wait(_TICK_SECONDS)
                self._woken.clear()
                closing = self._closing
                for rows in _joined(self._take()):
                    if self._games:
                        self._games.add(rows)
                    self._aggregator.add(rows)
                    waiting.append(rows)
                if waiting and (closing or eager or monotonic() - committed_at >= _COMMIT_SECONDS):
                    committed_at = monotonic()
                    self._committer.commit(waiting)
                    waiting = []
                if closing or monotonic() >= tick_due:
                    began = thread_time()
                    on_tick()
                    tick_due = monotonic() + (thread_time() - began) / _TICK_SHARE
        except BaseException as error:
            self._error = error
