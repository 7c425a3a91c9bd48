"""Sending sweeps to a cluster from a script, and getting their results."""

from pathlib import Path

from pairsweep.orchestrator.actions.fetch import fetch_results
from pairsweep.orchestrator.actions.naming import local_run
from pairsweep.orchestrator.actions.sending import send
from pairsweep.orchestrator.actions.slurm.submitting import Allocation
from pairsweep.orchestrator.api.placing import PathLike
from pairsweep.orchestrator.notices import notice


def submit(
    sweep: PathLike = "sweep.toml",
    *,
    slurm: bool = False,
    nodes: int | None = None,
    sbatch: str | None = None,
    cluster: PathLike | None = None,
    workers: int | None = None,
    seeds: str = "tuning",
    out: PathLike | None = None,
    mirror: str | None = None,
) -> Path:
    """Start a sweep file, or resume a run, as a Slurm job or on a Ray cluster's head. Returns the run's folder."""
    allocation = Allocation(nodes, workers, sbatch)
    source = local_run(sweep)
    sent = send(source, allocation, slurm=slurm, cluster=_path(cluster), seeds=seeds, out=_path(out), mirror=mirror)
    notice(sent.describe())
    return sent.run


def fetch(run: PathLike | None = None, *, out: PathLike | None = None, folder: PathLike | None = None) -> Path:
    """Copy a run's results from the cluster, or from a mirror's URL. Returns the run's folder."""
    return fetch_results(run, _path(folder), _path(out)).path


def _path(name: PathLike | None) -> Path | None:
    return None if name is None else Path(name)
