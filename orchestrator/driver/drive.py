"""Running what a run still lacks."""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from time import monotonic
from typing import Protocol

import pyarrow as pa

from pairsweep.orchestrator.driver.aggregator import COLUMNS, Aggregator, FirstFailure
from pairsweep.orchestrator.driver.pool import Pool
from pairsweep.orchestrator.driver.progress import Tracker
from pairsweep.orchestrator.driver.recorder import Recorder, Sink
from pairsweep.orchestrator.driver.scheduler import Scheduler
from pairsweep.orchestrator.driver.versions import Versions
from pairsweep.orchestrator.errors import PairsweepError
from pairsweep.orchestrator.preload import preload_report
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.store.status import Progress, write_status
from pairsweep.workers.spec.job import Job

_STATUS_SECONDS = 0.9


class Observer(Protocol):
    def show(self, progress: Progress) -> None: ...

    def say(self, text: str) -> None: ...

    def failing(self, policy: str, failure: FirstFailure) -> None:
        """Every rollout of this policy has failed so far."""


def committed(run: Run, batches: Iterable[pa.RecordBatch] | None = None) -> Aggregator:
    """Count the run's rows, or only `batches` of them."""
    aggregator = Aggregator(run.plan)
    try:
        for rows in run.folder.read_rows(COLUMNS) if batches is None else batches:
            aggregator.add(rows)
    except (ValueError, IndexError):
        raise PairsweepError(f"{run.folder.rollouts} holds rows twice, or rows of another run.") from None
    return aggregator


def drive(run: Run, job: Job, pool: Pool, observer: Observer, aggregator: Aggregator, sink: Sink | None = None) -> None:
    """The caller holds the run's lock, and closes the pool. Whatever has finished is committed on leaving."""
    tracker = Tracker(run.plan, aggregator)
    recorder = Recorder(sink or run.folder.committer(), aggregator)
    # A killed driver leaves its journals behind.
    shutil.rmtree(run.folder.journals, ignore_errors=True)
    job = replace(job, journal=str(run.folder.journals.resolve() / "slot"))
    versions = Versions(run, job)
    scheduler = Scheduler(job, pool, aggregator.done.missing(run.plan.planned), recorder.record, versions.admit)
    notices: list[str] = []
    status_due = 0.0

    def report_progress() -> None:
        nonlocal status_due
        while pool.notices:
            notices.append(pool.notices.popleft())
            observer.say(notices[-1])
        for policy, failure in tracker.newly_failing():
            observer.failing(policy, failure)
        progress = tracker.progress(scheduler.slots_by_node(), scheduler.retries)
        observer.show(progress)
        if monotonic() >= status_due:
            status_due = monotonic() + _STATUS_SECONDS
            write_status(run.folder, progress, notices)

    report_progress()
    recorder.start(report_progress)
    try:
        pool.start(job)
        scheduler.resize()
        preload_report()
        scheduler.run(recorder.check)
    finally:
        shutil.rmtree(run.folder.journals, ignore_errors=True)
        recorder.close()
    run.folder.status.unlink(missing_ok=True)
