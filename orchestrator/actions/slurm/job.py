"""What a Slurm job runs: the driver, until the run ends or the job must. Then the job goes back into the queue."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Event

from pairsweep.orchestrator.actions.slurm.nodes import allocated_cores, ray_across_job
from pairsweep.orchestrator.errors import PairsweepError
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.pools.slurm import SlurmJob, call, list_jobs, own_job
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.text import command
from pairsweep.workers.system.processes import python_module

# The driver is stopped this long before the time limit, to commit and to tell the mirror.
_MARGIN_SECONDS = 30
_ASK_SECONDS = 60


class _Limit:
    """The job's time limit, which an administrator or a pre-emption can move."""

    def __init__(self) -> None:
        self._ends: int | None = None
        self._ask_at = 0.0

    def is_near(self) -> bool:
        if time.monotonic() >= self._ask_at:
            self._ask_at = time.monotonic() + _ASK_SECONDS
            if job := _this_job():
                self._ends = job.ends
        return self._ends is not None and time.time() > self._ends - _MARGIN_SECONDS


def _this_job() -> SlurmJob | None:
    with suppress(PairsweepError):  # a controller that does not answer must not end the run
        return next(iter(list_jobs("--states=all", f"--jobs={own_job()}")), None)
    return None


def _drive(run: Run, workers: int, options: list[str], must_stop: Callable[[], bool]) -> int:
    """Resume the run on the job's nodes, and return the driver's exit status."""
    variables = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    with ExitStack() as held:
        nodes = None
        if int(os.environ["SLURM_JOB_NUM_NODES"]) > 1:
            nodes = held.enter_context(ray_across_job())
            variables |= nodes.variables
            pool = [f"--ray={nodes.address}", *([f"--workers={workers}"] if workers else [])]
        else:
            fitting = max(1, allocated_cores() // max(policy.cpus for policy in run.plan.tasks.policies))
            pool = [
                "--ray=local" if run.plan.sweep.ray else "--no-ray",
                f"--workers={min(workers or fitting, fitting)}",
            ]
        resume = [*python_module("pairsweep"), "resume", str(run.path), "--folder=.", *pool, *options]
        driver = subprocess.Popen(resume, env=variables)
        while driver.poll() is None:
            if must_stop() or (nodes and nodes.ended()):
                driver.terminate()
                break
            time.sleep(0.2)
        return driver.wait()


def main(path: str, workers: str, *options: str) -> int:
    ending = Event()
    signal.signal(signal.SIGTERM, lambda *_: ending.set())
    run = Run.open(Path(path))
    # The last driver's would tell `watch` that this one is silent.
    run.folder.status.unlink(missing_ok=True)
    limit = _Limit()
    before = run.folder.count_rows()
    try:
        status = _drive(run, int(workers), list(options), lambda: ending.is_set() or limit.is_near())
    except PairsweepError as error:
        notice(str(error))
        status = error.exit_status
    if status == 0:
        return 0
    job = _this_job()
    if job and job.preempted:
        _requeue("was pre-empted")
    elif limit.is_near() and not ending.is_set():
        if run.folder.count_rows() > before:
            _requeue("is at its time limit")
        else:
            longer = command("submit", run.path, "--sbatch=--time=HH:MM:SS")
            notice(f"No rollout finished within the job's time limit. To give it longer:\n  {longer}")
    return status


def _requeue(why: str) -> None:
    notice(f"The job {why}, and goes back into the queue.")
    try:
        call("scontrol", "requeue", str(own_job()))
    except PairsweepError as error:
        if "pending" not in str(error):  # Slurm was quicker
            notice(str(error))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
