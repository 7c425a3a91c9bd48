"""Starting and resuming runs: the steps that `run`, `compare`, `confirm` and `resume` share."""

import platform
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pairsweep.orchestrator.driver.pool import Pool
from pairsweep.orchestrator.errors import BadInput, Interrupted, Stopped
from pairsweep.orchestrator.freeze.environment import installed_packages
from pairsweep.orchestrator.freeze.fingerprints import refuse_undecodable
from pairsweep.orchestrator.freeze.freeze import Frozen, Request, freeze, point_out_crowding
from pairsweep.orchestrator.freeze.site import site_for
from pairsweep.orchestrator.notices import holding_notices, notice, release_notices
from pairsweep.orchestrator.plan.model import Tuning
from pairsweep.orchestrator.pools.choose import Placement, place
from pairsweep.orchestrator.pools.slurm import refuse_other_job
from pairsweep.orchestrator.protocol.looks import record_look
from pairsweep.orchestrator.store.altered import is_check_pending
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.mirror.url import mirror_of, note_mirror
from pairsweep.orchestrator.store.newest import mark_newest
from pairsweep.orchestrator.store.run import Run, project_around, write_run
from pairsweep.orchestrator.text import command, duration
from pairsweep.workers.slot.fork_servers import FORK_SERVERS
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.text import counted, one_line

if TYPE_CHECKING:
    from pairsweep.orchestrator.freeze.rechecks import Rechecker
    from pairsweep.orchestrator.report.model import Report


@dataclass(frozen=True)
class PoolChoice:
    """Where to run and to keep a copy, as the user asked."""

    workers: int | None = None
    ray: str | None = None
    no_ray: bool = False
    # The URL to which the run is copied as it goes.
    mirror: str | None = None

    def place(self, prefers_ray: bool, cpus: int) -> Placement:
        return place(self.ray, self.no_ray, self.workers, prefers_ray=prefers_ray, cpus=cpus)


@dataclass(frozen=True)
class Completed:
    run: Run
    report: "Report"


@dataclass(frozen=True)
class Launched:
    """A run that is locked, with a pool that is ready to start."""

    run: Run
    job: Job
    placement: Placement
    pool: Pool


@contextmanager
def start(request: Request, options: PoolChoice, out: Path | None = None) -> Iterator[Completed]:
    """Run a sweep to its end. The pool shuts down after the `with` block, so a report need not wait for it."""
    with launch(request, options, out) as launched:
        yield _finish(launched)


@contextmanager
def resume(
    path: Path, options: PoolChoice, home: Path | None = None, *, other_packages: bool = False
) -> Iterator[Completed]:
    """Run what is missing from a run. `home` is where the sweep's folder is now, if it has moved."""
    with relaunch(path, options, home, other_packages=other_packages) as launched:
        yield _finish(launched)


@contextmanager
def launch(
    request: Request, options: PoolChoice, out: Path | None = None, tuning: Tuning | None = None
) -> Iterator[Launched]:
    """Freeze a request, record its look and write its folder. Notices are held back until `release_notices`."""
    if out:
        refuse_undecodable([str(out.absolute())])
        RunFolder(out).refuse_to_overwrite()
    sweep = request.sweep
    placement = options.place(sweep.ray, max(policy.cpus for policy in sweep.policies.values()))
    with ExitStack() as held:
        held.enter_context(FORK_SERVERS.started_early())
        held.enter_context(holding_notices())
        pool = held.enter_context(closing(placement.open()))
        frozen = freeze(request, placement.workers, placement.pool)
        frozen = replace(frozen, plan=frozen.plan.model_copy(update={"tuning": tuning}))
        job = frozen.job
        pool.prepare(frozen.plan, job)
        run = held.enter_context(new_run(request, frozen, out, options.mirror))
        held.enter_context(_mirroring(run, job.home, pool))
        yield Launched(run, job, placement, pool)


@contextmanager
def new_run(request: Request, frozen: Frozen, out: Path | None, mirror: str | None) -> Iterator[Run]:
    """Record a plan's look and write its folder, which is locked while the block lasts."""
    if mirror is not None:
        from pairsweep.orchestrator.actions.mirror.keeping import claim_mirror

        claim_mirror(mirror, frozen.plan)
    with ExitStack() as held:
        try:
            folder = RunFolder(out) if out else RunFolder.make_next(request.home, request.sweep_file)
            folder.path.mkdir(parents=True, exist_ok=True)
            held.enter_context(folder.locked())
            folder.refuse_to_overwrite()
            with folder.removed_on_failure():
                note_mirror(folder, mirror)
                run = write_run(folder, record_look(frozen.plan, folder.path), frozen.files)
        except OSError as error:
            raise BadInput(f"cannot write to {error.filename or out}: {error.strerror}. Try --out.") from None
        mark_newest(folder, request.home)
        yield run


def meet_mirror(run: Run, project: Path, given: str | None) -> None:
    """Give a locked run the mirror that was asked for, if any, and take the rows of a mirror that has more."""
    url = mirror_of(run.folder) if given is None else given
    if url is None:
        return
    from pairsweep.orchestrator.actions.mirror.keeping import catch_up, claim_mirror

    if given is not None:
        claim_mirror(given, run.plan)
        note_mirror(run.folder, given)
    catch_up(run, project, url)


def _mirroring(run: Run, home: Path, pool: Pool) -> AbstractContextManager[None]:
    if not (url := mirror_of(run.folder)):
        return nullcontext()
    from pairsweep.orchestrator.actions.mirror.keeping import mirroring

    return mirroring(run, home, url, pool.notices.append)


@contextmanager
def relaunch(
    path: Path, options: PoolChoice, home: Path | None = None, *, other_packages: bool = False
) -> Iterator[Launched]:
    """As `launch`, for a run that exists. Refuses one whose code or packages have changed."""
    run = Run.open(path)
    code = run.plan.code
    project = project_around(run.plan, home) if home else run.project
    refuse_other_job(run)
    with ExitStack() as held:
        held.enter_context(run.folder.locked())
        meet_mirror(run, project, options.mirror)
        refuse_other_code(run, project)
        job = run.job(project)
        environment = run.plan.environment
        built_for = f"{environment.system.split()[0]} {environment.architecture}"
        if code.built and built_for != f"{platform.system()} {platform.machine()}":
            raise BadInput(
                f"{path} runs {code.built[0]}, which was built for {built_for}. Resume it on such a machine."
            )
        placement = options.place(environment.pool != "none", job.cpus)
        held.enter_context(holding_notices())
        point_out_crowding(run.plan, placement.workers, placement.pool)
        pool = held.enter_context(closing(placement.open()))
        site = site_for(run.plan.sweep, job.home, environment.packages, ships=placement.pool == "cluster")
        job = replace(job, site=site)
        if not other_packages:
            _refuse_other_packages(run, job)
        if placement.pool != "cluster" and not is_finished(run):
            _refuse_unseen_change(run, project)
        pool.prepare(run.plan, job)
        held.enter_context(_mirroring(run, job.home, pool))
        yield Launched(run, job, placement, pool)


def is_finished(run: Run) -> bool:
    """Whether a run has nothing left to play."""
    if run.plan.tuning:
        from pairsweep.orchestrator.report.tuning import report_tuning

        return report_tuning(run).complete
    from pairsweep.orchestrator.driver.drive import committed
    from pairsweep.orchestrator.freeze.rechecks import pending_rechecks

    is_unchecked = pending_rechecks(run) or is_check_pending(run)
    return int(committed(run).finished.sum()) == run.plan.planned and not is_unchecked


def refuse_other_code(run: Run, project: Path) -> None:
    from pairsweep.orchestrator.freeze.reads import RunReads

    if changes := RunReads(run, project).hindrances():
        listed = ", ".join(changes[:10]) + (f", and {len(changes) - 10} more" if len(changes) > 10 else "")
        raise BadInput(
            f"{run.path} cannot be resumed with other code. In {project}: {listed}.\n"
            f"Restore them ({run.folder.code} has the run's sources), pass --folder if they moved, "
            "or start a new run."
        )


def _refuse_unseen_change(run: Run, project: Path) -> None:
    from pairsweep.orchestrator.freeze.reads import RunReads
    from pairsweep.orchestrator.freeze.replays import unseen_change

    if change := unseen_change(run, project=project):
        raise BadInput(f"{run.path} cannot be resumed: {change}")
    RunReads(run, project).record_other_variables()


def _refuse_other_packages(run: Run, job: Job) -> None:
    then = run.plan.environment.packages
    now = installed_packages()
    if then == now:
        return
    from pairsweep.orchestrator.pools.cluster.needs import Needs

    # Arrow only stores the rows.
    used = [name for name in Needs(job).packages if name in then and name != "pyarrow"]
    if changes := [f"{name} was {then[name]} and is {now.get(name)}" for name in used if then[name] != now.get(name)]:
        raise BadInput(
            f"{run.path} cannot be resumed with other packages: {'; '.join(changes)}.\n"
            "Install those versions, or pass --other-packages if they cannot change a score."
        )


@contextmanager
def resumable(run: Run, lacking: str = "verdict") -> Iterator[None]:
    """Add the command that goes on to whatever stops a run."""
    how = f"Finished rollouts are kept. To go on:\n  {command('resume', run.path)}"
    try:
        yield
    except (KeyboardInterrupt, SystemExit):  # while it starts, Ray turns SIGTERM into SystemExit
        raise Interrupted(f"Interrupted, so there is no {lacking}. {how}") from None
    except (Stopped, OSError) as error:
        raise Stopped(f"Stopped: {error}\n{how}") from None


def _finish(launched: Launched) -> Completed:
    run = launched.run
    with resumable(run):
        from pairsweep.orchestrator.driver.drive import committed, drive
        from pairsweep.orchestrator.render.live import LiveView

        rechecker = _copy_reused(run)
        aggregator = committed(run, rechecker.other_rows() if rechecker else None)
        finished = int(aggregator.finished.sum())
        notices = release_notices()
        if finished == run.plan.planned:
            sys.stderr.write(notices)
        else:
            # From here on, a fetch would mix two drivers' rows.
            run.folder.submission.unlink(missing_ok=True)
            with LiveView(run.path) as view:
                view.say(_header(run, launched.placement, finished) + notices)
                drive(run, launched.job, launched.pool, view, aggregator, rechecker)
        # Imported last, so that it loads while the hosts start or end.
        from pairsweep.orchestrator.actions.report import close_run

        return Completed(run, close_run(run))


def _copy_reused(run: Run) -> "Rechecker | None":
    """Copy the rollouts that the run reuses. Returns what plays a few of them again, if any are still to be."""
    if not run.plan.copies:
        return None
    from pairsweep.orchestrator.freeze.copying import copy_reused
    from pairsweep.orchestrator.freeze.rechecks import Rechecker

    copy_reused(run)
    rechecker = Rechecker(run)
    if not rechecker:
        return None
    notice(f"Playing {counted(len(rechecker), 'reused rollout')} again, as a check")
    return rechecker


def _header(run: Run, placement: Placement, finished: int) -> str:
    plan = run.plan
    tasks = run.plan.tasks
    names = list(dict.fromkeys(one_line(policy.name) for policy in tasks.policies))
    candidates = ", ".join(names[1:]) if len(names) <= 4 else counted(len(names) - 1, "candidate")
    what = f"{candidates} against {names[0]}" if candidates else names[0]
    deadlines = sorted({lane.deadline for lane in tasks.lanes})
    facts = [counted(len(tasks.layout.seeds), f"{one_line(tasks.seed_set)} seed")]
    if len(tasks.problems) > 1:
        facts.append(counted(len(tasks.problems), "problem"))
    if plan.sweep.budgets:
        facts.append(f"at {', '.join(plan.sweep.budgets)}")
    facts.append(f"deadline {' to '.join(dict.fromkeys(map(duration, (deadlines[0], deadlines[-1]))))}")
    rollouts = counted(plan.planned - finished, "remaining rollout" if finished else "rollout")
    return f"Running {rollouts} with {placement.describe()}\n{what}: {', '.join(facts)}\nResults go to {run.path}\n"
