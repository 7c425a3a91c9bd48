"""The live view of a run that another process drives."""

import time

from pairsweep.orchestrator.driver.drive import committed
from pairsweep.orchestrator.errors import Interrupted, PairsweepError, Stopped
from pairsweep.orchestrator.pools.slurm import SlurmJob, other_job
from pairsweep.orchestrator.render.live import LiveView
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.store.status import read_status
from pairsweep.orchestrator.text import command, duration
from pairsweep.workers.spec.text import counted

_SILENT_SECONDS = 5
_ASK_SLURM_SECONDS = 10


def follow(run: Run) -> None:
    """Return when the run is complete. Raises `Stopped` when its driver is dead."""
    try:
        with LiveView(run.path, first_line_after=0) as view:
            _show_while_driven(run, view)
    except KeyboardInterrupt:
        raise Interrupted("Stopped watching. The run goes on.") from None
    if run.plan.tuning:
        _end_of_tuning(run)
        return
    finished = int(committed(run).finished.sum())
    planned = run.plan.planned
    if finished < planned:
        status = read_status(run.folder)
        last = f" The last one reported {_ago(status.written_at)} ago, from {status.host}." if status else ""
        if run.folder.driver_log.exists():
            last += f" What it said is in {run.folder.driver_log}."
        raise Stopped(
            f"{run.path} has no driver: it stopped at {finished:,} of {planned:,} rollouts.{last} To go on:\n"
            f"  {command('resume', run.path)}"
        )
    print(f"All {planned:,} rollouts are finished. To see the verdict:\n  {command('report', run.path)}")


def _end_of_tuning(run: Run) -> None:
    from pairsweep.orchestrator.report.tuning import report_tuning

    report = report_tuning(run)
    done = counted(report.rollouts, "rollout")
    if not (report.complete or report.by_user):
        raise Stopped(f"{run.path} has no driver: it stopped after {done}. To go on:\n  {command('resume', run.path)}")
    print(f"The search has ended, after {done}. To see its report:\n  {command('report', run.path)}")


def _ago(moment: float) -> str:
    return duration(max(1, round(time.time() - moment)))


class _Queue:
    """Follows a run's Slurm job, if it has one, without asking the controller too often."""

    def __init__(self, run: Run, view: LiveView) -> None:
        self._run = run
        self._view = view
        self._job: SlurmJob | None = None
        self._ask_at = 0.0

    @property
    def waiting(self) -> bool:
        return self._job is not None and self._job.state != "RUNNING"

    def holds_job(self) -> bool:
        if time.monotonic() >= self._ask_at:
            self._ask_at = time.monotonic() + _ASK_SLURM_SECONDS
            try:
                job = other_job(self._run)
            except PairsweepError as error:
                self._view.say(f"{error} Asking again soon.")
                return True
            if job and job.state != "COMPLETING" and job.describe() != (self._job and self._job.describe()):
                self._view.say(f"{job.describe()}.")
            self._job = job
        return self._job is not None


def _show_while_driven(run: Run, view: LiveView) -> None:
    said = 0
    silent = False
    queue = _Queue(run, view)
    while queue.holds_job() or run.folder.has_driver():
        if queue.waiting:
            time.sleep(0.5)
            continue
        if status := read_status(run.folder):
            for notice in status.notices[max(0, len(status.notices) - status.notice_count + said) :]:
                view.say(notice)
            said = status.notice_count
            was_silent = silent
            silent = time.time() - status.written_at > _SILENT_SECONDS
            if silent and not was_silent:
                view.say(f"The driver is alive, but slow or suspended: it last reported {_ago(status.written_at)} ago.")
            elif was_silent and not silent:
                view.say("The driver is reporting again.")
            view.show(status.progress)
        time.sleep(0.5)
