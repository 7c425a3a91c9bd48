"""From what `run` was told to its request: other seeds, another baseline, a note, and reuse."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.freeze import Request
from pairsweep.orchestrator.freeze.git import commit_of, shallow_advice
from pairsweep.orchestrator.plan.arrangement import seed_set
from pairsweep.orchestrator.store.newest import run_places
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.load import parse_sweep
from pairsweep.orchestrator.sweep.schema import MAX_SEEDS, PolicyTable, SeedSet, Sweep
from pairsweep.workers.spec.job import Problem

if TYPE_CHECKING:
    from pairsweep.orchestrator.store.history import Version


@dataclass(frozen=True)
class Overrides:
    n: int | None = None
    note: str | None = None
    # A git revision, or a version.
    against: str | None = None
    # None leaves it to the sweep, and a path is the one run to reuse.
    reuse: bool | Path | None = None
    # Where the outputs will be written.
    outputs: Path | None = None

    def applied(self, request: Request, out: Path | None) -> Request:
        sweep = request.sweep
        if self.n is not None:
            sweep = _with_count(sweep, request.seed_set, self.n)
        if self.against is not None:
            sweep = _against(sweep, self.against, request.home)
        if self.outputs:
            from pairsweep.orchestrator.actions.history.outputs import check_output_folder

            check_output_folder(sweep, request.home, self.outputs)
            sweep = _keeping_outputs(sweep)
        # Bytes that are not text cannot go into a plan.
        note = (self.note or "").encode(errors="replace").decode() or None
        return replace(request, sweep=sweep, note=note, against=self.against, reuse=self._places(request, out))

    def _places(self, request: Request, out: Path | None) -> tuple[Path, ...]:
        if isinstance(self.reuse, Path):
            return (Run.open(self.reuse).path,)
        if request.sweep.reuse if self.reuse is None else self.reuse:
            return (*run_places(request.home), out.parent if out else Path())
        return ()


def _with_count(sweep: Sweep, name: str, count: int) -> Sweep:
    seeds = seed_set(sweep, name)
    if not 1 <= count <= MAX_SEEDS:
        raise BadInput(f"-n must be from 1 to {MAX_SEEDS:,}, not {count:,}.")
    listed = seeds.seeds
    if listed is None:
        seeds = SeedSet(start=seeds.start, count=count, params=seeds.params, grid=seeds.grid)
    elif count <= len(listed):
        seeds = seeds.only(listed[:count])
    else:
        raise BadInput(f"-n {count}: seeds.{name} lists only {len(listed):,}.")
    return sweep.model_copy(update={"seeds": sweep.seeds | {name: seeds}})


def _keeping_outputs(sweep: Sweep) -> Sweep:
    if not any(table.command for table in sweep.policies.values()):
        raise BadInput("--outputs keeps what commands print, and this sweep has no command.")
    if sweep.problems:
        problems = {name: replace(problem, keep_output="all") for name, problem in sweep.problems.items()}
        return sweep.model_copy(update={"problems": problems})
    return sweep.model_copy(update={"problem": replace(sweep.problem or Problem(), keep_output="all")})


def _against(sweep: Sweep, name: str, home: Path) -> Sweep:
    """The sweep's candidates, or its only policy, with a revision or a version as their baseline."""
    from pairsweep.orchestrator.actions.history.finding import look_up_version

    candidates = {own: table for own, table in sweep.policies.items() if own != sweep.baseline} or sweep.policies
    found = look_up_version(name, home)
    if found and found.history.home != home:
        raise BadInput(f"--against {name}: that run belongs to {found.history.home}, and this sweep to {home}.")
    if found:
        table = version_table(found.comparable().recorded())
    elif name == "auto" or commit_of(name, home):
        table = _revision_table(sweep, candidates, name)
    else:
        advice = shallow_advice(home) or "`pairsweep standings` and `git log --oneline` list them."
        raise BadInput(f'--against: "{name}" is neither a run nor a commit that git knows. {advice}')
    baseline = found.version.name if found else name
    while baseline in candidates:
        baseline += "'"
    return with_policies(sweep, baseline, {baseline: table, **candidates})


def _revision_table(sweep: Sweep, candidates: dict[str, PolicyTable], rev: str) -> PolicyTable:
    """The baseline's table if it is a revision already, or else the candidate's."""
    table = sweep.policies[sweep.baseline]
    if not table.rev:
        own = [one for one in candidates.values() if one.agent not in ("random", "oracle")]
        if len(own) != 1 or own[0].grid:
            raise BadInput(f"--against {rev}: with several candidates, it is unclear which to take from that commit.")
        table = own[0]
    return table.model_copy(update={"rev": rev, "version": None})


def version_table(version: "Version") -> PolicyTable:
    """A table that plays a version of the history, at its own params."""
    keys = {key: value for key, value in version.snapshot.table.items() if key not in ("rev", "grid", "search")}
    keys |= {"params": version.play.params, "version": f"{version.record.id}:{version.policy}"}
    return PolicyTable.model_validate(keys)


def with_policies(sweep: Sweep, baseline: str, tables: dict[str, PolicyTable]) -> Sweep:
    keys: dict[str, Any] = {name: getattr(sweep, name) for name in Sweep.model_fields}
    return parse_sweep(keys | {"baseline": baseline, "policies": tables}, "--against")
