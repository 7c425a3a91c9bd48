"""Running what a run still lacks."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import Thread
from time import monotonic
from typing import TYPE_CHECKING, Protocol

import pyarrow as pa

from pairsweep.orchestrator.driver.aggregator import COLUMNS, Aggregator, FirstFailure
from pairsweep.orchestrator.driver.pool import Pool
from pairsweep.orchestrator.driver.progress import Tracker
from pairsweep.orchestrator.driver.recorder import Recorder, Sink
from pairsweep.orchestrator.driver.rounds import Place, by_target
from pairsweep.orchestrator.driver.scheduler import Scheduler
from pairsweep.orchestrator.driver.versions import Versions
from pairsweep.orchestrator.errors import PairsweepError
from pairsweep.orchestrator.preload import preload_report
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.store.status import Progress, write_status
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.reads import Sighting

if TYPE_CHECKING:
    from pairsweep.orchestrator.store.games import GameRecord

_STATUS_SECONDS = 0.9
# Slots that take longer than this to start leave the driver time to import the report.
_QUICK_START_SECONDS = 0.06
# So do rollouts that finish this many a second. The import delays too few of them to show, and the end need not wait.
_MANY_A_SECOND = 200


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
    with _journalled(run, job) as job:
        _drive(run, job, pool, observer, aggregator, _game_record(run, job), sink)


@contextmanager
def driving_rounds(run: Run, job: Job, pool: Pool, observer: Observer) -> Iterator[Callable[[Run, Place], None]]:
    """As `drive`, but yields a function that drives one round of a tuning run. The rounds share the pool's slots."""
    previous = None
    games = _game_record(run, job)

    def play(round: Run, place: Place) -> None:
        nonlocal previous
        own = replace(job, lanes=round.plan.tasks.lanes, layout=round.plan.tasks.layout)
        previous = _drive(round, own, pool, observer, committed(round), games, place=replace(place, previous=previous))

    with _journalled(run, job) as job:
        yield play


def _game_record(run: Run, job: Job) -> "GameRecord | None":
    if not run.plan.tasks.is_match:
        return None
    from pairsweep.orchestrator.store.games import GameRecord

    games = GameRecord(run, job.home)
    games.catch_up()
    return games


@contextmanager
def _journalled(run: Run, job: Job) -> Iterator[Job]:
    # A killed driver leaves its journals behind.
    shutil.rmtree(run.folder.journals, ignore_errors=True)
    try:
        yield replace(job, journal=str(run.folder.journals.resolve() / "slot"))
    finally:
        shutil.rmtree(run.folder.journals, ignore_errors=True)


def _drive(
    run: Run,
    job: Job,
    pool: Pool,
    observer: Observer,
    aggregator: Aggregator,
    games: "GameRecord | None",
    sink: Sink | None = None,
    place: Place | None = None,
) -> Scheduler:
    tracker = Tracker(run.plan, aggregator)
    recorder = Recorder(sink or run.folder.committer(), aggregator, games)
    versions = Versions(run, job)

    def admit(sightings: tuple[Sighting, ...]) -> None:
        versions.admit(by_target(sightings, job) if place else sightings)

    scheduler = Scheduler(job, pool, aggregator.done.missing(run.plan.planned), recorder.record, admit)
    if place:
        scheduler.hold_slots(place.previous)
    notices: list[str] = []
    status_due = 0.0
    preloading = Thread(target=preload_report)

    def report_progress() -> None:
        nonlocal status_due
        while pool.notices:
            notices.append(pool.notices.popleft())
            observer.say(notices[-1])
        for policy, failure in tracker.newly_failing():
            observer.failing(policy, failure)
        progress = tracker.progress(scheduler.slots_by_node(), scheduler.retries)
        if place:
            progress = place.widen(progress)
        observer.show(progress)
        if monotonic() >= status_due:
            status_due = monotonic() + _STATUS_SECONDS
            write_status(run.folder, progress, notices)
        if (progress.per_second or 0) > _MANY_A_SECOND and not (preloading.ident or any(job.layout.timed)):
            preloading.start()

    report_progress()
    recorder.start(report_progress)
    try:
        _start_slots(job, pool, scheduler, place)
        scheduler.run(recorder.check)
        versions.verify_large_folders()
    finally:
        recorder.close()
    if preloading.ident:
        preloading.join()
    run.folder.status.unlink(missing_ok=True)
    return scheduler


def _start_slots(job: Job, pool: Pool, scheduler: Scheduler, place: Place | None) -> None:
    if not (place and place.previous):
        pool.start(job)
    if place:
        # In the first round too, since a cluster starts with the job that it was prepared for.
        pool.switch(job)
    scheduler.resize()
    if not scheduler.nodes and not scheduler.hears_within(_QUICK_START_SECONDS):
        preload_report()
