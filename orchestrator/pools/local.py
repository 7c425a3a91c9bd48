"""Slots held by threads of the driver, for --no-ray. A slot mostly sleeps, so they do not contend."""

import os
import platform
from contextlib import closing
from queue import SimpleQueue
from threading import Thread

from pairsweep.orchestrator.driver.pool import Pool, Shortened, perform
from pairsweep.workers.slot.slot import Slot
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.layout import Batch


class LocalPool(Pool):
    def __init__(self, workers: int) -> None:
        super().__init__()
        self._workers = workers
        self._slots: dict[int, tuple[Slot, SimpleQueue[Batch | None]]] = {}
        self._threads: list[Thread] = []

    def start(self, job: Job) -> None:
        self._job = job

    def capacity(self, useful: int) -> int:
        return min(useful, self._workers)

    def add(self, slot: int) -> None:
        self._slots[slot] = Slot(self._job, platform.node(), dict(os.environ)), SimpleQueue()
        self._threads.append(Thread(target=self._serve, args=(slot, *self._slots[slot]), daemon=True))
        self._threads[-1].start()

    def submit(self, slot: int, batch: Batch) -> None:
        self._slots[slot][1].put(batch)

    def ask_back(self, slot: int, batch: Batch) -> None:
        self.events.put(Shortened(slot, batch, self._slots[slot][0].cut_short(batch)))

    def remove(self, slot: int) -> None:
        held, batches = self._slots.pop(slot)
        held.abort()
        batches.put(None)

    def close(self) -> None:
        for slot in list(self._slots):
            self.remove(slot)
        for thread in self._threads:
            thread.join()

    def _serve(self, number: int, slot: Slot, batches: "SimpleQueue[Batch | None]") -> None:
        with closing(slot):
            self.events.put(perform(number, slot, None))
            while batch := batches.get():
                self.events.put(perform(number, slot, batch))
