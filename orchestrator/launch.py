"""Starting and resuming runs: the steps that `run`, `compare`, `confirm` and `resume` share."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pairsweep.orchestrator.driver.placement import Placement, place
from pairsweep.orchestrator.errors import BadInput, Interrupted, Stopped
from pairsweep.orchestrator.plan.fingerprints import changed_files
from pairsweep.orchestrator.plan.freeze import Request, freeze
from pairsweep.orchestrator.store.run import Run, driver_lock, next_run_folder, refuse_to_overwrite, write_run
from pairsweep.orchestrator.terminal.text import command, counted, duration, one_line
from pairsweep.workers.job import Job


@dataclass(frozen=True)
class Options:
    """Where to run, as the user asked."""

    workers: int | None = None
    ray: str | None = None
    no_ray: bool = False

    def place(self, prefers_ray: bool, cpus: int) -> Placement:
        return place(self.ray, self.no_ray, self.workers, prefers_ray=prefers_ray, cpus=cpus)


@contextmanager
def start(request: Request, options: Options, out: Path | None = None) -> Iterator[Run]:
    """Run a sweep to its end. The pool shuts down after the `with` block, so a report need not wait for it."""
    if out:
        refuse_to_overwrite(out)
    sweep = request.sweep
    placement = options.place(sweep.ray, max(policy.cpus for policy in sweep.policies.values()))
    frozen = freeze(request, placement.workers, placement.pool)
    with ExitStack() as held:
        try:
            path = out or next_run_folder(request.home, request.sweep_file)
            path.mkdir(parents=True, exist_ok=True)
            held.enter_context(driver_lock(path))
            refuse_to_overwrite(path)
            run = write_run(path, frozen.plan, frozen.files)
        except OSError as error:
            raise BadInput(f"cannot write to {error.filename or out}: {error.strerror}. Try --out.") from None
        _finish(run, frozen.job, placement, held)
        yield run


@contextmanager
def resume(path: Path, options: Options, home: Path | None = None) -> Iterator[Run]:
    """Run what is missing from a run. `home` is where the sweep's folder is now, if it has moved."""
    run = Run.open(path)
    code = run.plan.code
    project = home.resolve().joinpath(*[".."] * len(Path(code.folder).parts)).resolve() if home else run.project
    with ExitStack() as held:
        held.enter_context(driver_lock(path))
        if changes := list(changed_files(code, project)):
            listed = ", ".join(changes[:10]) + (f", and {len(changes) - 10} more" if len(changes) > 10 else "")
            raise BadInput(
                f"{path} cannot be resumed with other code. In {project}: {listed}.\n"
                f"Restore them ({path / 'code'} has the run's sources), pass --folder if they moved, "
                "or start a new run."
            )
        job = run.job(project)
        _finish(run, job, options.place(run.plan.environment.pool != "none", job.cpus), held)
        yield run


def interrupt_on_signals() -> None:
    """Make SIGTERM and a closed terminal end the command as Ctrl-C does, and let its clean-up finish."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in numbers:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, interrupt)


def _finish(run: Run, job: Job, placement: Placement, held: ExitStack) -> None:
    how = f"Finished rollouts are kept. To go on:\n  {command('resume', run.path)}"
    try:
        from pairsweep.orchestrator.driver.drive import committed, drive
        from pairsweep.orchestrator.terminal.live import LiveView

        if run.plan.reused:
            from pairsweep.orchestrator.store.reuse import copy_reused

            copy_reused(run)
        aggregator = committed(run)
        finished = int(aggregator.finished.sum())
        if finished < run.plan.planned:
            with LiveView(run.path) as view:
                view.say(_header(run, placement, finished))
                drive(run, job, held.enter_context(closing(placement.open())), view, aggregator)
    except (KeyboardInterrupt, SystemExit):  # Ray turns SIGTERM into SystemExit
        raise Interrupted(f"Interrupted, so there is no verdict. {how}") from None
    except (Stopped, OSError) as error:
        raise Stopped(f"Stopped: {error}\n{how}") from None


def _header(run: Run, placement: Placement, finished: int) -> str:
    plan, tasks = run.plan, run.plan.tasks
    names = list(dict.fromkeys(one_line(policy.name) for policy in tasks.policies))
    candidates = ", ".join(names[1:]) if len(names) <= 4 else counted(len(names) - 1, "candidate")
    what = f"{candidates} against {names[0]}" if candidates else names[0]
    deadlines = sorted({lane.deadline for lane in tasks.lanes})
    facts = [
        counted(len(tasks.layout.seeds), f"{one_line(tasks.seed_set)} seed"),
        *([counted(len(tasks.problems), "problem")] if len(tasks.problems) > 1 else []),
        *([f"at {', '.join(plan.sweep.budgets)}"] if plan.sweep.budgets else []),
        f"deadline {' to '.join(dict.fromkeys(map(duration, (deadlines[0], deadlines[-1]))))}",
    ]
    rollouts = counted(plan.planned - finished, "remaining rollout" if finished else "rollout")
    return f"Running {rollouts} with {placement.describe()}\n{what}: {', '.join(facts)}\nResults go to {run.path}\n"
