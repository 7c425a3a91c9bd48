"""The names and absolute paths that some programs spell: in their code, params, settings files and variables."""

import json
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from pairsweep.workers.spec.executables import LARGEST_CODE, program_text
from pairsweep.workers.spec.job import Job, Policy, Problem
from pairsweep.workers.spec.stems import spells
from pairsweep.workers.spec.variables import is_setting, mentioned

_PATH = re.compile(rb"/[\w./+@=\x80-\xff -]*")
_WORD_CHARACTER = re.compile(rb"[\w.})]")
_SYSTEM = ("usr", "lib", "lib64", "bin", "sbin", "run", "etc", "proc", "sys", "dev", "System", "Library", "nix")
# Libraries belong to the machine, and an executable names its sources in its assertions.
_NO_DATA = re.compile(r"\.(so(\.[\d.]+)?|rs|go|c|cc|cpp|cxx|h|hpp)$")
# So many of the files that the programs open are searched too.
_MOST_FILES = 20


class Texts:
    def __init__(self, job: Job, owners: Sequence[Policy | Problem]) -> None:
        self._texts: list[bytes] = []
        self._paths: set[str] = set()
        self._files = 0
        self._spelled: dict[str, bool] = {}
        for owner in owners:
            lines = owner.declaration if isinstance(owner, Problem) else [owner.target]
            # An input is read in place, and is compared seed by seed.
            lines = [line for line in lines if not (isinstance(owner, Problem) and line == owner.input)]
            self._add(json.dumps([lines, owner.params], ensure_ascii=False, default=str).encode())
            for name in job.named.get(owner.place, ()):
                self._add(job.frozen.get(name, b""))

    def add_file(self, path: str) -> None:
        """Take in a file that they have read, if it is a small text, such as a script or settings."""
        if self._files < _MOST_FILES:
            self._files += 1
            with suppress(OSError):
                if os.path.getsize(path) < 2**20 and b"\0" not in (text := Path(path).read_bytes()):
                    self._add(text)

    def spell(self, name: str) -> bool:
        if name not in self._spelled:
            self._spelled[name] = spells(name, self._texts)
        return self._spelled[name]

    def take_paths(self) -> set[str]:
        """The paths in existing folders that have been found since the last call."""
        found = {path for path in self._paths if os.path.isdir(os.path.dirname(path))}
        self._paths.clear()
        installed = tuple(os.path.join(prefix, "") for prefix in (sys.prefix, sys.base_prefix))
        return {os.path.normpath(path) for path in found if not (path.startswith(installed) or _NO_DATA.search(path))}

    def _add(self, text: bytes) -> None:
        if len(text) <= LARGEST_CODE:
            text = program_text(text)
            values = [os.environ[name] for name in _variables_in(text)]
            self._texts += [text, *map(os.fsencode, values)]
            self._paths |= _paths_in(text).union(values)
            self._spelled.clear()


@lru_cache(maxsize=64)
def _paths_in(text: bytes) -> set[str]:
    is_compiled = b"\0" in text[:1000]
    paths = set()
    for top in _tops():
        at = text.find(top)
        while at >= 0:
            # Compiled strings may have nothing between them.
            if is_compiled or not (at and _WORD_CHARACTER.match(text, at - 1)):
                found = _PATH.match(text, at, at + 1000)
                paths.add(os.fsdecode(found[0] if found else top))
            at = text.find(top, at + 1)
    return {path.partition(" ")[0] for path in paths} | set(filter(os.path.isfile, paths))


@lru_cache(maxsize=64)
def _variables_in(text: bytes) -> set[str]:
    """The settings that a text names, and that hold a path."""
    return mentioned([name for name, value in os.environ.items() if value.startswith("/") and is_setting(name)], [text])


@cache
def _tops() -> list[bytes]:
    """How a path to a user's file can begin."""
    with suppress(OSError):
        return [os.fsencode(f"/{name}/") for name in (*os.listdir("/"), "run/media") if name not in _SYSTEM]
    return []
