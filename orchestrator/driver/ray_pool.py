"""Slots held by Ray actors."""

import os
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Any

from pairsweep.orchestrator.driver.pool import Event, Pool, Voided, perform
from pairsweep.orchestrator.driver.private_ray import private_ray
from pairsweep.workers.job import Job
from pairsweep.workers.layout import Batch
from pairsweep.workers.slot import Slot


class SlotActor:
    def __init__(self, number: int, job: Job, environment: dict[str, str]) -> None:
        import platform

        self._number = number
        self._slot = Slot(job, platform.node(), environment)

    def perform(self, batch: Batch | None) -> Event:
        return perform(self._number, self._slot, batch)


class RayPool(Pool):
    def __init__(self, workers: int) -> None:
        super().__init__()
        self._workers = workers
        self._actors: dict[int, Any] = {}
        self._exits = ExitStack()

    def start(self, job: Job) -> None:
        self._environment = dict(os.environ)
        self._exits.enter_context(private_ray(self._workers * job.cpus))
        import ray

        self._job = ray.put(job)
        self._actor_class = ray.remote(SlotActor).options(num_cpus=job.cpus, enable_task_events=False)

    def capacity(self, useful: int) -> int:
        return min(useful, self._workers)

    def add(self, slot: int) -> None:
        self._actors[slot] = self._actor_class.remote(slot, self._job, self._environment)
        self._call(slot, None)

    def submit(self, slot: int, batch: Batch) -> None:
        self._call(slot, batch)

    def remove(self, slot: int) -> None:
        import ray

        ray.kill(self._actors.pop(slot))

    def close(self) -> None:
        for slot in list(self._actors):
            with suppress(Exception):
                self.remove(slot)
        self._exits.close()

    def _call(self, slot: int, batch: Batch | None) -> None:
        def report(done: Future[Event]) -> None:
            error = done.exception()
            self.events.put(Voided(slot, f"its actor died ({type(error).__name__})") if error else done.result())

        self._actors[slot].perform.remote(batch).future().add_done_callback(report)
