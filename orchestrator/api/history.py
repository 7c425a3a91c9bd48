"""The history of versions, from a script or a notebook."""

import os
from collections.abc import Sequence
from pathlib import Path

from pairsweep.orchestrator.actions.history.finding import find_version
from pairsweep.orchestrator.actions.history.outputs import Written, write_outputs
from pairsweep.orchestrator.actions.history.prune import Pruned, prune_runs
from pairsweep.orchestrator.actions.history.restore import Restored, restore_version
from pairsweep.orchestrator.actions.history.standings import Ranking, standings_of
from pairsweep.orchestrator.actions.runs import Past, history, ledger_folder
from pairsweep.orchestrator.actions.seeds import list_seeds
from pairsweep.orchestrator.report.seeds import SeedTable
from pairsweep.orchestrator.report.standings import Standings
from pairsweep.orchestrator.scores.features import Breakdown, Texts
from pairsweep.orchestrator.store.newest import named_or_newest
from pairsweep.orchestrator.store.run import Run
from pairsweep.stats.scores import Objective

PathLike = str | os.PathLike[str]


def standings(
    sweep: PathLike | None = None,
    *,
    by: Texts = None,
    where: Texts = None,
    n: int | None = None,
    problem: str | None = None,
    all: bool = False,
    imports: PathLike | Sequence[PathLike] = (),
    objective: Objective | None = None,
) -> Standings:
    """Rank every version that has played a problem. The result has the fields of `pairsweep standings --json`."""
    paths = [Path(imports)] if isinstance(imports, str | os.PathLike) else list(map(Path, imports))
    return standings_of(Ranking(_path(sweep), problem, n, Breakdown.parse(by, where), paths, objective, all))


def restore(run: PathLike | None = None, *, to: PathLike) -> Restored:
    """Write out a version's sources. `run` may be "RUN:POLICY". It never overwrites a file."""
    return restore_version(find_version(run), Path(to))


def outputs(run: PathLike | None = None, *, to: PathLike = "out") -> Written:
    """Write the outputs that a run kept as 0000.txt and so on."""
    return write_outputs(find_version(run), Path(to))


def seeds(
    run: PathLike | None = None,
    *,
    sort: str = "loss",
    where: Texts = None,
    show: str | Sequence[str] = (),
    policy: str | None = None,
    top: int | None = None,
) -> SeedTable:
    """List a run's seeds with both sides' scores, the worst losses first."""
    metrics = [show] if isinstance(show, str) else show
    return list_seeds(Run.open(named_or_newest(run)), policy=policy, sort=sort, where=where, show=metrics, top=top)


def runs(sweep: PathLike | None = None) -> list[Past]:
    """List every look at a folder's seeds, from the earliest on."""
    return history(ledger_folder(_path(sweep)))


def prune(sweep: PathLike | None = None, *, keep: int = 3, dry_run: bool = False) -> Pruned:
    """Delete the finished runs in runs/ but for the newest `keep`. Their standings and sources are kept."""
    return prune_runs(ledger_folder(_path(sweep)), keep, dry_run=dry_run)


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)
