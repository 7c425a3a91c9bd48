"""Putting a run in Slurm's queue."""

import os
import shlex
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from pairsweep.orchestrator.actions.run import is_finished, meet_mirror, new_run, refuse_other_code
from pairsweep.orchestrator.errors import BadInput, PairsweepError
from pairsweep.orchestrator.files import replace_file
from pairsweep.orchestrator.freeze.freeze import Request, freeze
from pairsweep.orchestrator.pools.choose import check_workers
from pairsweep.orchestrator.pools.slurm import call, job_name, own_job, refuse_other_job
from pairsweep.orchestrator.store.run import Run, project_around
from pairsweep.orchestrator.text import command
from pairsweep.workers.system.processes import python_module


@dataclass(frozen=True)
class Allocation:
    """What a job asks for: whole nodes, or else a core for each worker wherever it is free, or else one node."""

    nodes: int | None = None
    workers: int | None = None
    # More of sbatch's options, as a shell would take them.
    sbatch: str | None = None

    def options(self, cpus: int) -> list[str]:
        """sbatch's options. `cpus` is what one slot needs."""
        check_workers(self.workers, on_cluster=True)
        if self.nodes is not None and self.nodes < 1:
            raise BadInput(f"--nodes must be at least 1, not {self.nodes}.")
        try:
            more = shlex.split(self.sbatch or "")
        except ValueError as error:
            raise BadInput(f"--sbatch: {str(error).lower()}.") from None
        if self.workers and not self.nodes:
            return [f"--ntasks={self.workers}", f"--cpus-per-task={cpus}", "--threads-per-core=1", *more]
        return [f"--nodes={self.nodes or 1}", "--exclusive", *more]


@dataclass(frozen=True)
class Queued:
    run: Path
    job: str

    def describe(self) -> str:
        return (
            f"Submitted {self.run} as Slurm job {self.job}. To follow it:\n  {command('watch', self.run)}\n"
            f"To stop it, keeping its results:\n  scancel {self.job}"
        )


def queue_sweep(request: Request, allocation: Allocation, out: Path | None, mirror: str | None) -> Queued:
    """Freeze a sweep here, so that its mistakes show now, and leave its rollouts to a job."""
    _try_out(allocation.options(max(policy.cpus for policy in request.sweep.policies.values())))
    with new_run(request, freeze(request, allocation.workers, "cluster"), out, mirror) as run:
        _remember(run, allocation)
    return _queue(run, request.home, allocation, [])


def queue_run(
    run: Run, asked: Allocation, mirror: str | None = None, home: Path | None = None, *, other_packages: bool = False
) -> Queued:
    """Leave what a run lacks to a job. What is not `asked` is as in the run's last job."""
    allocation = _remembered(run)
    if asked.nodes is not None or asked.workers is not None:
        allocation = replace(allocation, nodes=asked.nodes, workers=asked.workers)
    if asked.sbatch is not None:
        allocation = replace(allocation, sbatch=asked.sbatch)
    _try_out(allocation.options(_cpus(run)))
    refuse_other_job(run)
    project = project_around(run.plan, home) if home else run.project
    with run.folder.locked():
        meet_mirror(run, project, mirror)
        refuse_other_code(run, project)
        _remember(run, allocation)
    return _queue(run, project / run.plan.code.folder, allocation, ["--other-packages"] if other_packages else [])


def belongs_in_queue(run: Run) -> bool:
    """Whether a run of Slurm's has rollouts left, and this is a login node, where they must not be played unasked."""
    on_login_node = not own_job() and bool(shutil.which("sbatch"))
    return on_login_node and run.folder.slurm_job.exists() and not is_finished(run)


def _cpus(run: Run) -> int:
    return max(policy.cpus for policy in run.plan.tasks.policies)


def _try_out(options: list[str]) -> None:
    """Refuse a job that Slurm would, before a run exists."""
    if not shutil.which("sbatch"):
        raise BadInput("there is no `sbatch` on this machine. Submit from the cluster's login node.")
    try:
        call("sbatch", "--test-only", *options, "--wrap=true")
    except PairsweepError as error:
        raise BadInput(f"Slurm refuses a job with {shlex.join(options)}.\n{error}") from None


def _remember(run: Run, allocation: Allocation) -> None:
    replace_file(run.folder.slurm_job, TypeAdapter(Allocation).dump_json(allocation, indent=1))


def _remembered(run: Run) -> Allocation:
    try:
        return TypeAdapter(Allocation).validate_json(run.folder.slurm_job.read_bytes())
    except FileNotFoundError:
        return Allocation()
    except ValidationError:
        raise BadInput(f"{run.folder.slurm_job} is damaged. Delete it, and give the job's options again.") from None


def _queue(run: Run, home: Path, allocation: Allocation, resume_options: list[str]) -> Queued:
    job = [*python_module("pairsweep.orchestrator.actions.slurm.job"), os.path.abspath(run.path)]
    # In the name of its output, Slurm takes % for a pattern.
    log = os.path.abspath(run.folder.driver_log).replace("%", "%%")
    fixed = [
        f"--job-name={job_name(run)}",
        f"--chdir={os.path.abspath(home)}",
        f"--output={log}",
        "--open-mode=append",
        "--export=ALL",
        "--requeue",
        "--no-kill",
        "--parsable",
        f"--wrap=exec {shlex.join([*job, str(allocation.workers or 0), *resume_options])}",
    ]
    try:
        number = call("sbatch", *allocation.options(_cpus(run)), *fixed)
    except PairsweepError as error:
        raise PairsweepError(f"{error}\nTo submit it again:\n  {command('resume', run.path)}") from None
    return Queued(run.path, number.strip().partition(";")[0])
