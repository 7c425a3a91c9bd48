"""Slots held by threads of the driver, for --no-ray. A slot mostly sleeps, so they do not contend."""

import os
import platform
from queue import SimpleQueue
from threading import Thread

from pairsweep.orchestrator.driver.pool import Pool, Shortened, perform
from pairsweep.workers.slot.slot import Slot
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.layout import Batch

# A batch to run, a slot to go on with, or None to end.
_Orders = SimpleQueue[Batch | Slot | None]


class LocalPool(Pool):
    def __init__(self, workers: int) -> None:
        super().__init__()
        self._workers = workers
        self._slots: dict[int, tuple[Slot, _Orders]] = {}
        # The slots that were made for an earlier job.
        self._outdated: set[int] = set()
        self._threads: list[Thread] = []

    def start(self, job: Job) -> None:
        self._job = job

    def switch(self, job: Job) -> None:
        self._job = job
        self._outdated = set(self._slots)

    def capacity(self, useful: int) -> int:
        return min(useful, self._workers)

    def add(self, slot: int) -> None:
        self._slots[slot] = self._new_slot(), SimpleQueue()
        self._threads.append(Thread(target=self._serve, args=(slot, *self._slots[slot]), daemon=True))
        self._threads[-1].start()

    def submit(self, slot: int, batch: Batch) -> None:
        orders = self._slots[slot][1]
        if slot in self._outdated:
            self._outdated.remove(slot)
            self._slots[slot] = self._new_slot(), orders
            orders.put(self._slots[slot][0])
        orders.put(batch)

    def ask_back(self, slot: int, batch: Batch) -> None:
        self.events.put(Shortened(slot, batch, self._slots[slot][0].cut_short(batch)))

    def remove(self, slot: int) -> None:
        held, orders = self._slots.pop(slot)
        held.abort()
        orders.put(None)

    def close(self) -> None:
        for slot in list(self._slots):
            self.remove(slot)
        for thread in self._threads:
            thread.join()

    def _new_slot(self) -> Slot:
        return Slot(self._job, platform.node(), dict(os.environ))

    def _serve(self, number: int, slot: Slot, orders: _Orders) -> None:
        try:
            self.events.put(perform(number, slot, None))
            while order := orders.get():
                if isinstance(order, Slot):
                    slot.close()
                    slot = order
                else:
                    self.events.put(perform(number, slot, order))
        finally:
            slot.close()
