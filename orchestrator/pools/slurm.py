"""Asking Slurm about a run's job. The job is named after the plan, so no number has to be kept."""

import os
import shutil
import subprocess
from dataclasses import dataclass

from pairsweep.orchestrator.errors import BadInput, PairsweepError
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.text import command

_FIELDS = ("JobID", "State", "Reason", "EndTime", "PreemptTime")


@dataclass(frozen=True)
class SlurmJob:
    number: str
    state: str
    reason: str
    # When its time limit falls, by `time.time`.
    ends: int | None
    preempted: bool

    def describe(self) -> str:
        reason = f" ({self.reason})" if self.state == "PENDING" and self.reason != "None" else ""
        return f"Slurm job {self.number} is {self.state.lower()}{reason}"


def own_job() -> str | None:
    """The number of the job that this process is in."""
    return os.environ.get("SLURM_JOB_ID")


def job_name(run: Run) -> str:
    return f"pairsweep-{run.plan.id}"


def call(*words: str) -> str:
    """Run one of Slurm's commands, and return what it prints."""
    # A user's own defaults for squeue could hide the job.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    if words[0] == "squeue":
        variables["SLURM_TIME_FORMAT"] = "%s"
    done = subprocess.run(words, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise PairsweepError(f"`{words[0]}` failed: {done.stderr.strip()}")
    return done.stdout


def list_jobs(*filters: str) -> list[SlurmJob]:
    columns = ",".join(f"{field}:|" for field in _FIELDS)
    jobs = []
    for line in call("squeue", "--noheader", "--all", f"--Format={columns}", *filters).splitlines():
        number, state, reason, ends, preempted, _ = line.split("|")
        jobs.append(SlurmJob(number, state, reason, int(ends) if ends.isdigit() else None, preempted.isdigit()))
    return jobs


def other_job(run: Run) -> SlurmJob | None:
    """The job that drives a run or waits to, unless this process is in it."""
    if not (run.folder.slurm_job.exists() and shutil.which("squeue")):
        return None
    return next((job for job in list_jobs(f"--name={job_name(run)}") if job.number != own_job()), None)


def refuse_other_job(run: Run) -> None:
    """A shared filesystem's locks may not reach from one node to another, so Slurm is asked too."""
    if job := other_job(run):
        raise BadInput(
            f"{run.path} has a driver already: {job.describe()}. To follow it, or to end it:\n"
            f"  {command('watch', run.path)}\n  scancel {job.number}"
        )
