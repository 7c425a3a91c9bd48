"""Telling the user's files from those of installed software, among all that a program opens."""

import os
from functools import lru_cache
from pathlib import Path, PurePath

from pairsweep.workers.code.own import OwnFiles

_SYSTEM = ("/var/lib/", "/var/cache/", "/var/db/", "/var/run/", "/snap/", "/nix/", "/tmp/hsperfdata_")
# One of these is in the top folder of an installation of conda, Python, Java or Node.js.
_MARKS = ("conda-meta", "pyvenv.cfg", "lib/python3*/os.py", "lib/jrt-fs.jar", "lib/rt.jar", "include/node")


class Installed:
    def __init__(self, home: str, site: str | None) -> None:
        """`home` is the sweep's folder."""
        self._home = home
        self._own = OwnFiles(site)
        self._system = tuple(folder for folder in _SYSTEM if not home.startswith(folder))
        self._has_folder = lru_cache(maxsize=20_000)(self._is_in_installation)

    def __contains__(self, path: str) -> bool:
        if path.startswith(self._system) or path + "/" not in self._own or "/.git/" in path:
            return True
        return self._has_folder(os.path.dirname(path))

    def _is_in_installation(self, folder: str) -> bool:
        # The user's own programs are in the last of these, and Node.js may be too.
        if PurePath(self._home).is_relative_to(folder) or folder == os.path.expanduser("~/.local"):
            return False
        return any(next(Path(folder).glob(mark), None) for mark in _MARKS) or self._has_folder(os.path.dirname(folder))
