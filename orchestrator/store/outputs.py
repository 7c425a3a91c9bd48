"""The files that a sweep's policies have been seen to write. Later plans do not take them for inputs."""

import json
import os
from contextlib import suppress
from pathlib import Path

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.store.cache import cache_folder

_NAME = "outputs.jsonl"


def known_outputs(home: Path) -> set[str]:
    """Their absolute paths."""
    paths = set()
    with suppress(OSError):
        for line in (home / ".pairsweep" / _NAME).read_bytes().splitlines():
            with suppress(ValueError):  # cut by a kill
                paths.add(os.path.normpath(home / json.loads(line)))
    return paths


def remember_outputs(home: Path, paths: set[str]) -> None:
    if paths:
        # Without this file, an output only makes a policy look changed.
        with suppress(BadInput, OSError), open(cache_folder(home) / _NAME, "a") as file:
            file.write("".join(json.dumps(os.path.relpath(path, home)) + "\n" for path in sorted(paths)))
