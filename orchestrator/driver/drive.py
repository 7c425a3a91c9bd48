"""Running what a run still lacks."""

from typing import Protocol

from pairsweep.orchestrator.driver.aggregator import COLUMNS, Aggregator, FirstFailure
from pairsweep.orchestrator.driver.pool import Pool
from pairsweep.orchestrator.driver.progress import Progress, Tracker
from pairsweep.orchestrator.driver.recorder import Recorder
from pairsweep.orchestrator.driver.scheduler import Scheduler
from pairsweep.orchestrator.errors import PairsweepError
from pairsweep.orchestrator.store.partitions import Committer, read_rows
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.job import Job


class Observer(Protocol):
    def show(self, progress: Progress) -> None: ...

    def failing(self, policy: str, failure: FirstFailure) -> None:
        """Every rollout of this policy has failed so far."""


def committed(run: Run) -> Aggregator:
    aggregator = Aggregator(run.plan)
    try:
        for rows in read_rows(run.rollouts, COLUMNS):
            aggregator.add(rows)
    except (ValueError, IndexError):
        raise PairsweepError(f"{run.rollouts} holds rows twice, or rows of another run.") from None
    return aggregator


def drive(run: Run, job: Job, pool: Pool, observer: Observer, aggregator: Aggregator) -> None:
    """The caller holds the run's lock, and closes the pool. Whatever has finished is committed on leaving."""
    tracker = Tracker(run.plan, aggregator)
    recorder = Recorder(Committer(run.rollouts), aggregator)
    scheduler = Scheduler(job, pool, aggregator.done.missing(run.plan.planned), recorder.record)

    def report_progress() -> None:
        for policy, failure in tracker.newly_failing():
            observer.failing(policy, failure)
        observer.show(tracker.progress(scheduler.slots_by_node(), scheduler.retries))

    report_progress()
    recorder.start(report_progress)
    try:
        pool.start(job)
        scheduler.run(recorder.check)
    finally:
        recorder.close()
