"""Where a policy's inputs can lie: anywhere but in the machine's own folders and in libraries' caches."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import PurePath

from pairsweep.workers.spec.job import Job, Lane

_SYSTEM = ("/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/", "/run/", "/System/", "/Library/", "/private/etc/")
_DRIVES = "/run/media/"
# Where `make install` and `cargo install` put a user's own programs.
_OWN_PROGRAMS = ("~/.local/bin", "~/.cargo/bin")
_QUOTED = re.compile(rb""""([^"\n]*)"|'([^'\n]*)'""")


def quoted_in(texts: Iterable[bytes]) -> list[str]:
    return [os.fsdecode(double or single) for text in texts for double, single in _QUOTED.findall(text)]


def texts_of(job: Job, lanes: list[Lane]) -> set[str]:
    """What stands in quotes in a job's Python sources, and these lanes' params."""
    sources = (source for name, source in job.frozen.items() if name.endswith(".py"))
    params = (value for lane in lanes for owner in (lane.policy, lane.problem) for value in owner.params.values())
    return {*quoted_in(sources), *map(str, params)}


def source_of(path: str) -> str:
    """A child that finds a module's bytecode never opens its source."""
    with suppress(ValueError):
        return source_from_cache(path)
    return path


class Places:
    def __init__(self, home: str) -> None:
        """`home` is the sweep's folder. Wherever that lies is the user's."""
        installed = (os.path.join(prefix, "") for prefix in (sys.prefix, sys.base_prefix))
        self._machines = tuple(folder for folder in (*_SYSTEM, *installed) if not home.startswith(folder))
        self._dotted = os.path.expanduser("~/.")
        self._is_home_dotted = home.startswith(self._dotted)
        self._programs = set(map(os.path.expanduser, _OWN_PROGRAMS))
        self._named: set[str] = set()

    def is_own_program(self, path: str) -> bool:
        return os.path.dirname(path) in self._programs

    def add_names(self, texts: Iterable[str]) -> None:
        self._named.update(name for text in texts for name in text.split("/"))

    def __contains__(self, path: str) -> bool:
        if path.startswith(self._machines) and not path.startswith(_DRIVES):
            return False
        # The dot folders of a user's home mostly hold libraries' caches and settings.
        if path.startswith(self._dotted) and not self._is_home_dotted:
            return self.is_own_program(path) or any(name in self._named for name in PurePath(path).parts[-2:])
        return True
