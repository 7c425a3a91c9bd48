"""Folders too large to copy for a program. If it enters one, every file in it counts as read."""

import os
from contextlib import suppress
from typing import NamedTuple

from pairsweep.orchestrator.plan.identity import digest


class FolderState(NamedTuple):
    # Of its files' names, sizes and times.
    digest: str
    last_change: float


def folder_state(top: str) -> FolderState:
    stamps = []
    last_change = 0.0
    for folder, _, files in os.walk(top):
        for path in (folder, *(os.path.join(folder, name) for name in files)):
            with suppress(OSError):
                status = os.stat(path)
                stamps.append((path.removeprefix(top), status.st_size, status.st_mtime_ns))
                last_change = max(last_change, status.st_ctime)
    return FolderState(digest(sorted(stamps)), last_change)
