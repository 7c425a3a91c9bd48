"""Finding the run that a command means when it names none."""

import json
import os
from contextlib import suppress
from pathlib import Path

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.files import replace_file
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.store.cache import cache_folder
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.ledger import LEDGER
from pairsweep.orchestrator.text import command
from pairsweep.workers.spec.text import one_line

_POINTER = "newest"


def nearest_home() -> Path:
    """The working folder, or the nearest one above it that has a sweep or a ledger."""
    here = Path.cwd()
    marks = (LEDGER, "sweep.toml", "pahcer_config.toml")
    return next((folder for folder in (here, *here.parents) if any((folder / mark).exists() for mark in marks)), here)


def mark_newest(folder: RunFolder, home: Path) -> None:
    """Remember where a run is, since `--out` may put it anywhere."""
    with suppress(OSError, BadInput):
        replace_file(cache_folder(home) / _POINTER, os.fsencode(folder.path.resolve()), durable=False)


def run_places(home: Path) -> list[Path]:
    """The folders in which a sweep's runs are looked for."""
    places = [home / "runs", home, Path.cwd()]
    with suppress(OSError):
        newest = Path(os.fsdecode((home / ".pairsweep" / _POINTER).read_bytes()))
        places.append(newest)
    return list(dict.fromkeys(places))


def newest_run() -> Path:
    """The run that began last. Says which it is."""
    home = nearest_home()
    began = {}
    for folder in (folder for place in run_places(home) for folder in RunFolder.find(place)):
        with suppress(OSError, ValueError, LookupError, TypeError):
            began[folder.path] = float(json.loads(folder.plan.read_bytes())["created"])
    if not began:
        raise BadInput(f"there is no run in {home}. Name one, or start one with `pairsweep run`.")
    path = shown_path(max(began, key=began.__getitem__))
    notice(one_line(f"Using {path}, the newest run."))
    return path


def named_or_newest(run: str | os.PathLike[str] | None) -> Path:
    """The run's folder. Standings leave "runs/" out of a name, and so may the user."""
    if run is None:
        return newest_run()
    inside = nearest_home() / "runs" / run
    if os.path.lexists(run):
        return Path(run)
    if os.path.exists(RunFolder(inside).plan):
        return shown_path(inside)
    _refuse_pruned(os.fspath(run))
    return Path(run)


def _refuse_pruned(name: str) -> None:
    """Standings still list a run that was deleted, so say what is left of it."""
    from pairsweep.orchestrator.store.history import History

    version = History(nearest_home()).find(name)
    if version and not version.record.stamp and not (nearest_home() / version.record.name).exists():
        raise BadInput(
            f"{name} was pruned or moved, and only its scores and sources are left. To run it again, copy its files "
            f"over the working tree:\n  {command('restore', name, '--to', 'FOLDER')}"
        )


def shown_path(path: Path) -> Path:
    """A path as the user would type it."""
    return Path(os.path.relpath(path)) if path.is_relative_to(Path.cwd()) else path
