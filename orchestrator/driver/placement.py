"""Choosing where a run's slots live, and how many there are."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pairsweep.orchestrator.driver.pool import Pool
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.terminal.text import counted
from pairsweep.workers.machine import usable_cores

MAX_LOCAL_WORKERS = 1024
MAX_CLUSTER_WORKERS = 20_000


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
            from pairsweep.orchestrator.cluster.pool import ClusterPool

            return ClusterPool(self.address, self.workers)
        assert self.workers
        if self.pool == "none":
            from pairsweep.orchestrator.driver.local_pool import LocalPool

            return LocalPool(self.workers)
        from pairsweep.orchestrator.driver.ray_pool import RayPool

        return RayPool(self.workers)


def place(ray: str | None, no_ray: bool, workers: int | None, *, prefers_ray: bool, cpus: int) -> Placement:
    """`ray`, `no_ray` and `workers` are the command's options. `cpus` is what one slot needs."""
    if ray is not None and no_ray:
        raise BadInput("give --ray or --no-ray, not both.")
    use_ray = ray is not None or (prefers_ray and not no_ray)
    address = _address(ray) if use_ray else None
    check_workers(workers, on_cluster=bool(address))
    if address:
        return Placement("cluster", workers, address)
    return Placement("local" if use_ray else "none", workers or max(1, usable_cores() // cpus))


def check_workers(workers: int | None, *, on_cluster: bool) -> None:
    most, where = (MAX_CLUSTER_WORKERS, "a cluster") if on_cluster else (MAX_LOCAL_WORKERS, "one machine")
    if workers is not None and not 1 <= workers <= most:
        raise BadInput(f"--workers must be from 1 to {most} on {where}, not {workers}.")


def on_launched_head() -> bool:
    """`ray up` leaves this file on the head."""
    return (Path.home() / "ray_bootstrap_config.yaml").is_file()


def _started_cluster() -> str | None:
    """The address that `ray start` noted on this machine."""
    temporary = os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp"
    for folder in (temporary, "/tmp"):
        if os.access(file := Path(folder, "ray", "ray_current_cluster"), os.R_OK):
            return file.read_text().strip()
    return None


def _address(ray: str | None) -> str | None:
    """The cluster to join, or None for a private Ray. Ray itself is never left to choose."""
    origin, value = "--ray", ray
    if ray in (None, "auto") and os.environ.get("RAY_ADDRESS"):  # as in a Ray job
        origin, value = "RAY_ADDRESS", os.environ["RAY_ADDRESS"]
    if value is None:
        return _started_cluster() if on_launched_head() else None
    if value == "local":
        return None
    if value == "auto":
        if address := _started_cluster():
            return address
        raise BadInput(f"{origin} auto: this machine is in no Ray cluster. Give --ray HOST:PORT, or --ray local.")
    if "://" in value:
        raise BadInput(
            f'{origin}: "{value}" is for Ray Client or the dashboard, but the driver must run on the cluster. '
            "Use `pairsweep submit` or `ray job submit`, or give --ray local."
        )
    found = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", value)
    if not found or not 0 < int(found[1]) < 2**16:
        raise BadInput(f'{origin} must be local, auto or HOST:PORT (such as 10.0.0.5:6379), not "{value}".')
    return value
