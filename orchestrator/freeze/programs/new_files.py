"""Files that a program may have looked for in vain. Only the opening of a file that exists leaves a trace."""

import os
from collections.abc import Collection, Container, Iterable, Iterator
from itertools import islice
from pathlib import Path

from pairsweep.orchestrator.freeze.programs.builds import is_made_folder
from pairsweep.orchestrator.freeze.programs.named_files import is_compiled
from pairsweep.orchestrator.freeze.programs.sources import UNITS
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.spec.executables import unpacked
from pairsweep.workers.spec.job import Policy, Problem
from pairsweep.workers.spec.variables import mentioned

_MOST_FILES = 5000
# Machine code holds shorter words by chance or as symbols, such as `out`, `main` and `data`.
_SHORTEST_WORD = 7


def newly_named(run: Run, then: Policy, folder: Path, known: Container[str]) -> list[str]:
    """The files near `folder`, new or changed since a run, whose names stand in the programs of its policy.

    `known` are paths from `folder` that the run has accounted for.
    """
    recent = _recent(run, run.home / then.folder, folder, known)
    # An executable's symbols name its sources, so a copy of one, as `restore` makes, is no file that it looks for.
    if then.build and (origin := run.plan.origins.get(then.grid or then.name)):
        sources = {os.path.basename(name) for name in origin.files if name.endswith((*UNITS, ".h", ".hpp"))}
        recent = {word: name for word, name in recent.items() if word not in sources}
    return _named_at(run, then.place, recent)


def newly_named_by_tools(run: Run, problem: Problem, known: Container[str]) -> list[str]:
    """The same for a problem's generator, scorer, judge or referee."""
    if not run.plan.code.named.get(problem.place):
        return []
    recent = _recent(run, run.home, run.home, known)
    return _named_at(run, problem.place, {word: name for word, name in recent.items() if not word.endswith(UNITS)})


def _recent(run: Run, before: Path, folder: Path, known: Container[str]) -> dict[str, str]:
    """The paths from `folder` of the files that the run cannot have seen in `before`, by their last part."""
    code = run.plan.code
    fingerprinted = code.frozen | code.watched
    project = run.project
    recent = {}
    for path in islice(_nearest_first(folder), _MOST_FILES):
        name = os.path.relpath(path, folder)
        is_known = name in known or os.path.relpath(before / name, project) in fingerprinted
        if not is_known and _is_newer(before / name, run.plan.created):
            recent[path.name] = name
    return recent


def _named_at(run: Run, place: str, recent: dict[str, str]) -> list[str]:
    programs = (run.folder.code / name for name in run.plan.code.named.get(place, ()))
    return sorted(recent[name] for name in _names_in(programs, recent)) if recent else []


def _names_in(programs: Iterable[Path], names: Collection[str]) -> set[str]:
    telling = [name for name in names if "." in name or len(name) >= _SHORTEST_WORD]
    found = set()
    for program in programs:
        text = unpacked(program.read_bytes())
        found |= mentioned(telling if is_compiled(text) else names, [text])
    return found


def _is_newer(path: Path, moment: float) -> bool:
    return not path.exists() or path.stat().st_ctime > moment


def _nearest_first(top: Path) -> Iterator[Path]:
    folders = [top]
    for folder in folders:
        entries = list(os.scandir(folder)) if os.access(folder, os.R_OK) else []
        if folder == top or not is_made_folder(folder, [entry.name for entry in entries]):
            yield from (Path(entry) for entry in entries if entry.is_file())
            folders += [Path(e) for e in entries if e.is_dir(follow_symlinks=False) and not e.name.startswith(".")]
