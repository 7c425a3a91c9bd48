"""Choosing where a run's slots live, and how many there are."""

from dataclasses import dataclass
from typing import Literal

from pairsweep.orchestrator.driver.pool import Pool
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.pools.address import MAX_CLUSTER_WORKERS, cluster_address
from pairsweep.orchestrator.pools.ray.releases import has_ray, require_tested_ray
from pairsweep.workers.spec.text import counted
from pairsweep.workers.system.machine import usable_cores

MAX_LOCAL_WORKERS = 1024


@dataclass(frozen=True)
class Placement:
    pool: Literal["local", "cluster", "none"]
    # None when a cluster's size decides.
    workers: int | None
    address: str | None = None

    def describe(self) -> str:
        if self.address:
            workers = f"up to {counted(self.workers, 'worker')}" if self.workers else "elastic workers"
            return f"{workers}, on the Ray cluster at {self.address}"
        where = "without Ray" if self.pool == "none" else "on a private Ray on this machine"
        return f"{counted(self.workers or 1, 'worker')}, {where}"

    def open(self) -> Pool:
        """A cluster is joined at once, so that a wrong address shows before anything is written."""
        if self.address:
            from pairsweep.orchestrator.pools.cluster.pool import ClusterPool

            return ClusterPool(self.address, self.workers)
        assert self.workers
        if self.pool == "none":
            from pairsweep.orchestrator.pools.local import LocalPool

            return LocalPool(self.workers)
        from pairsweep.orchestrator.pools.ray.pool import RayPool

        return RayPool(self.workers)


def place(ray: str | None, no_ray: bool, workers: int | None, *, prefers_ray: bool, cpus: int) -> Placement:
    """`ray`, `no_ray` and `workers` are the command's options. `cpus` is what one slot needs."""
    if ray is not None and no_ray:
        raise BadInput("give --ray or --no-ray, not both.")
    use_ray = ray is not None or (prefers_ray and not no_ray and has_ray())
    if use_ray:
        require_tested_ray()
    address = cluster_address(ray) if use_ray else None
    check_workers(workers, on_cluster=bool(address))
    if address:
        return Placement("cluster", workers, address)
    return Placement("local" if use_ray else "none", workers or max(1, usable_cores() // cpus))


def check_workers(workers: int | None, *, on_cluster: bool) -> None:
    most, where = (MAX_CLUSTER_WORKERS, "a cluster") if on_cluster else (MAX_LOCAL_WORKERS, "one machine")
    if workers is not None and not 1 <= workers <= most:
        raise BadInput(f"--workers must be from 1 to {most} on {where}, not {workers}.")
