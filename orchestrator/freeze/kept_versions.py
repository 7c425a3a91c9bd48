"""Policies from the history: an earlier version's own files, laid out under `.pairsweep/revisions`."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.kept_reads import KeptVersion
from pairsweep.orchestrator.freeze.programs.builds import build
from pairsweep.orchestrator.freeze.programs.revisions import CODE_SUFFIXES
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan.identity import digest
from pairsweep.orchestrator.store.cache import cache_folder, exclusively
from pairsweep.orchestrator.store.history import History, Version
from pairsweep.orchestrator.text import listing
from pairsweep.workers.code.unchanged import sha256
from pairsweep.workers.spec.job import Policy
from pairsweep.workers.spec.reads import ABSENT, Access
from pairsweep.workers.spec.text import one_line


def check_out_version(policy: Policy, name: str, home: Path) -> Policy:
    """The policy as the version of that name had it. It is only built if its executables are no longer kept."""
    history = History(home)
    if not (version := history.find(name)):
        raise BadInput(f'{policy.place}: there is no version "{name}". `pairsweep standings` lists them.')
    snapshot = version.snapshot
    if note := version.record.note:
        notice(one_line(f"{version.name} has the note: {note[:100]}"))
    key = f"version-{digest(snapshot.files, policy.build, *_absent(version))}"
    root = cache_folder(home) / "revisions" / key
    folder = root.joinpath(*home.parts[len(home.parts) - snapshot.depth :])
    kept = KeptVersion(version, home, folder)
    kept.refuse_other_data()
    finished = root.with_suffix(".built")
    root.parent.mkdir(exist_ok=True)
    with exclusively(root.with_suffix(".lock")):
        if not (finished.exists() and _is_whole(version, folder)):
            finished.unlink(missing_ok=True)
            shutil.rmtree(root, ignore_errors=True)
            _lay_out(version, history, folder)
            if not all((folder / name).exists() for name in snapshot.built):
                build(policy.build, folder, f"{policy.place} from the sources of {version.name}")
            finished.touch()
        hidden = {Path(os.path.normpath(folder / name)) for name in _absent(version)}
        _link_data(Path(os.path.normpath(home / os.path.relpath(root, folder))), root, hidden)
        _link_found([name for (_, name), found in kept.found.items() if found != ABSENT], home, folder)
    kept.refuse_other_variables()
    kept.refuse_lost_data()
    return replace(policy, folder=os.path.relpath(folder, home), commit=key)


def _absent(version: Version) -> list[str]:
    """What it looked for and did not find."""
    reads = ((*key.split(":", 1), found) for play in version.plays for key, found in play.reads.items())
    return sorted({name for access, name, found in reads if found == ABSENT and access != Access.variable})


def _is_whole(version: Version, folder: Path) -> bool:
    """A policy may have written to its files, and a linked one may have changed."""
    snapshot = version.snapshot
    sources = {folder / name: content for name, content in snapshot.files.items() if name not in snapshot.built}
    return all(path.is_file() and sha256(path) == content for path, content in sources.items())


def _lay_out(version: Version, history: History, folder: Path) -> None:
    snapshot = version.snapshot
    lost = []
    folder.mkdir(parents=True)
    for name, content in snapshot.files.items():
        path = Path(os.path.normpath(folder / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        today = history.home / name
        if (text := history.content(content)) is not None:
            path.write_bytes(text)
            path.chmod(0o700 if name in snapshot.executable else 0o600)
        elif name in snapshot.built:
            continue
        elif today.is_file() and sha256(today) == content:  # a secret or a large file, which is never copied
            path.symlink_to(os.path.relpath(today, path.parent))
        else:
            lost.append(name)
    if lost:
        raise BadInput(f"{version.name} cannot be played again: the history has no copy of {listing(lost)} as it was.")


def _link_data(today: Path, kept: Path, hidden: set[Path]) -> None:
    """Let the version reach today's data, which it may open while it plays, but none of today's code."""
    for entry in os.scandir(today):
        place = kept / entry.name
        if entry.name in (".git", ".pairsweep", "__pycache__") or place.is_symlink() or place in hidden:
            continue
        if place.is_dir() and entry.is_dir():
            _link_data(Path(entry.path), place, hidden)
        elif not place.exists() and (entry.is_dir() or _is_data(entry.path)):
            place.symlink_to(os.path.relpath(entry.path, kept))


def _link_found(names: list[str], home: Path, folder: Path) -> None:
    """Let it reach what it once opened and has no copy of, even if that looks like code. It is unchanged."""
    for name in names:
        place = folder / name
        if not (name.startswith("..") or os.path.lexists(place)) and place.parent.is_dir():
            place.symlink_to(os.path.relpath(home / name, place.parent))


def _is_data(path: str) -> bool:
    return not path.endswith(CODE_SUFFIXES) and bool(Path(path).suffix or not os.access(path, os.X_OK))
