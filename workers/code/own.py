"""Telling the user's files from those of Python, its packages and the system."""

import os
import site
import sysconfig
from pathlib import Path

import pairsweep

_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/share")


class OwnFiles:
    def __init__(self, extra_packages: str | None) -> None:
        paths = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
        paths += [*pairsweep.__path__, str(Path(__file__).parents[1]), *_SYSTEM]
        if extra_packages:
            paths.append(extra_packages)
        forms = (os.path.abspath, os.path.realpath)
        self._installed = tuple({os.path.join(form(path), "") for path in paths for form in forms})

    def __contains__(self, path: str) -> bool:
        return not (path.startswith(self._installed) or "/site-packages/" in path or "/dist-packages/" in path)
