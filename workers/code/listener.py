"""Overhearing which files are used in a policy's folders, since native code and children pass no wrapper."""

import io
import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePath
from posix import scandir  # those of `os` are tapped
from posix import stat as _stat

from pairsweep.workers.code.places import quoted_in
from pairsweep.workers.system import fanotify, inotify
from pairsweep.workers.system.inotify import READ

# The two records share these masks. A file that stays mapped is only opened.
OPENED = 0x20
# Modified, moved here or created.
WRITTEN = 0x2 | 0x80 | 0x100
_OVERFLOWED = 0x4000
_MOST_FOLDERS = 500
_MOST_ENTRIES = 2000
_WITHOUT_DATA = ("runs", "node_modules", "target", "site-packages")
_SHELL_WORD = re.compile(r"""[^\s=<>|;&'"()]+""")
_SEARCH_PATHS = (b"PATH", b"LD_LIBRARY_PATH")
_REMEMBERED = 20_000
# So many of the files that a policy opens are searched for paths, if they are no larger than this.
_MOST_SETTINGS = 20
_LARGEST_SETTINGS = 2**16


@dataclass
class News:
    """A mask for each path that this process used, and for each that another did, or an unknown one."""

    own: dict[str, int] = field(default_factory=dict)
    others: dict[str, int] = field(default_factory=dict)
    # Those of `others` that were written before they were read.
    fresh: set[str] = field(default_factory=set)
    is_whole: bool = True

    def add(self, path: str, mask: int, is_own: bool) -> None:
        masks = self.own if is_own else self.others
        before = masks.get(path, 0)
        masks[path] = before | mask
        if not is_own and mask & WRITTEN and not before & READ:
            self.fresh.add(path)


class Listener:
    """Uses fanotify, or else inotify, which does not say who used a file. With neither it hears nothing."""

    def __init__(self, home: str, may_follow: Callable[[str], object]) -> None:
        self._home = home
        self._may_follow = may_follow
        self._folders: dict[bytes | int, str] = {}
        self._tops: set[str] = set()
        self._spelled: set[str] = set()
        self._settings: set[str] = set()
        self._searched: set[str] = set()
        self._crowded = [os.path.join(top, "") for top in (os.path.expanduser("~"), os.getenv("TMPDIR", "/tmp"))]
        self._record: fanotify.Fanotify | inotify.Inotify | None = None
        for kind in (fanotify.Fanotify, inotify.Inotify):
            with suppress(OSError):
                record = kind()
                record.watch(home, READ)
                self._record = record
                break
        self.hears = self._record is not None
        self.tells_who = isinstance(self._record, fanotify.Fanotify)
        self.follow(home)

    def follow(self, top: str) -> None:
        """Listen in a folder and in the nearest ones below it."""
        if not self._record or top in self._tops:
            return
        self._tops.add(top)
        folders = [top]
        for folder in islice(folders, _MOST_FOLDERS):
            if self._listen_in(folder):
                folders += _folders_in(folder)

    def follow_paths(self, text: str) -> None:
        """Listen where a text or one of its words leads, as far as that is the path of a folder."""
        if not self._record or ("/" not in text and ".." not in text) or text in self._spelled:
            return
        if len(self._spelled) < _REMEMBERED:
            self._spelled.add(text)
        for word in {text, *_SHELL_WORD.findall(text)}:
            self._follow_path(os.path.abspath(os.path.expanduser(word) if word.startswith("~/") else word))

    def follow_search_paths(self) -> None:
        """Listen where a child finds programs and libraries by their names alone."""
        folders = {folder for name in _SEARCH_PATHS for folder in os.environb.get(name, b"").split(b":")}
        for folder in {os.fsdecode(folder) for folder in folders if os.path.isabs(folder)} - self._searched:
            self._searched.add(folder)
            self._listen_in(os.path.normpath(folder))

    def follow_settings(self, path: str, size: int) -> None:
        """Listen where the paths in a small text file lead, such as that of a model which native code will load."""
        if not 0 < size <= _LARGEST_SETTINGS or path in self._settings or len(self._settings) == _MOST_SETTINGS:
            return
        self._settings.add(path)
        with suppress(OSError), io.FileIO(path) as file:
            if b"\0" not in (text := file.readall()):
                self._follow_texts(os.fsdecode(text).split() + quoted_in([text]))

    def _follow_texts(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.follow_paths(text)

    def _follow_path(self, path: str) -> None:
        while not _is_folder(path):
            path = os.path.dirname(path)
        if not any(crowded.startswith(os.path.join(path, "")) for crowded in self._crowded):
            self.follow(path)
        elif path != "/":
            self._listen_in(path)

    def follow_code(self, texts: Collection[str]) -> None:
        """Listen where params and quoted texts lead, also from a folder above the sweep's, as in `ROOT / "data"`."""
        self._follow_texts(texts)
        for parent in PurePath(self._home).parents[:-1]:
            names = set(map(os.path.basename, _folders_in(str(parent))))
            for text in texts:
                if text.lstrip("/").partition("/")[0] in names:
                    self._follow_path(os.path.normpath(f"{parent}/{text}"))

    def forget(self) -> None:
        if self._record:
            self._record.drain()

    def news(self) -> News:
        """Take what has happened since the last call."""
        news = News()
        for watch, mask, name, is_own in self._events():
            if mask & _OVERFLOWED:
                news.is_whole = False
            elif name and watch in self._folders:
                news.add(os.path.join(self._folders[watch], name), mask, is_own)
        return news

    def _events(self) -> Iterator[tuple[bytes | int, int, str, bool]]:
        record = self._record.drain() if self._record else b""
        if self.tells_who:
            return fanotify.events(record)
        return ((*event, False) for event in dict.fromkeys(inotify.events(record)))

    def _listen_in(self, folder: str) -> bool:
        """Returns whether it is heard under this name, and not under that of a link."""
        if self._record and self._may_follow(folder):
            with suppress(OSError):
                return self._folders.setdefault(self._record.watch(folder, READ | OPENED | WRITTEN), folder) == folder
        return False


def _is_folder(path: str) -> bool:
    with suppress(OSError, ValueError):
        return stat.S_ISDIR(_stat(path).st_mode)
    return False


def _folders_in(folder: str) -> list[str]:
    with suppress(OSError), scandir(folder) as listing:
        entries = list(islice(listing, _MOST_ENTRIES))
        return sorted(e.path for e in entries if e.is_dir() and e.name[0] != "." and e.name not in _WITHOUT_DATA)
    return []
