"""Slots held by Ray actors."""

import os
import platform
import sys
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from time import monotonic
from typing import Any

from pairsweep.orchestrator.driver.pool import Event, Pool, Voided
from pairsweep.orchestrator.pools.ray.slot_actor import SlotActor
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.layout import Batch
from pairsweep.workers.system.patches import patch

_CLOSE_SECONDS = 5


def actor_class(plain: type, **options: Any) -> Any:
    """An actor class that nodes need not import."""
    import ray

    ray.cloudpickle.register_pickle_by_value(sys.modules[plain.__module__])
    options["enable_task_events"] = False
    return ray.remote(**options)(plain)


def silence_ray() -> None:
    """Ray reports each dead worker on stdout, where it would spoil `--json`. No option turns that off."""
    from ray._private import worker

    patch(worker, "_worker_logs_enabled", False)


def death(error: BaseException) -> str:
    cause = getattr(error, "cause", None)
    return f"its actor failed: {cause!r}" if cause else "its actor or node died"


class ActorPool(Pool):
    """What a private Ray and a cluster have in common."""

    def __init__(self) -> None:
        super().__init__()
        self._actors: dict[int, Any] = {}
        self._closing: dict[Future[Any], tuple[Any, float]] = {}
        # The lanes and layout that replaced the first job's, and the slots that have been given them.
        self._lineup: Any = None
        self._switched: set[int] = set()

    def start(self, job: Job) -> None:
        import ray

        self._job = ray.put(job)
        self._slot_class = actor_class(SlotActor, num_cpus=job.cpus, max_concurrency=2)

    def switch(self, job: Job) -> None:
        import ray

        self._lineup = ray.put((job.lanes, job.layout))
        self._switched = set()

    def submit(self, slot: int, batch: Batch) -> None:
        self._await(slot, self._perform(slot, batch), self.events.put)

    def ask_back(self, slot: int, batch: Batch) -> None:
        self._await(slot, self._actors[slot].cut_short.remote(batch), self.events.put)

    def remove(self, slot: int) -> None:
        self._release(self._actors.pop(slot))

    def close(self) -> None:
        for slot in list(self._actors):
            self.remove(slot)
        if self._closing:
            wait(self._closing, _CLOSE_SECONDS)
            self._reap()

    def _perform(self, slot: int, batch: Batch) -> Any:
        if self._lineup is None or slot in self._switched:
            return self._actors[slot].perform.remote(batch)
        self._switched.add(slot)
        return self._actors[slot].perform.remote(batch, self._lineup)

    def _release(self, actor: Any) -> None:
        """Let an actor clear up, which `ray.kill` would not."""
        self._closing[actor.close.remote().future()] = actor, monotonic() + _CLOSE_SECONDS

    def _reap(self) -> None:
        """End the actors that have cleared up, and those that cannot: a frozen one would keep its CPU."""
        import ray

        now = monotonic()
        for closed in [closed for closed, (_, limit) in self._closing.items() if closed.done() or now >= limit]:
            ray.kill(self._closing.pop(closed)[0])

    def _await(self, slot: int, call: Any, then: Callable[[Event], None]) -> None:
        # A callback for each call costs the same at any number of slots, which `ray.wait` does not.
        def report(done: Future[Event]) -> None:
            error = done.exception()
            then(Voided(slot, death(error)) if error else done.result())

        call.future().add_done_callback(report)


class RayPool(ActorPool):
    """Actors on a private Ray."""

    def __init__(self, workers: int) -> None:
        super().__init__()
        self._workers = workers
        self._exits = ExitStack()

    def start(self, job: Job) -> None:
        from pairsweep.orchestrator.pools.ray.private import private_ray

        self._environment = dict(os.environ)
        self._exits.enter_context(private_ray(self._workers * job.cpus))
        silence_ray()
        super().start(job)

    def capacity(self, useful: int) -> int:
        self._reap()
        return min(useful, self._workers)

    def add(self, slot: int) -> None:
        actor = self._actors[slot] = self._slot_class.remote(slot, os.getcwd())
        self._await(slot, actor.start.remote(self._job, platform.node(), self._environment), self.events.put)

    def close(self) -> None:
        with self._exits:
            super().close()
