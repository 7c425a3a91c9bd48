"""Loading a host's policies once before a run, to learn which of the user's files each depends on."""

import os
import re
import sys
from collections.abc import Set
from functools import cache
from importlib.machinery import ExtensionFileLoader
from pathlib import Path

from pairsweep.workers.code.imports import imported_files
from pairsweep.workers.code.loader import Sources
from pairsweep.workers.host.literals import literals_in, named_files
from pairsweep.workers.host.messages import Survey
from pairsweep.workers.host.roster import Roster
from pairsweep.workers.spec.job import Lane, Problem
from pairsweep.workers.spec.reads import Access, within
from pairsweep.workers.spec.targets import target_file

_ENTRY_POINT = re.compile(r"([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*):\S+")


def survey(roster: Roster) -> Survey:
    """Load the host's policies, and say which files that took. Raises `SetupFault` for one that does not load."""
    job = roster.job
    sources = roster.sources
    lanes = [job.lanes[index] for index in roster.lanes]
    data = _load_everything(roster)
    asked = {note.name for note in roster.notes if note.access == Access.variable}
    outputs = {note.name for note in roster.notes if note.access == Access.write}
    loaded = {job.lanes[index].policy.name: job.lanes[index].policy for index in roster.ready}
    found = Survey(imported_files(sources.frozen.loaded, sources.frozen.is_own), {}, {}, set(), {}, outputs, loaded)
    _add_modules(sources, data, found)

    @cache
    def closure(home: Path, target: str) -> set[str]:
        path = os.path.normpath(home / (target_file(target) or ""))
        return _imported_by(found, sources, {path: found.sources[path]} if path in found.sources else {})

    for problem in _worlds(lanes):
        files = set().union(*(closure(job.home, target) for target in problem.targets))
        files = _with_named_modules(found, sources, files | sources.of_problems, problem.targets, job.home)
        found.problems[problem.name] = files
    for lane in lanes:
        if lane.policy.traits.imports_python:
            found.policies[lane.policy.name] = closure(job.home / lane.policy.folder, lane.policy.target)
    _add_worlds_data(roster, data, found)
    # What no import statement accounts for may belong to any of them.
    unclaimed = (found.sources.keys() | data).difference(*found.policies.values(), *found.problems.values())
    for name, files in found.policies.items():
        found.policies[name] = files | unclaimed
    _add_spelled(found, job.home / lanes[0].policy.folder, job.home, asked)
    return found


def _worlds(lanes: list[Lane]) -> list[Problem]:
    return list({lane.problem.name: lane.problem for lane in lanes if lane.policy.traits.plays_in_world}.values())


def _imported_by(found: Survey, sources: Sources, roots: dict[str, bytes]) -> set[str]:
    folders = [*dict.fromkeys(map(os.path.dirname, roots)), *sys.path]
    return imported_files(roots, sources.frozen.is_own, folders).keys() & found.sources


def _with_named_modules(found: Survey, sources: Sources, files: set[str], targets: list[str], home: Path) -> set[str]:
    """A problem's sources, with the modules that they or its targets name as "module:name", as entry points do."""
    while True:
        texts = {*targets, *(text for path in files for text in literals_in(found.sources[path]))}
        modules = [match[1] for match in map(_ENTRY_POINT.fullmatch, texts) if match and not target_file(match[0])]
        statements = {str(home / "-m"): "\n".join(f"import {name}" for name in modules).encode()}
        more = _imported_by(found, sources, statements | {path: found.sources[path] for path in files})
        if more == files:
            return files
        files = more


def _add_worlds_data(roster: Roster, data: set[str], found: Survey) -> None:
    """Give problems what their worlds read while loading. A policy that imports the reader has it too."""
    home = roster.job.home
    of_world = {os.path.normpath(home / note.name) for note in roster.notes if note.access == Access.world}
    importers = roster.watch.importers
    for name, files in found.problems.items():
        found.problems[name] = files | {p for p in data if p in of_world or files & importers.get(p, set())}
    shared = set().union(*found.problems.values())
    for name, files in found.policies.items():
        own = {path for path in data if files & importers.get(path, set())}
        found.policies[name] = files | (own & shared)


def _add_spelled(found: Survey, folder: Path, home: Path, asked: set[str]) -> None:
    """Add the files and variables that each policy's and problem's sources name. `folder` is the policies'."""
    asked = asked | _spelled_variables(found, set().union(*found.problems.values()))
    for problem, files in found.problems.items():
        found.problems[problem] = files | _spelled_files(found, files, home, home)
    # The points of a grid share their files.
    spelled = {
        files: (files | _spelled_files(found, files, folder, home), asked | _spelled_variables(found, files))
        for files in set(map(frozenset, found.policies.values()))
    }
    for name, files in found.policies.items():
        used, found.variables[name] = spelled[frozenset(files)]
        found.policies[name] = set(used)


def _load_everything(roster: Roster) -> set[str]:
    """Load every policy, with one checkpoint standing for its family. Returns the user's data files that were read."""
    job = roster.job
    policies = {index: job.lanes[index].policy for index in roster.lanes}
    roster.preload()
    for index in {policy.name: index for index, policy in policies.items()}.values():
        if index not in roster.ready:
            roster.load(index)
    checkpoints = {os.path.normpath(job.home / p.checkpoint) for p in policies.values() if p.checkpoint}
    read = {note.name for note in roster.notes if note.access == Access.read and not note.name.endswith(".py")}
    return {path for path in read if os.path.isfile(path) and not within(path, checkpoints)}


def _spelled_files(found: Survey, files: Set[str], folder: Path, home: Path) -> set[str]:
    """The files that the sources among `files` name, from the working folder or from their own."""
    named = set()
    for path in files & found.sources.keys():
        folders = {str(folder), os.path.dirname(path)}
        named |= named_files(literals_in(found.sources[path]), folders, str(home))
    return named


def _spelled_variables(found: Survey, files: Set[str]) -> set[str]:
    return set().union(*(literals_in(found.sources[path]) for path in files & found.sources.keys())) & set(os.environ)


def _add_modules(sources: Sources, data: set[str], found: Survey) -> None:
    for name, module in sources.own_modules().items():
        path = Path(str(module.__file__))
        if isinstance(module.__loader__, ExtensionFileLoader):
            data.add(str(path))
        folder = str(path.parent.parent if path.stem == "__init__" else path.parent)
        if "." not in name and (folder in sources.base_path or folder not in sys.path):
            found.search_path.add(folder)
