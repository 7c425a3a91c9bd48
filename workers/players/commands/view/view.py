"""Learning what programs did in a view, and undoing it."""

import os
import pickle
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from pairsweep.workers.players.commands.view.tree import (
    KEPT,
    Kind,
    Tree,
    mark_unread,
    remove,
    was_read,
)
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.reads import Access
from pairsweep.workers.spec.variables import mentioned
from pairsweep.workers.system.inotify import CHANGED, MOVED_FROM, READ, Inotify, events

_MOST_NAMES = 500


class Use(NamedTuple):
    """What was done with a file or folder of the real project."""

    access: Access
    path: str
    # When it had last changed, in nanoseconds, or 0 if there is none.
    version: int


class _Touched(NamedTuple):
    read: set[str]
    changed: set[str]
    # Whether a change may be missing from `changed`.
    unsure: bool = False


def records_access(folder: str) -> tuple[bool, bool]:
    """Whether this file system notes that a file was read, and that a link was followed."""
    file = Path(folder, "probe")
    link = Path(folder, "probe-link")
    file.write_bytes(b"1")
    link.symlink_to(file)
    mark_unread(str(file))
    mark_unread(str(link))
    link.read_bytes()
    return was_read(str(file)), was_read(str(link))


class View:
    """One host's view. Its runners use it one after another, and any of them may be killed."""

    def __init__(self, job: Job, scratch: Path) -> None:
        self.home = Path(os.path.normpath(job.home))
        place = tempfile.mkdtemp(dir=scratch)
        self._sees_reads, self._sees_links = records_access(place)
        self._tree = Tree(job, place, has_stubs=self._sees_links)
        self._saved = Path(place, "entries")
        self._pid = os.getpid()
        self._followed: set[str] = set()
        # What was used, for each record of events that changed nothing. Most rollouts leave the same one.
        self._known: dict[bytes, set[Use]] = {}
        self._mentions: dict[str, bool] = {}
        self._watches: dict[int, str] = {}
        self._inotify: Inotify | None = None
        with suppress(OSError):
            self._inotify = Inotify()
        self._start_afresh(new_folders=True)

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()

    def path(self, name: str | Path) -> str:
        """Where a path of the real project is in the view."""
        return self._tree.root + os.path.normpath(name)

    def frozen(self, word: str) -> str:
        """The frozen copy, if this word is the absolute path of a frozen file."""
        return self.path(word) if os.path.normpath(word) in self._tree.frozen else word

    def expect(self, paths: Iterable[str]) -> None:
        """Fill in the stubs on the way to these paths, which a command line names."""
        tree = self._tree
        revealed = False
        for path in map(os.path.normpath, paths):
            for name in accumulate(path.split("/"), "{}/{}".format):
                if name in tree.entries and tree.entries[name].kind is Kind.stub:
                    tree.reveal(name)
                    revealed = True
        if revealed:
            self._start_afresh(new_folders=True)

    def misses(self) -> bool:
        """Whether a program has followed a stub, and so did not find what it would have by hand."""
        tree = self._tree
        if not (self._sees_links and was_read(tree.gate)):
            return False
        mark_unread(tree.gate)
        links = [name for name, entry in tree.entries.items() if entry.kind in (Kind.stub, Kind.link)]
        self._followed.update(name for name in links if was_read(tree.root + name))
        return any(tree.entries[name].kind is Kind.stub for name in self._followed)

    def take_over(self) -> None:
        """In a new runner, learn what the one before it had filled in."""
        if self._pid != os.getpid():
            self._tree.entries, self._tree.spare, self._watches = pickle.loads(self._saved.read_bytes())

    def is_written(self, name: str) -> bool:
        return os.path.isfile(self.path(name)) and not (name in self._tree.entries and self._tree.is_intact(name))

    def written(self, folder: str) -> list[str]:
        """The files that programs have written in a folder since it was last put back."""
        names = (os.path.join(folder, name) for name in os.listdir(self.path(folder)))
        return [self.path(name) for name in names if not os.path.islink(self.path(name)) and self.is_written(name)]

    def uses(self) -> set[Use]:
        """What of the project has been used since the last call. What was written stays until `put_back`."""
        record = self._inotify.drain() if self._inotify else None
        if record in self._known and not (self._followed or self._changed) and self._sees_links:
            return self._known[record]
        touched = self._scan() if record is None else self._read_events(record)
        self._changed |= touched.changed | self._bytecode(touched.read)
        self._unsure |= touched.unsure
        uses = self._uses_of(touched.read)
        if record is not None and not (self._changed or self._unsure) and len(self._known) < 1000:
            self._known[record] = uses
        written = filter(self._in_code, map(os.path.basename, touched.changed))
        return uses | self._uses_of(self._links_used()) | {Use(Access.scratch, name, 0) for name in written}

    def _uses_of(self, names: Iterable[str]) -> set[Use]:
        return set(filter(None, map(self._use, names)))

    def _bytecode(self, read: set[str]) -> set[str]:
        """The caches of modules that are not frozen. They must go, or the next import would not show as a read."""
        modules = (Path(name) for name in read if name.endswith(".py") and name not in self._tree.frozen)
        caches = (Path(self.path(module.parent), KEPT).glob(f"{module.stem}.*.pyc") for module in modules)
        return {str(cache).removeprefix(self._tree.root) for found in caches for cache in found}

    def put_back(self) -> None:
        """Undo all that was written, and fill in the stubs that were followed."""
        tree = self._tree
        is_new_runner = self._pid != os.getpid()
        if not (self._changed or self._unsure or self._followed or is_new_runner):
            return
        self._pid = os.getpid()
        self.uses()
        folders = any(name in tree.entries and tree.entries[name].kind is Kind.folder for name in self._changed)
        thorough = folders or self._unsure or is_new_runner
        for name in sorted(self._changed | self._strays_and_damage() if thorough else self._changed):
            self._restore(name)
        revealed = self._fill_followed_stubs()
        self._start_afresh(new_folders=thorough or revealed)

    def _fill_followed_stubs(self) -> bool:
        """Returns whether there were any."""
        tree = self._tree
        stubs = [name for name in self._followed if tree.entries[name].kind is Kind.stub]
        for name in stubs:
            tree.reveal(name)
        for folder in {os.path.dirname(name) for name in stubs if tree.entries[name].kind is Kind.copy}:
            tree.reveal_small_files(folder)
        return bool(stubs)

    def _restore(self, name: str) -> None:
        tree = self._tree
        entry = tree.entries.get(name)
        if entry is None:
            with suppress(NotADirectoryError):
                remove(tree.root + name)
        elif entry.kind is Kind.copy or not tree.is_intact(name):
            tree.put(name, entry)

    def _start_afresh(self, new_folders: bool) -> None:
        """Forget what has happened so far, our own work included."""
        tree = self._tree
        self._changed: set[str] = set()
        self._unsure = False
        self._followed.clear()
        if new_folders:
            self._known.clear()
            self._watch_folders()
            self._saved.with_suffix(".new").write_bytes(pickle.dumps((tree.entries, tree.spare, self._watches)))
            self._saved.with_suffix(".new").replace(self._saved)
        if self._inotify:
            self._inotify.drain()

    def _watch_folders(self) -> None:
        tree = self._tree
        folders = [name for name, entry in tree.entries.items() if entry.kind is Kind.folder]
        try:
            if self._inotify:
                self._watches = {self._inotify.watch(tree.root + name): name for name in folders}
        except OSError:  # the user has no watch left
            self._inotify = None

    def _read_events(self, record: bytes) -> _Touched:
        read: set[str] = set()
        changed: set[str] = set()
        read_after_change: set[str] = set()
        for watch, mask, name in events(record):
            if watch < 0:
                return self._scan()._replace(unsure=True)
            if not name or name == KEPT or watch not in self._watches:
                continue
            name = os.path.join(self._watches[watch], name)
            if mask & (READ | MOVED_FROM):
                (read_after_change if name in changed or name in self._changed else read).add(name)
            if mask & CHANGED:
                changed.add(name)
        return _Touched(read | set(filter(self._keeps_original, read_after_change - read)), changed)

    def _keeps_original(self, name: str) -> bool:
        """Whether a file that was written, and then read, was only added to or patched."""
        entry = self._tree.entries.get(name)
        if not (entry and entry.stamp):
            return False
        with suppress(OSError), open(entry.source, "rb") as original, open(self.path(name), "rb") as now:
            start = original.read(4096)
            return os.fstat(now.fileno()).st_size == entry.stamp[0] or now.read(len(start)) == start
        return True

    def _scan(self) -> _Touched:
        """Look at every entry, where the system does not say what happened."""
        tree = self._tree
        copies = [name for name, entry in tree.entries.items() if entry.kind is Kind.copy]
        read = {name for name in copies if not self._sees_reads or was_read(tree.root + name)}
        changed = self._strays_and_damage()
        if self._sees_reads:
            for name in read - changed:
                mark_unread(tree.root + name)
        return _Touched(read, changed)

    def _strays_and_damage(self) -> set[str]:
        tree = self._tree
        names = set()
        for name, entry in sorted(tree.entries.items()):
            if os.path.dirname(name) in names or not tree.is_intact(name):
                names.add(name)
            elif entry.kind is Kind.folder:
                inside = (os.path.join(name, found) for found in os.listdir(tree.root + name) if found != KEPT)
                names.update(found for found in inside if found not in tree.entries)
        return names

    def _links_used(self) -> list[str]:
        tree = self._tree
        if not self._sees_links:
            return [name for name, entry in tree.entries.items() if entry.kind is Kind.link and self._is_named(name)]
        links = [name for name in self._followed if tree.entries[name].kind is Kind.link]
        for name in filter(tree.is_intact, links):
            mark_unread(tree.root + name)
        self._followed.difference_update(links)
        return links

    def _is_named(self, name: str) -> bool:
        """Whether a link counts as followed, where nobody can tell: its name stands in a program."""
        source = Path(self._tree.entries[name].source)
        return self._in_code(source.name) and self.home in source.parents and source.name != "runs"

    def _in_code(self, word: str) -> bool:
        # Names that differ on each seed are computed, and would each cost a search.
        if word not in self._mentions and len(self._mentions) < _MOST_NAMES:
            self._mentions[word] = bool(mentioned([word], self._tree.frozen.values()))
        return self._mentions.get(word, False)

    def _use(self, name: str) -> Use | None:
        tree = self._tree
        entry = tree.entries.get(name)
        if entry is None or entry.kind is Kind.stub:
            return None
        if entry.kind is Kind.folder:
            # Interpreters list the folder of their script, whatever the script does.
            return None if name in tree.spine else Use(Access.listing, entry.source, 1)
        if entry.kind is Kind.link and tree.is_foreign(entry.source):
            return None
        if entry.kind is Kind.link and os.path.isdir(entry.source):
            return Use(Access.tree, entry.source, 1)
        return Use(Access.read, entry.source, entry.version if entry.kind is Kind.copy else _version(entry.source))


def _version(path: str) -> int:
    with suppress(OSError):
        return os.stat(path).st_ctime_ns
    return 0
