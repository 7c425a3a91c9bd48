"""Freeing the space of old runs. Their standings and sources stay in the history."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pairsweep.orchestrator.actions.history.recording import remember
from pairsweep.orchestrator.errors import BadInput, PairsweepError
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.games import GameRecord
from pairsweep.orchestrator.store.history import History
from pairsweep.orchestrator.store.ledger import read_ledger
from pairsweep.orchestrator.store.newest import run_places, shown_path
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.spec.targets import revision_root


@dataclass(frozen=True)
class Pruned:
    runs: list[Path]
    freed_bytes: int


def prune_runs(home: Path, keep: int, *, dry_run: bool = False) -> Pruned:
    """Delete the finished runs in `runs/` but for the newest `keep`, and the builds that only they used."""
    if keep < 0:
        raise BadInput(f"--keep must be 0 or more, not {keep}.")
    history = History(home)
    runs = _runs_of(home)
    old = _old_runs(runs, home, keep)
    others = [run for run in runs if run.path not in {one.path for one in old}]
    try:
        if not dry_run:
            for run in old:
                remember(run)
                if run.plan.tasks.is_match:
                    GameRecord(run, home).catch_up()
        paths = [run.path for run in old] + sorted(_revisions(old) - _revisions(others))
        paths += _unused_executables(history, old, others)
        freed = _size(paths)
        if not dry_run:
            _remove(old, paths)
    except OSError as error:
        raise BadInput(f"cannot prune {error.filename or home}: {error.strerror}.") from None
    return Pruned([shown_path(run.path) for run in old], freed)


def _old_runs(runs: list[Run], home: Path, keep: int) -> list[Run]:
    outcomes = read_ledger(home).outcomes
    own = [run for run in runs if run.path.parent == home / "runs" and not run.path.is_symlink()]
    finished = [run for run in own[keep:] if run.plan.id in outcomes and not run.folder.has_driver()]
    # The history does not hold what a search found.
    return [run for run in finished if not run.plan.tuning]


def _runs_of(home: Path) -> list[Run]:
    """The newest first. One that cannot be opened is left alone."""
    runs = {}
    for folder in (folder for place in run_places(home) for folder in RunFolder.find(place)):
        with suppress(PairsweepError, OSError):
            runs[folder.path] = Run.open(folder.path)
    return sorted((run for run in runs.values() if run.home.resolve() == home), key=lambda run: -run.plan.created)


def _revisions(runs: list[Run]) -> set[Path]:
    return {run.home / revision_root(one) for run in runs for one in run.plan.tasks.policies if one.commit}


def _unused_executables(history: History, old: list[Run], others: list[Run]) -> list[Path]:
    """The history's copies of what only the old runs built. Their sources can make them again."""
    built = {content for run in old for content in run.plan.code.frozen.values()}
    built -= {content for run in others for content in run.plan.code.frozen.values()}
    for snapshot in (one for record in history.records() for one in record.snapshots.values()):
        sources = {content for name, content in snapshot.files.items() if name not in snapshot.built}
        # Without sources, the executable is all that there is of a version.
        built -= sources or set(snapshot.files.values())
    return [history.file(content) for content in built]


def _size(paths: list[Path]) -> int:
    """The bytes that deleting these frees. A file with a link elsewhere frees none."""
    files = [path for path in paths if path.is_file()]
    files += [Path(folder, name) for path in paths for folder, _, names in os.walk(path) for name in names]
    links: dict[int, list[os.stat_result]] = {}
    for status in map(os.lstat, files):
        links.setdefault(status.st_ino, []).append(status)
    return sum(own[0].st_size for own in links.values() if len(own) == own[0].st_nlink)


def _remove(runs: list[Run], paths: list[Path]) -> None:
    # First, so that a kill leaves no run with some of its rows.
    for run in runs:
        run.folder.plan.unlink()
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
