"""Bringing a run's folder up to date with its mirror."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.files import replace_file
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.ledger import merge_ledger
from pairsweep.orchestrator.store.mirror.remote import Index, Remote, StoredFile, digest_of
from pairsweep.orchestrator.store.run import is_project_of, parse_plan, write_plan

T = TypeVar("T")

_TRIES = 10


def with_index(remote: Remote, use: Callable[[Index | None], T]) -> T:
    """Call `use` with the best index, and again if a driver replaces that meanwhile. Raises OSError."""
    for _ in range(_TRIES - 1):
        try:
            return use(remote.holdings().index)
        except FileNotFoundError:
            continue
    return use(remote.holdings().index)


def mirrored_plan(remote: Remote) -> tuple[Plan, str]:
    """The plan of the run in a mirror, and the name that its folder had."""

    def read(index: Index | None) -> tuple[Plan, str]:
        if not index:
            raise BadInput(f"{remote.url} holds no run. Give the URL that --mirror was given.")
        return parse_plan(remote.get(index.files[RunFolder(Path()).plan.name]), remote.url), index.name

    return with_index(remote, read)


def download(remote: Remote, plan: Plan, folder: RunFolder, project: Path) -> None:
    """Make a locked folder the mirror's run, unless it has as many rows already, and add the mirror's looks."""

    def take(index: Index | None) -> None:
        if not index:
            return
        if index.plan_id != plan.id:
            raise BadInput(f"{remote.url} holds another run than {folder.path}. Give --mirror a new URL.")
        if is_project_of(plan, project):
            merge_ledger(remote.get(index.ledger), project / plan.code.folder)
        if not folder.holds_run() or index.rows > folder.count_rows():
            _replace_files(remote, index, folder)
            write_plan(folder, plan, project)

    try:
        with_index(remote, take)
    finally:
        shutil.rmtree(folder.incoming, ignore_errors=True)


def _replace_files(remote: Remote, index: Index, folder: RunFolder) -> None:
    folder.incoming.mkdir(exist_ok=True)
    wanted = {name: file for name, file in index.files.items() if not _is_there(folder.path / name, file)}
    wanted.pop(folder.plan.name, None)
    for file in wanted.values():
        if not (folder.incoming / file.digest).exists():
            replace_file(folder.incoming / file.digest, remote.get(file), durable=False)
    # Other rows go before any arrive, so that a kill leaves none twice.
    for name in sorted(folder.lasting_files(), key=folder.holds_rows, reverse=True):
        if name not in index.files or (name in wanted and folder.holds_rows(name)):
            (folder.path / name).unlink()
    for name in sorted(wanted, key=folder.holds_rows):
        path = folder.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, (folder.incoming / wanted[name].digest).read_bytes(), mode=wanted[name].mode & 0o777)
    # A store has no empty folders.
    for one in (folder, *folder.rounds()):
        one.rollouts.mkdir(exist_ok=True)


def _is_there(path: Path, file: StoredFile) -> bool:
    return path.is_file() and path.stat().st_size == file.size and digest_of(path.read_bytes()) == file.digest
