"""Where a policy's inputs can lie: anywhere but in the machine's own folders and in libraries' caches."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import PurePath

from pairsweep.workers.spec.job import Job, Lane

_SYSTEM = ("/etc/", "/lib/", "/usr/", "/lib64/", "/bin/", "/sbin/", "/run/", "/System/", "/Library/", "/private/etc/")
_DRIVES = "/run/media/"
# Where `make install` and `cargo install` put a user's own programs.
_OWN_PROGRAMS = ((".local", "bin"), (".cargo", "bin"))
# Each program has a folder of its own in these.
_SHARED_FOLDERS = (".cache", ".config", ".local", "share", "state")
_QUOTED = re.compile(rb""""([^"\n]*)"|'([^'\n]*)'""")


def _quoted_in(texts: Iterable[bytes]) -> list[str]:
    return [os.fsdecode(double or single) for text in texts for double, single in _QUOTED.findall(text)]


def texts_of(job: Job, lanes: list[Lane]) -> set[str]:
    """What stands in quotes in a job's Python sources, and these lanes' params."""
    sources = (source for name, source in job.frozen.items() if name.endswith(".py"))
    params = (value for lane in lanes for owner in (lane.policy, lane.problem) for value in owner.params.values())
    return {*_quoted_in(sources), *map(str, params)}


def source_of(path: str) -> str:
    """A child that finds a module's bytecode never opens its source."""
    with suppress(ValueError):
        return source_from_cache(path)
    return path


class Places:
    def __init__(self, home: str) -> None:
        """`home` is the sweep's folder. Wherever that lies is the user's."""
        home = os.path.join(home, "")
        installed = (os.path.join(prefix, "") for prefix in (sys.prefix, sys.base_prefix))
        self._machines = tuple(folder for folder in (*_SYSTEM, *installed) if not home.startswith(folder))
        self._user = os.path.expanduser("~")
        self._dotted = os.path.join(self._user, ".")
        self._is_home_dotted = home.startswith(self._dotted)
        self._named: set[str] = set()

    def add_names(self, texts: Iterable[str]) -> None:
        self._named.update(name for text in texts for name in text.split("/"))

    def is_machines(self, path: str) -> bool:
        return path.startswith(self._machines) and not path.startswith(_DRIVES)

    def must_be_named(self, path: str) -> list[str]:
        """The names of which a policy must spell one for this file to count. Most files need none.

        The dot folders of a user's home mostly hold libraries' caches and settings.
        """
        if self._is_home_dotted or not path.startswith(self._dotted):
            return []
        parts = PurePath(path).relative_to(self._user).parts
        if parts[:-1] in _OWN_PROGRAMS:
            return []
        return [*parts[-2:], next((part for part in parts if part not in _SHARED_FOLDERS), parts[-1])]

    def __contains__(self, path: str) -> bool:
        names = self.must_be_named(path)
        return not (self.is_machines(path) or (names and self._named.isdisjoint(names)))
