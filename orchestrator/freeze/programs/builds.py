"""Running build steps."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.workers.spec.text import one_line

_SHOWN_LINES = 40
_BUILD_FOLDERS = {"target", "build", "dist", "obj", "node_modules", "__pycache__"}
# Files that mark a folder as a virtual environment, a cache or a build.
_MARKERS = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt"}


def is_made_folder(folder: Path, entries: Iterable[str]) -> bool:
    """Whether a tool made it, so that it holds neither the user's sources nor their data."""
    return folder.name in _BUILD_FOLDERS or not _MARKERS.isdisjoint(entries) or RunFolder(folder).holds_run()


def build(steps: Sequence[str], folder: Path, place: str) -> None:
    """Run each step in a shell. `place` says whose they are."""
    for step in steps:
        notice(f"Building {one_line(place)}: {one_line(step)}")
        # A file, because a compiler's daemon would hold a pipe open.
        with tempfile.TemporaryFile() as log:
            process = subprocess.Popen(step, shell=True, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            try:
                status = process.wait()
            except BaseException:
                _end(process.pid)
                raise
            if status:
                log.seek(max(log.seek(0, os.SEEK_END) - 10**6, 0))
                lines = log.read().decode(errors="replace").splitlines()
                raise BadInput(f"{place}: the build failed, with status {status}: {step}\n{_shown(lines)}".strip())


def _end(pid: int) -> None:
    with suppress(psutil.Error):
        shell = psutil.Process(pid)
        for process in [shell, *shell.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()


def _shown(lines: list[str]) -> str:
    """From just before the first error, which is the one to mend."""
    first = next((index for index, line in enumerate(lines) if "error" in line.lower()), len(lines))
    start = max(min(first - 2, len(lines) - _SHOWN_LINES), 0)
    more = len(lines) - start - _SHOWN_LINES
    shown = [line[:500] for line in lines[start : start + _SHOWN_LINES]]
    return "\n".join(shown + ([f"... and {more:,} more lines"] if more > 0 else []))
