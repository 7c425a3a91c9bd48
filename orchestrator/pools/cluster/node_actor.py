"""The actor that stands for a node: it describes it, unpacks the sweep there, and answers heartbeats.

It travels by value and needs only Python and Ray, so that it can report a node that lacks the rest.
"""

import fcntl
import hashlib
import io
import os
import platform
import re
import subprocess
import sys
import tarfile
import tempfile
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

# Removes the folder once nobody holds it. Double-forks, because Ray kills an actor's children.
_SWEEPER = """
import fcntl, os, shutil, sys
if os.fork() == 0:
    fcntl.flock(os.open(sys.argv[1], os.O_RDONLY), fcntl.LOCK_EX)
    shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


def package_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def describe(packages: list[str]) -> dict[str, str | None]:
    """What must be the same on the head and on a node. None is "not installed"."""
    facts: dict[str, str | None] = {
        "architecture": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
        "pairsweep": None,
    }
    with suppress(ImportError):
        # The code itself, since a checkout changes without changing its version.
        if (spec := find_spec("pairsweep.workers")) and spec.origin:
            code = b"".join(file.read_bytes() for file in sorted(Path(spec.origin).parent.rglob("*.py")))
            facts["pairsweep"] = f"{metadata.version('pairsweep')} (code {hashlib.sha256(code).hexdigest()[:8]})"
    for name in packages:
        try:
            facts[name] = metadata.version(name).partition("+")[0]
        except metadata.PackageNotFoundError:
            facts[name] = None
    return facts


class _Download(io.RawIOBase):
    def __init__(self, chunks: list[Any]) -> None:
        self._chunks = iter(chunks)
        self._current = io.BytesIO()

    def readinto(self, buffer: Any) -> int:
        import ray

        while not (count := self._current.readinto(buffer)) and (chunk := next(self._chunks, None)):
            self._current = io.BytesIO(ray.get(chunk))
        return count


class NodeActor:
    def __init__(self, drivers_folder: str) -> None:
        with suppress(ValueError):
            sys.path.remove(drivers_folder)

    def describe(self, packages: list[str]) -> tuple[str, dict[str, str | None], set[str], set[str], str]:
        """Its name, its facts, every package that it has, its variables' names and its user's home folder."""
        installed = {package_name(found.name or "") for found in metadata.distributions()}
        return platform.node(), describe(packages), installed, set(os.environ), os.path.expanduser("~")

    def unpack(self, chunks: list[Any]) -> str:
        """Returns the depot: a private folder that is removed when this actor and its slots have gone."""
        depot = os.path.realpath(tempfile.mkdtemp(prefix="pairsweep-depot-"))
        self._held = os.open(depot, os.O_RDONLY)
        fcntl.flock(self._held, fcntl.LOCK_SH)
        subprocess.run([sys.executable, "-I", "-S", "-c", _SWEEPER, depot], start_new_session=True, check=True)
        with tarfile.open(fileobj=_Download(chunks), mode="r|", bufsize=2**16) as archive:
            archive.extraction_filter = lambda member, _: member  # the driver's own archive
            archive.extractall(depot)
        return depot

    def beat(self, slots: list[int]) -> list[int]:
        """Which of these processes are suspended."""
        import psutil

        stopped = []
        for pid in slots:
            with suppress(psutil.Error):
                if psutil.Process(pid).status() == psutil.STATUS_STOPPED:
                    stopped.append(pid)
        return stopped

    def close(self) -> None:
        if hasattr(self, "_held"):
            os.close(self._held)
