"""Choosing where a run's slots live, and how many there are."""

from dataclasses import dataclass
from typing import Literal

from pairsweep.orchestrator.driver.pool import Pool
from pairsweep.orchestrator.errors import BadInput
from pairsweep.workers.machine import usable_cores

MAX_LOCAL_WORKERS = 1024


@dataclass(frozen=True)
class Placement:
    pool: Literal["local", "cluster", "none"]
    # None when a cluster's size decides.
    workers: int | None

    def describe(self) -> str:
        workers = f"{self.workers} worker{'s' * (self.workers != 1)}"
        return f"{workers}, {'without Ray' if self.pool == 'none' else 'on a private Ray on this machine'}"

    def open(self) -> Pool:
        assert self.workers
        if self.pool == "none":
            from pairsweep.orchestrator.driver.local_pool import LocalPool

            return LocalPool(self.workers)
        from pairsweep.orchestrator.driver.ray_pool import RayPool

        return RayPool(self.workers)


def place(ray: str | None, no_ray: bool, workers: int | None, *, prefers_ray: bool, cpus: int) -> Placement:
    """`ray`, `no_ray` and `workers` are the command's options. `cpus` is what one slot needs."""
    if ray and no_ray:
        raise BadInput("give --ray or --no-ray, not both.")
    if workers is not None and not 1 <= workers <= MAX_LOCAL_WORKERS:
        raise BadInput(f"--workers must be from 1 to {MAX_LOCAL_WORKERS} on one machine, not {workers}.")
    use_ray = bool(ray) or (prefers_ray and not no_ray)
    return Placement("local" if use_ray else "none", workers or max(1, usable_cores() // cpus))
