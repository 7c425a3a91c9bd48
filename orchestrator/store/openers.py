"""What has been found out about who opens a file: a problem, or its policies. It is kept with the history."""

import json
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from pairsweep.orchestrator.files import replace_file
from pairsweep.orchestrator.store.cache import cache_folder
from pairsweep.orchestrator.store.history import History


class Opener(StrEnum):
    policy = "policy"
    problem = "problem"
    both = "both"
    neither = "neither"
    # The problem could not be played apart from the policy.
    unknown = "unknown"


def known_openers(home: Path, problem: str) -> dict[str, Opener]:
    """By the shape of a path from the sweep's folder. `problem` is its digest."""
    with suppress(OSError, ValueError):
        return {name: Opener(opener) for name, opener in json.loads(_path(home, problem).read_bytes()).items()}
    return {}


def add_openers(home: Path, problem: str, openers: dict[str, Opener]) -> None:
    """Raises OSError."""
    cache_folder(home)
    path = _path(home, problem)
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, json.dumps(known_openers(home, problem) | openers).encode())


def _path(home: Path, problem: str) -> Path:
    return History(home).folder / "openers" / f"{problem}.json"
