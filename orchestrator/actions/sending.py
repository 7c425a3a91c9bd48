"""`submit`: choosing between Slurm and the head of a `ray up` cluster."""

from pathlib import Path

from pairsweep.orchestrator.actions.slurm.submitting import Allocation, Queued, queue_run, queue_sweep
from pairsweep.orchestrator.actions.submit import Sent, submit_run, submit_sweep
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.freeze import Request
from pairsweep.orchestrator.pools.choose import check_workers
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.mirror.url import checked_url
from pairsweep.orchestrator.store.run import Run


def send(
    source: Path,
    allocation: Allocation,
    *,
    slurm: bool,
    cluster: Path | None,
    seeds: str,
    out: Path | None,
    mirror: str | None,
) -> Queued | Sent:
    """Submit a sweep, or a run to resume. Slurm's options, or a run that was Slurm's, mean Slurm."""
    folder = RunFolder(source)
    run = Run.open(source) if folder.holds_run() else None
    _check_destinations(run, out, mirror)
    slurm = slurm or allocation.nodes is not None or allocation.sbatch is not None
    if slurm and cluster:
        raise BadInput("--cluster is for `ray up`, and --slurm, --nodes and --sbatch are for Slurm. Choose one.")
    if run and not cluster and (slurm or folder.slurm_job.exists()):
        return queue_run(run, allocation, mirror)
    if slurm:
        return queue_sweep(Request.from_file(source, seeds), allocation, out, mirror)
    cluster = _cluster_file(cluster)
    check_workers(allocation.workers, on_cluster=True)
    if run:
        return submit_run(run, cluster, allocation.workers, mirror)
    return submit_sweep(Request.from_file(source, seeds), cluster, allocation.workers, mirror, out)


def _check_destinations(run: Run | None, out: Path | None, mirror: str | None) -> None:
    if run and out:
        raise BadInput(f"--out is for a sweep, and {run.path} is a run already.")
    if out:
        RunFolder(out).refuse_to_overwrite()
    if mirror is not None:
        checked_url(mirror)


def _cluster_file(given: Path | None) -> Path:
    file = given or Path("cluster.yaml")
    if not file.is_file():
        raise BadInput(f"{file}: no such file. Give --cluster the file that you gave `ray up`, or give --slurm.")
    return file
