"""From a sweep to its frozen plan. Whatever is wrong with the user's input shows here, before a run exists."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.checkpoints import played_checkpoints
from pairsweep.orchestrator.freeze.environment import record_environment
from pairsweep.orchestrator.freeze.fingerprints import Dependencies, fingerprint, refuse_undecodable
from pairsweep.orchestrator.freeze.origins import freeze_sources, origins_of
from pairsweep.orchestrator.freeze.policies import expand_policies
from pairsweep.orchestrator.freeze.programs.versions import (
    add_revision_files,
    point_out_twins,
    refuse_todays_code,
)
from pairsweep.orchestrator.freeze.site import site_for
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan.arrangement import arrange
from pairsweep.orchestrator.plan.model import Plan, Tasks
from pairsweep.orchestrator.plan.points import Point, at_points
from pairsweep.orchestrator.plan.seeds import refuse_overlap
from pairsweep.orchestrator.store.ledger import read_ledger
from pairsweep.orchestrator.sweep.cases import cases_of
from pairsweep.orchestrator.sweep.load import load_sweep
from pairsweep.orchestrator.sweep.schema import Sweep
from pairsweep.workers.spec.job import Job, Policy
from pairsweep.workers.spec.text import counted
from pairsweep.workers.system.machine import usable_cores


@dataclass(frozen=True)
class Request:
    """A sweep, the folder that its paths are relative to, and which part of it to run."""

    sweep: Sweep
    home: Path
    sweep_file: str | None = None
    seed_set: str = "tuning"
    # Narrows the grid points and checkpoints. It must keep the baseline.
    keep: Callable[[Policy], bool] | None = None
    # For the tables that it names, the values of their searched params to run.
    points: Mapping[str, Sequence[Point]] = field(default_factory=dict)
    confirms: str | None = None
    # Whether its earlier versions passed in that run, to which `confirm` holds them before any seed is spent.
    versions_checked: bool = False
    seen_games: Sequence[str] = ()
    note: str | None = None
    # What `--against` made the baseline.
    against: str | None = None
    # Runs, or folders of runs, whose matching rollouts are copied instead of run.
    reuse: tuple[Path, ...] = ()
    # An earlier run's executables, by absolute path, to freeze in place of what the builds make.
    kept_builds: Mapping[str, bytes] = field(default_factory=dict)
    # An earlier run's versions, in which to install the sweep's extra packages.
    packages: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def from_file(path: Path, seed_set: str = "tuning") -> "Request":
        path = path / "sweep.toml" if path.is_dir() else path
        return Request(load_sweep(path), Path(os.path.realpath(path.parent)), path.name, seed_set)


@dataclass(frozen=True)
class Frozen:
    """A plan, with the text of the files that it froze."""

    plan: Plan
    files: dict[str, bytes]
    # The folder of the sweep's extra packages, if they had to be installed.
    site: str | None

    @property
    def job(self) -> Job:
        return replace(self.plan.job(self.files), site=self.site)


def freeze(request: Request, workers: int | None = 1, pool: Literal["local", "cluster", "none"] = "none") -> Frozen:
    """Build, load and fingerprint all that a request needs, for a run with these workers. Raises `BadInput`."""
    sweep = request.sweep
    home = request.home
    # An overlapping holdout or a damaged ledger is refused before any work.
    refuse_overlap(sweep, request.sweep_file or "seeds")
    refuse_undecodable([os.path.join(home, request.sweep_file or "")])
    read_ledger(home)
    site = site_for(sweep, home, request.packages, ships=pool == "cluster")
    found = Dependencies()
    try:
        kept = list(filter(request.keep, expand_policies(sweep, home)))
        policies = at_points(played_checkpoints(kept, sweep, request.seed_set), request.points, sweep)
        tasks = arrange(sweep, policies, request.seed_set)
        tasks = tasks.model_copy(update={"cases": cases_of(sweep, tasks.seeds, home)})
        if _has_programs(tasks):
            from pairsweep.orchestrator.freeze.programs.prepare import prepare_programs

            prepare_programs(tasks, home, found, request.kept_builds)
        add_revision_files(sweep, policies, home, found)
        sources = freeze_sources(policies, home, found)
        created = time.time()
        code, files = fingerprint(sweep, tasks, home, found, site)
        refuse_todays_code(policies, home, found)
    except BadInput as error:
        raise BadInput(f"{request.sweep_file}: {error}" if request.sweep_file else str(error)) from None
    plan = Plan(
        id=os.urandom(8).hex(),
        created=created,
        sweep_file=request.sweep_file,
        sweep=sweep,
        tasks=tasks,
        code=code,
        environment=record_environment(home, workers, pool, site),
        confirms=request.confirms,
        seen_games=list(request.seen_games),
        note=request.note,
        against=request.against,
    )
    plan = plan.model_copy(update={"origins": origins_of(plan, found, sources)})
    if any(table.version for table in sweep.policies.values()):
        from pairsweep.orchestrator.freeze.kept_reads import refuse_other_imports

        refuse_other_imports(plan, found)
        plan = plan.model_copy(update={"checks_versions": not (request.versions_checked or request.points)})
    point_out_crowding(plan, workers, pool)
    if not request.points:  # samples of a search are not compared with anything
        point_out_twins(plan)
    if request.reuse:
        from pairsweep.orchestrator.freeze.reuse import with_reuse

        plan = with_reuse(plan, request.reuse)
    return Frozen(plan, files, site)


def _has_programs(tasks: Tasks) -> bool:
    if any(problem.build for problem in tasks.problems):
        return True
    return any(policy.traits.runs_in_child or policy.build for policy in tasks.policies)


def point_out_crowding(plan: Plan, workers: int | None, pool: str) -> None:
    timed = plan.sweep.deadline or any(lane.timed for lane in plan.tasks.lanes)
    if not timed or not workers or pool == "cluster":
        return
    cores = usable_cores()
    fitting = max(1, cores // max(policy.cpus for policy in plan.tasks.policies))
    if workers > fitting:
        notice(
            f"Warning: {workers} workers share {counted(cores, 'core')}, so timed rollouts will get less done and may "
            f"pass their deadline. Try --workers {fitting}."
        )
