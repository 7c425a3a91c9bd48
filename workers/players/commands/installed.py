"""Telling the user's files from the machine's, among all that a program opens."""

import os
from functools import cache
from pathlib import Path, PurePath

from pairsweep.workers.code.own import OwnFiles
from pairsweep.workers.code.places import Places
from pairsweep.workers.spec.job import Job

_SYSTEM = ("/var/lib/", "/var/cache/", "/var/db/", "/var/run/", "/snap/", "/nix/", "/tmp/hsperfdata_")
# One of these is in the top folder of an installation of conda, Python, Java or Node.js.
_MARKS = ("conda-meta", "pyvenv.cfg", "lib/python3*/os.py", "lib/jrt-fs.jar", "lib/rt.jar", "include/node")


class UsersFiles:
    def __init__(self, job: Job, scratch: Path) -> None:
        self._home = os.path.normpath(job.home)
        self._own = OwnFiles(job.site)
        self._places = Places(os.path.join(self._home, ""))
        copies = [os.path.join(form(scratch), "") for form in (os.path.abspath, os.path.realpath)]
        self._skipped = (*copies, *(folder for folder in _SYSTEM if not self._home.startswith(folder)))

    def __contains__(self, path: str) -> bool:
        if self._places.is_own_program(path):
            return True
        if path.startswith(self._skipped) or path not in self._own or path not in self._places:
            return False
        if any(part.startswith(".") and part != ".." for part in os.path.relpath(path, self._home).split("/")):
            return False
        apart = (folder for folder in PurePath(path).parents if not PurePath(self._home).is_relative_to(folder))
        return not any(map(_is_installation, apart))


@cache
def _is_installation(folder: PurePath) -> bool:
    return any(next(Path(folder).glob(mark), None) for mark in _MARKS)
