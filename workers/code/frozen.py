"""Importing the user's code as it was when the plan was frozen.

Modules keep their real paths, so tracebacks and `Path(__file__).parent` work. Only their text comes from
the plan.
"""

import linecache
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from pathlib import Path
from types import CodeType

from pairsweep.workers.code.own import OwnFiles
from pairsweep.workers.spec.job import Job
from pairsweep.workers.system.patches import patch


class FrozenImports:
    """Takes over this process's imports of the user's files."""

    def __init__(self, job: Job) -> None:
        self._own = OwnFiles(job.site)
        self.texts = {job.absolute(name): text for name, text in job.frozen.items()}
        # What has been imported, by path.
        self.loaded: dict[str, bytes] = {}
        get_code = SourceFileLoader.get_code

        def frozen_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            path = os.path.abspath(loader.path)
            if not self.is_own(path):
                return get_code(loader, name)
            text = self.read(path)
            code = compile(text, path, "exec", dont_inherit=True)
            linecache.cache[path] = len(text), None, decode_source(text).splitlines(keepends=True), path
            return code

        # A finder on `sys.meta_path` would miss `spec_from_file_location`, with which users load files by path.
        patch(SourceFileLoader, "get_code", frozen_code)
        sys.meta_path.append(self)

    def is_own(self, path: str) -> bool:
        """Whether a file is the user's, and not part of Python or an installed package."""
        return path in self._own

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """The last resort of an import: a frozen file that has gone from the disk, as after a `git checkout`."""
        for folder in path or sys.path:
            stem = os.path.abspath(os.path.join(folder, name.rpartition(".")[2]))
            for file in (os.path.join(stem, "__init__.py"), f"{stem}.py"):
                if file in self.texts:
                    return spec_from_file_location(name, file)
        return None

    def read(self, path: str) -> bytes:
        text = self.texts.get(path)
        if text is None:
            # The survey could not foresee it, or it is a secret. It is watched as data is.
            text = Path(path).read_bytes()
        self.loaded[path] = text
        return text
