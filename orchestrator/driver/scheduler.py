"""Keeping every slot busy, and running again whatever was lost. It never sees a score."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from heapq import heappop, heappush, nlargest
from itertools import count
from queue import Empty
from sys import maxsize
from time import monotonic

import pyarrow as pa

from pairsweep.orchestrator.driver.backlog import Backlog
from pairsweep.orchestrator.driver.pool import Event, Finished, Halted, Joined, Pool, Shortened, Voided
from pairsweep.orchestrator.errors import Stopped
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.layout import Batch
from pairsweep.workers.spec.reads import Sighting

MAX_ATTEMPTS = 8
_RESIZE_SECONDS = 0.1
# Slots lost in a row before they could start, beyond one for each that is wanted.
_FALSE_STARTS = 8
# Starting thousands at once would leave those that are running unfed.
_ADDED_AT_ONCE = 250


class Scheduler:
    def __init__(
        self,
        job: Job,
        pool: Pool,
        missing: list[range],
        record: Callable[[pa.RecordBatch], None],
        admit: Callable[[tuple[Sighting, ...]], None] = lambda _: None,
    ) -> None:
        """`record` is given the partition of each batch that counts, exactly once, unless `admit` raises first."""
        self._job = job
        self._pool = pool
        self._record = record
        self._admit = admit
        self._backlog = Backlog(job.layout, missing)
        self._numbers = count()
        self._starting: set[int] = set()
        self._idle: dict[int, None] = {}
        self._flying: dict[int, Batch] = {}
        # When each batch of several blocks becomes overdue, with its slot and its first task.
        self._due: list[tuple[float, int, int]] = []
        self._wanted = self._false_starts = 0
        # The most slots that fit in memory, as far as is known.
        self._most = maxsize
        # Each working slot's node.
        self.nodes: dict[int, str] = {}
        self.retries = 0
        self._holds_slots = False

    def hold_slots(self, previous: "Scheduler | None") -> None:
        """Keep idle slots for the job that follows, and take over those that the job before has kept."""
        self._holds_slots = True
        if previous:
            self._numbers = previous._numbers
            self._starting = previous._starting
            self._idle = previous._idle
            self._most = previous._most
            self.nodes = previous.nodes
            self.retries = previous.retries

    def slots_by_node(self) -> dict[str, int]:
        return Counter(list(self.nodes.values()))

    def run(self, check: Callable[[], None] = lambda: None) -> None:
        """Return when all is finished. `check` is called often, and may raise to stop the run."""
        resize_at = 0.0
        self._hand_out()
        while self._backlog.tasks or self._flying:
            if monotonic() >= resize_at:
                check()
                self.resize()
                self._ask_back()
                resize_at = monotonic() + _RESIZE_SECONDS
            self.hears_within(_RESIZE_SECONDS)
        # They then end while the report is made.
        while self.nodes and not self._holds_slots:
            self._remove(next(iter(self.nodes)))

    def hears_within(self, seconds: float) -> bool:
        """Handle the pool's next event, if one comes in time."""
        try:
            event = self._pool.events.get(timeout=seconds)
        except Empty:
            return False
        self._handle(event)
        return True

    def resize(self) -> None:
        held = len(self.nodes) + len(self._starting) if self._holds_slots else 0
        self._wanted = self._pool.capacity(min(max(self._useful_slots(), held), self._most))
        for _ in range(min(self._wanted - len(self.nodes) - len(self._starting), _ADDED_AT_ONCE)):
            slot = next(self._numbers)
            self._starting.add(slot)
            self._pool.add(slot)
        for slot in nlargest(len(self.nodes) + len(self._starting) - self._wanted, self._starting):
            self._remove(slot)
        while self._idle and len(self.nodes) > self._wanted:
            self._remove(next(reversed(self._idle)))

    def _ask_back(self) -> None:
        while self._due and self._due[0][0] < monotonic():
            _, slot, start = heappop(self._due)
            if (batch := self._flying.get(slot)) and batch.start == start:
                self._pool.ask_back(slot, batch)

    def _useful_slots(self) -> int:
        """What is waiting, and what batches in flight may still give back, could each fill a slot."""
        if self._backlog.tasks:
            return len(self._flying) + self._backlog.useful_slots()
        useful = 0
        for batch in self._flying.values():
            useful += self._backlog.blocks(batch)
            if useful >= len(self.nodes) + len(self._starting):
                break  # nothing is waiting, so more slots would only idle
        return useful

    def _handle(self, event: Event) -> None:
        slot = event.slot
        # A removed slot's attempt is void, even if it arrives before the one that replaced it.
        if slot not in self.nodes and slot not in self._starting:
            return
        if isinstance(event, Finished):
            batch = self._flying.pop(slot)
            result = event.result
            self._backlog.measure(result.count, result.seconds)
            self._backlog.put_back(batch.start + result.count, batch.stop, batch.attempt)
            self._admit(result.sightings)
            self._record(result.rows)
        elif isinstance(event, Shortened):
            if self._flying.get(slot) == (batch := event.batch):
                self._flying[slot] = replace(batch, stop=batch.start + event.count)
                self._backlog.put_back(batch.start + event.count, batch.stop, batch.attempt)
        elif isinstance(event, Joined):
            self._starting.remove(slot)
            self.nodes[slot] = event.node
            self._false_starts = 0
        elif isinstance(event, Halted):
            raise Stopped(event.reason)
        else:
            self._recover(event)
        if slot in self.nodes and slot not in self._flying:
            self._idle[slot] = None
        self._hand_out()

    def _hand_out(self) -> None:
        while self._idle and self._backlog.tasks:
            slot, _ = self._idle.popitem()
            self._flying[slot] = batch = self._backlog.take(max(len(self.nodes), self._wanted), len(self.nodes))
            self._pool.submit(slot, batch)
            if self._backlog.blocks(batch) > 1:
                heappush(self._due, (monotonic() + batch.seconds, slot, batch.start))

    def _recover(self, event: Voided) -> None:
        slot = event.slot
        if event.crowded and self.slots_by_node().get(self.nodes.get(slot, ""), 0) > 1:
            # Not a further attempt, since a node may have to shed many slots before the rest fit.
            batch = self._flying.pop(slot)
            self.retries += batch.stop - batch.start
            self._backlog.put_back(batch.start, batch.stop, batch.attempt)
            self._remove(slot)
            self._most = self._wanted = len(self.nodes)
            self._pool.notices.append(f"The workers ran out of memory together. Going on with {self._most}.")
            return
        self._void(slot, event.reason)
        if not event.usable:
            self._remove(slot)

    def _void(self, slot: int, reason: str) -> None:
        # A node's loss may take every slot that waits for a place with it, and that stops no slot that works.
        if slot in self._starting and not self.nodes:
            self._false_starts += 1
            if self._false_starts > self._wanted + _FALSE_STARTS:
                raise Stopped(f"slots keep being lost before they can start: {reason}")
        if batch := self._flying.pop(slot, None):
            if batch.attempt >= MAX_ATTEMPTS:
                raise Stopped(f"{self._describe(batch)} was lost {batch.attempt} times, the last because {reason}.")
            self.retries += batch.stop - batch.start
            self._backlog.put_back(batch.start, batch.stop, batch.attempt + 1)

    def _remove(self, slot: int) -> None:
        self._starting.discard(slot)
        self.nodes.pop(slot, None)
        self._idle.pop(slot, None)
        self._pool.remove(slot)

    def _describe(self, batch: Batch) -> str:
        tasks = self._job.layout.tasks(batch)
        lanes = [self._job.lanes[lane] for lane in sorted(tasks.lane.tolist())]
        names = ", ".join(lane.policy.name for lane in lanes[:5]) + (", ..." if len(lanes) > 5 else "")
        budget = f" at {lanes[0].budget.text}" if lanes[0].budget else ""
        return f"the block of seed {tasks.seed[0]}{budget} ({names})"
