"""Importing the user's code as it was when the plan was frozen.

Modules keep their real paths, so tracebacks and `Path(__file__).parent` work. Only their text comes from
the plan.
"""

import io
import linecache
import os
import site
import sys
import sysconfig
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from pathlib import Path
from types import CodeType

import pairsweep
from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.spec.job import Job
from pairsweep.workers.system.patches import patch


def _installed_prefixes(job: Job) -> tuple[str, ...]:
    paths = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    paths += [*pairsweep.__path__, str(Path(__file__).parents[1]), "/proc", "/sys", "/dev", "/etc", "/usr/share"]
    paths += [job.site] if job.site else []
    return tuple({os.path.join(form(path), "") for path in paths for form in (os.path.abspath, os.path.realpath)})


class FrozenImports:
    """Takes over this process's imports of the user's files."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._installed = _installed_prefixes(job)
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
        return not (path.startswith(self._installed) or "/site-packages/" in path or "/dist-packages/" in path)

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
            if os.stat(path).st_mtime > self._job.frozen_at and self._is_handwritten(path):
                raise SetupFault(
                    f"{path} changed after the run began, and is imported in a way that the plan could not "
                    "foresee. List it under `files` in the sweep file, and start a new run."
                )
            with io.FileIO(path) as file:
                text = file.readall()
        self.loaded[path] = text
        return text

    def _is_handwritten(self, path: str) -> bool:
        """Libraries generate modules as they run, but in temporary and dot folders."""
        near = (os.path.join(folder, "") for folder in (os.path.dirname(self._job.project), Path.home()))
        return any(path.startswith(folder) and "/." not in path[len(folder) - 1 :] for folder in near)
