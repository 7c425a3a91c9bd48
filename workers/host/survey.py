"""Loading a host's policies once before a run, to learn which of the user's files each depends on."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ExtensionFileLoader
from pathlib import Path
from typing import Any

from pairsweep.workers.code.imports import imported_files
from pairsweep.workers.code.loader import Sources
from pairsweep.workers.host.messages import Survey
from pairsweep.workers.host.roster import Roster
from pairsweep.workers.spec.targets import target_file


def survey(roster: Roster) -> Survey:
    """Load the host's policies, and say which files that took. Raises `SetupFault` for one that does not load."""
    job = roster.job
    sources = roster.sources
    lanes = [job.lanes[index] for index in roster.lanes]
    data = _load_everything(roster)
    found = Survey(imported_files(sources.frozen.loaded, sources.frozen.is_own), {}, {}, set())
    _add_modules(sources, data, found)

    @cache
    def closure(home: Path, target: str) -> set[str]:
        path = os.path.normpath(home / (target_file(target) or ""))
        roots = {path: found.sources[path]} if path in found.sources else {}
        return imported_files(roots, sources.frozen.is_own, [os.path.dirname(path), *sys.path]).keys() & found.sources

    for lane in lanes:
        if lane.policy.traits.plays_in_world:
            closures = [closure(job.home, target) for target in lane.problem.targets]
            found.problems[lane.problem.name] = set().union(*closures)
        if lane.policy.traits.imports_python:
            found.policies[lane.policy.name] = closure(job.home / lane.policy.folder, lane.policy.target)
    # What no import statement accounts for may belong to any of them.
    unclaimed = (found.sources.keys() | data).difference(*found.policies.values(), *found.problems.values())
    for name, files in found.policies.items():
        found.policies[name] = files | unclaimed
    return found


def _load_everything(roster: Roster) -> set[str]:
    """Load every policy, with one checkpoint standing for its family. Returns the user's data files that were read."""
    job = roster.job
    policies = {index: job.lanes[index].policy for index in roster.lanes}
    with _files_read() as read:
        roster.preload()
        for index in {policy.name: index for index, policy in policies.items()}.values():
            if index not in roster.ready:
                roster.load(index)
    checkpoints = tuple(os.path.normpath(job.home / p.checkpoint) for p in policies.values() if p.checkpoint)
    # A library's caches and settings, in the home folder's dot folders, are not the user's project.
    settings = os.path.join(Path.home(), ".")
    return {
        path
        for path in read
        if roster.sources.frozen.is_own(path) and os.path.isfile(path) and not path.startswith(checkpoints)
        if not path.endswith((".py", ".pyc"))
        if path.startswith(str(job.home)) or not path.startswith(settings)
    }


def _add_modules(sources: Sources, data: set[str], found: Survey) -> None:
    for name, module in sources.own_modules().items():
        path = Path(str(module.__file__))
        if isinstance(module.__loader__, ExtensionFileLoader):
            data.add(str(path))
        folder = str(path.parent.parent if path.stem == "__init__" else path.parent)
        if "." not in name and (folder in sources.base_path or folder not in sys.path):
            found.search_path.add(folder)


@contextmanager
def _files_read() -> Iterator[set[str]]:
    """Collects the files opened only for reading. Those also written are logs and caches, not inputs."""
    read: set[str] = set()
    written: set[str] = set()
    listening = True

    def hear(event: str, args: tuple[Any, ...]) -> None:
        if listening and event in ("open", "os.rename"):
            file, writes = (args[0], args[2] & (os.O_WRONLY | os.O_RDWR)) if event == "open" else (args[1], True)
            if isinstance(file, str | os.PathLike):
                (written if writes else read).add(os.path.abspath(file))

    sys.addaudithook(hear)
    try:
        yield read
    finally:
        listening = False
        read -= written
