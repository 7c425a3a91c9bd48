"""The files that programs open by absolute paths, which lead out of their view.

Linux says that some process opened a file, and not which. So an opening counts for a program whose text leads to the
file: it spells the path or its beginning, or names a variable that does. So does one for a program that was traced
as it opened that file, or one like it.
"""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path

from pairsweep.workers.code.places import source_of
from pairsweep.workers.spec.executables import LARGEST_CODE, program_text
from pairsweep.workers.spec.stems import shape, spells, stem
from pairsweep.workers.spec.variables import is_setting, mentioned
from pairsweep.workers.system.inotify import READ, Inotify, events

_PATH = re.compile(rb"/[\w./+@=\x80-\xff -]*")
_WORD_CHARACTER = re.compile(rb"[\w.})]")
_HOME = re.compile(rb"~[/\"']|\bhome(dir)?\(\)")
_JAVAS_HOME = b"user.home"
_SYSTEM = ("usr", "lib", "lib64", "bin", "sbin", "run", "etc", "proc", "sys", "dev", "System", "Library", "nix")
# Libraries belong to the machine. An executable names its sources in its assertions, and an editor opens them.
_NO_DATA = re.compile(r"\.(so(\.[\d.]+)?|rs|go|c|cc|cpp|cxx|h|hpp)$")
# Stands for any name that a text spells.
_SPELLED = "/"
_MOST_FOLDERS = 100


class Leads:
    """Where some programs' texts lead. `home` is the sweep's folder."""

    def __init__(self, home: str) -> None:
        # Programs name these for many reasons, so a file in one counts only if its name is spelled too.
        self._crowded = [os.path.join(folder, "") for folder in (home, os.path.expanduser("~"), tempfile.gettempdir())]
        # A Rust executable spells the paths of all its libraries' sources.
        toolchains = (sys.prefix, sys.base_prefix, *map(os.path.expanduser, ("~/.cargo", "~/.rustup")))
        self._installed = tuple(os.path.join(folder, "") for folder in toolchains)
        self._texts: list[bytes] = []
        # For each folder, what follows it in the texts. "" is the folder itself.
        self._rests: dict[str, set[str]] = {}
        self._verdicts: dict[str, bool] = {}
        # The shapes of the files that the programs are known to open.
        self._shapes: set[tuple[str, str]] = set()

    def __bool__(self) -> bool:
        return bool(self._rests or self._shapes)

    def add(self, text: bytes) -> None:
        if len(text) > LARGEST_CODE:
            return
        text = program_text(text)
        self._texts.append(text)
        self._verdicts.clear()
        for path in _paths_in(text):
            folder = path
            while not os.path.isdir(folder):
                folder = os.path.dirname(folder)
            if folder != "/":
                self._follow(os.path.normpath(folder), path.removeprefix(folder).lstrip("/").partition("/")[0])

    def add_folder(self, folder: str) -> None:
        self._follow(folder, "")

    def add_file(self, path: str) -> None:
        """Another seed may open a file that differs in its numbers, or import another module of the same package."""
        if self.reaches(path):
            return
        folder, name = os.path.split(path)
        self._shapes.add((folder, shape(name)))
        self._verdicts.clear()
        if listener := _listener():
            listener.follow(folder)
        if name == "__init__.py":
            self.add_folder(folder)

    def reaches(self, path: str) -> bool:
        if path not in self._verdicts:
            folder, name = os.path.split(path)
            fits = (self._fits(folder, name, rest) for rest in self._rests.get(folder, ()))
            self._verdicts[path] = (folder, shape(name)) in self._shapes or any(fits)
        return self._verdicts[path]

    def spelled_files(self) -> set[str]:
        """The files whose whole path stands in a text."""
        paths = (os.path.join(folder, rest.partition(" ")[0]) for folder, own in self._rests.items() for rest in own)
        return {path for path in paths if os.path.isfile(path) and not _NO_DATA.search(path)}

    def _fits(self, folder: str, name: str, rest: str) -> bool:
        if _NO_DATA.search(name):
            return False
        if rest == _SPELLED:
            word = stem(os.path.join(folder, name))
            scripts = [text for text in self._texts if b"\0" not in text[:1000]]
            return spells(name, self._texts) or spells(word, scripts) or spells(f"/{word}", self._texts)
        return not rest or rest.startswith(name) or name.startswith(rest.partition(" ")[0])

    def _follow(self, folder: str, rest: str) -> None:
        """Listen in a folder, and in those below it that may be meant."""
        if not rest and self._is_crowded(folder):
            rest = _SPELLED
        is_installed = os.path.join(folder, "").startswith(self._installed) or "/.pairsweep" in folder
        if is_installed or rest in self._rests.get(folder, ()) or len(self._rests) >= _MOST_FOLDERS:
            return
        self._rests.setdefault(folder, set()).add(rest)
        if listener := _listener():
            listener.follow(folder)
        for name in _folders_in(folder):
            if self._leads_into(folder, name, rest):
                self._follow(os.path.join(folder, name), rest if rest == _SPELLED else "")

    def _leads_into(self, folder: str, name: str, rest: str) -> bool:
        """Whether a folder below may be meant. A dot folder is only if a text spells it."""
        if name.startswith("."):
            return spells(name, self._texts)
        return self._fits(folder, name, rest)

    def _is_crowded(self, folder: str) -> bool:
        """The dot folders of a user's home are, since libraries keep their caches there."""
        is_above = any(crowded.startswith(os.path.join(folder, "")) for crowded in self._crowded)
        return is_above or folder.startswith(os.path.expanduser("~/."))


def _folders_in(folder: str) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        names = [entry.name for entry in islice(entries, 2000) if entry.is_dir(follow_symlinks=False)]
        return [name for name in names if name not in (".git", "runs")]
    return []


@lru_cache(maxsize=64)
def _paths_in(text: bytes) -> set[str]:
    """Each absolute path in a text, with whatever follows it, and those in the variables that it names."""
    is_compiled = b"\0" in text[:1000]
    paths = set()
    for top in _tops():
        at = text.find(top)
        while at >= 0:
            # Compiled strings may have nothing between them.
            if is_compiled or not (at and _WORD_CHARACTER.match(text, at - 1)):
                found = _PATH.match(text, at, at + 1000)
                paths.add(os.fsdecode(found[0] if found else top))
            at = text.find(top, at + 1)
    paths |= {path.partition(" ")[0] for path in paths}
    paths |= {os.environ[name] for name in mentioned(_places(), [text])}
    if _JAVAS_HOME in text or (not is_compiled and _HOME.search(text)):
        paths.add(os.path.expanduser("~"))
    return paths


@cache
def _places() -> list[str]:
    """The variables that hold a path."""
    paths = (name for name, value in os.environ.items() if value.startswith("/"))
    return [name for name in paths if is_setting(name) or name == "HOME"]


@cache
def _tops() -> list[bytes]:
    """How a path to a user's file can begin."""
    with suppress(OSError):
        return [os.fsencode(f"/{name}/") for name in (*os.listdir("/"), "run/media") if name not in _SYSTEM]
    return []


class _Listener:
    def __init__(self) -> None:
        self._inotify = Inotify()
        self._folders: dict[int, set[str]] = {}

    def follow(self, folder: str) -> None:
        with suppress(OSError):
            self._folders.setdefault(self._inotify.watch(folder), set()).add(folder)

    def opened(self) -> Iterator[str]:
        for watch, mask, name in set(events(self._inotify.drain())):
            if name and mask & READ:
                yield from (os.path.join(folder, name) for folder in self._folders.get(watch, ()))


@cache
def _listener() -> _Listener | None:
    """A host's runners play one at a time, and share this."""
    with suppress(OSError):
        return _Listener()
    return None


def opened_files(*leads: Leads) -> set[str]:
    """What was opened since the last call. Where the system does not say, it is all that these spell in full."""
    if listener := _listener():
        return set(map(source_of, listener.opened()))
    return set().union(*(own.spelled_files() for own in leads))


def text_of(path: str) -> bytes:
    """A small text file's content, which may be a script or name other files."""
    with suppress(OSError):
        if os.path.getsize(path) < 2**20 and b"\0" not in (text := Path(path).read_bytes()):
            return text
    return b""
