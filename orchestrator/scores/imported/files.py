"""The files, folders and tables that the user named, and whose scores each holds."""

import glob
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.imported.sheet import tidy
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.workers.spec.text import printable

# What a training run leaves in its folder. A folder stands for the first kind that it has.
_LOGS = ("evaluations.npz", "*monitor.csv", "progress.csv", "*tfevents*")
# One training run writes several of these: a monitor for each environment, an event file for each start.
_PART = re.compile(r"\d+\.(monitor)\.csv|.*(tfevents).*")
_SAME_IN_EVERY_FOLDER = ("evaluations.npz", "monitor.csv", "progress.csv")


@dataclass(frozen=True)
class Input:
    """A path, a glob pattern or a table in memory, with the policy's name if one was given."""

    source: Any
    name: str | None = None


@dataclass(frozen=True)
class File:
    path: Path
    # The shortest part of the path that tells it from the other files.
    label: str
    # The policy, if it was given as NAME=FILE, and whether other files have that name too.
    name: str | None = None
    shares_name: bool = False
    # Whether no other file was given.
    alone: bool = True
    # The other files of the same training run.
    siblings: Sequence[Path] = ()
    # The content, if it is in memory. `path` is then only what messages call it.
    table: Any = None

    @property
    def run_prefix(self) -> str:
        """What keeps the training runs that this file numbers apart from those of others under its name."""
        return f"{self.label} " if self.shares_name else ""


def parse_input(word: str) -> Input:
    """Split "NAME=FILE", unless a file is called just that."""
    name, equals, pattern = word.partition("=")
    if equals and name.strip() and not _expand(word):
        return Input(pattern, name)
    return Input(word)


def find_files(inputs: Sequence[Input]) -> list[File]:
    """Expand patterns and folders into one `File` for each table or training run."""
    if not inputs:
        raise BadInput("there are no scores to analyze: give a file, a folder or a table.")
    on_disk = _on_disk([one for one in inputs if _is_path(one)])
    in_memory = [one for one in inputs if not _is_path(one)]
    names = Counter([name for name, _ in on_disk] + [one.name for one in in_memory])

    def file(path: Path, label: str, name: str | None, **rest: Any) -> File:
        shares_name = bool(name) and names[name] > 1
        return File(path, label, name and tidy(name), shares_name, alone=names.total() == 1, **rest)

    labels = _labels([paths[0] for _, paths in on_disk])
    files = [
        file(paths[0], label, name, siblings=paths[1:]) for (name, paths), label in zip(on_disk, labels, strict=True)
    ]
    for number, one in enumerate(in_memory, 1):
        files.append(file(Path(f"table {number}"), f"table {number}", one.name, table=one.source))
    return files


def _is_path(one: Input) -> bool:
    return isinstance(one.source, str | os.PathLike)


def _on_disk(inputs: Sequence[Input]) -> list[tuple[str | None, list[Path]]]:
    """The name and the files of each table or training run."""
    named = []
    for one in inputs:
        paths = _expand(os.fspath(one.source))
        if not paths:
            raise BadInput(f"{os.fspath(one.source)}: no such file.")
        named += [(one.name, path) for path in paths]
    logs = _logs_in([path for _, path in named if path.is_dir() and not RunFolder(path).holds_run()])
    seen = set()
    groups: dict[object, tuple[str | None, list[Path]]] = {}
    for name, given in named:
        for path in logs.get(given, [given]):
            if path.resolve() in seen:
                raise BadInput(f"{path} is given twice, which would count its scores twice.")
            seen.add(path.resolve())
            part = _PART.fullmatch(path.name)
            key = (name, path.parent.resolve(), part.groups()) if part else path
            groups.setdefault(key, (name, []))[1].append(path)
    return list(groups.values())


def _logs_in(folders: Sequence[Path]) -> dict[Path, list[Path]]:
    """Each folder's logs, of the first kind that all of them have, so that like is compared with like."""
    for pattern in _LOGS:
        logs = {folder: sorted(folder.glob(pattern)) for folder in folders}
        if all(logs.values()):
            return logs
    for folder in folders:
        if not any(any(folder.glob(pattern)) for pattern in _LOGS):
            raise BadInput(
                f"{folder} is a folder that holds neither a run nor any of {', '.join(_LOGS)}. "
                f"Name its files, or its training runs as in 'NAME={folder}/*'."
            )
    raise BadInput(f"{folders[0]} and the other folders have no kind of log in common. Name the files to compare.")


def _expand(word: str) -> list[Path]:
    word = os.path.expanduser(word)
    return [Path(word)] if os.path.exists(word) else [Path(found) for found in sorted(glob.glob(word, recursive=True))]


def _labels(paths: Sequence[Path]) -> list[str]:
    whole = [Path(os.path.abspath(path)) for path in paths]
    short = [_named_part(path) for path in whole if path.name]
    deepest = max((len(path.parts) for path in whole), default=0)
    for own in (short, whole):
        for depth in range(1, deepest + 1):
            if len(set(found := ["/".join(path.parts[-depth:]) for path in own])) == len(paths):
                return [printable(tidy(label)) for label in found]
    return [str(path) for path in paths]


def _named_part(path: Path) -> Path:
    """The path up to the last part that its user chose."""
    if path.name in _SAME_IN_EVERY_FOLDER or _PART.fullmatch(path.name):
        return path.parent
    return path if path.is_dir() else path.with_name(path.stem.removesuffix(".monitor") or path.name)
