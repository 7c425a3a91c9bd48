"""The actor that holds a slot.

It travels by value and imports pairsweep only in `start`, so that it can say where it is even on a node
that lacks pairsweep.
"""

import fcntl
import os
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pairsweep.orchestrator.driver.pool import Event
    from pairsweep.workers.slot.slot import Slot
    from pairsweep.workers.spec.job import Job, Lane
    from pairsweep.workers.spec.layout import Batch, Layout


class SlotActor:
    def __init__(self, number: int, drivers_folder: str) -> None:
        # Ray puts it first on the path, where a user's queue.py would hide Python's.
        with suppress(ValueError):
            sys.path.remove(drivers_folder)
        self._number = number
        self._slot: Slot | None = None
        self._busy = threading.Lock()

    def locate(self) -> tuple[str, int]:
        import ray

        return ray.get_runtime_context().get_node_id(), os.getpid()

    def start(
        self, job: "Job", node: str, variables: dict[str, str], depot: str | None = None, **paths: Any
    ) -> "Event":
        """`depot` is the folder that the sweep was shipped to, and `paths` are the job's on this node.

        `variables` are the policies' whole environment, or on a cluster what is added to the node's.
        """
        from pairsweep.workers.slot.slot import Slot

        if depot:
            # The folder stays while anyone holds this lock.
            fcntl.flock(os.open(depot, os.O_RDONLY), fcntl.LOCK_SH)
            os.stat(depot)
            variables = {**os.environ, **variables}
            variables.pop("RAY_AUTH_TOKEN", None)
        self._job = replace(job, **paths)
        self._variables = variables
        self._slot = Slot(self._job, node, variables)
        return self.perform(None)

    def perform(self, batch: "Batch | None", lineup: "tuple[tuple[Lane, ...], Layout] | None" = None) -> "Event":
        """With a `lineup`, this batch and the next are of the job with those lanes and that layout."""
        from pairsweep.orchestrator.driver.pool import perform
        from pairsweep.workers.slot.slot import Slot

        assert self._slot
        with self._busy:
            if lineup:
                lanes, layout = lineup
                earlier = self._slot
                self._slot = Slot(replace(self._job, lanes=lanes, layout=layout), earlier.node, self._variables)
                earlier.close()
            return perform(self._number, self._slot, batch)

    def cut_short(self, batch: "Batch") -> "Event":
        from pairsweep.orchestrator.driver.pool import Shortened

        assert self._slot
        return Shortened(self._number, batch, self._slot.cut_short(batch))

    def close(self) -> None:
        """Runs beside a batch in progress, and ends it."""
        if self._slot:
            self._slot.abort()
            with self._busy:
                self._slot.close()
