"""What a view should hold, and putting it there. Entries are named by the absolute paths that they stand for."""

import os
import shutil
import stat
from collections import defaultdict, deque
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from itertools import islice
from pathlib import Path, PurePath
from typing import NamedTuple

from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.secrets import has_secret_name
from pairsweep.workers.spec.surroundings import folders_above
from pairsweep.workers.spec.targets import revision_root

# Past these, programs get a link to the original instead of a copy.
MAX_FILE_BYTES = 128 * 10**6
MAX_FOLDER_ENTRIES = 50_000
MAX_BYTES = 10**9
# What is copied before any program asks for it: small files near the sweep, or near one that was asked for.
_SMALL_BYTES = 2**18
_UNASKED_ENTRIES = 300
_UNASKED_WITHOUT_STUBS = 2000
# The time of frozen files and of links, which any write moves.
_LONG_AGO = 10**9
_SYSTEM = ("/proc", "/sys", "/dev")
# Python checks its cache against the sources, and without it every rollout would compile them again.
KEPT = "__pycache__"


class Kind(Enum):
    folder = auto()
    copy = auto()
    # A link to nowhere. Once a program has followed it, it is filled in.
    stub = auto()
    link = auto()


class Entry(NamedTuple):
    kind: Kind
    source: str
    # A copy's size, time of change and mode.
    stamp: tuple[int, int, int] | None = None
    # When the source of a copy had last changed, in nanoseconds.
    version: int = 0


def stamp_of(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_mode


class Tree:
    def __init__(self, job: Job, place: str, has_stubs: bool) -> None:
        self.root = f"{place}/view"
        # Every stub and link leads through this link, so its time of access tells whether any was followed.
        self.gate = f"{place}/gate"
        self.entries: dict[str, Entry] = {}
        self.frozen = {job.absolute(name): text for name, text in job.frozen.items()}
        self.spare = MAX_BYTES
        self._unshipped: dict[str, list[str]] = defaultdict(list)
        for path in map(job.absolute, job.unshipped):
            self._unshipped[os.path.dirname(path)].append(path)
        self._home = os.path.normpath(job.home)
        self._place = Path(os.path.realpath(place))
        self._has_stubs = has_stubs
        # Nobody can make this. A link of under 60 bytes needs no block of the disk, and a crowded folder has many.
        self._nowhere = f"{self.gate}/proc/0/no"
        self._unasked = _UNASKED_ENTRIES if has_stubs else _UNASKED_WITHOUT_STUBS
        os.symlink("/", self.gate)
        mark_unread(self.gate)
        # The folders that programs start in or that hold their code, and those above them.
        self.spine = _with_parents({*self._workdirs(job), *map(os.path.dirname, self.frozen)})
        self._plant(job)

    def _workdirs(self, job: Job) -> set[str]:
        return {self._home, *(os.path.normpath(job.home / lane.policy.folder) for lane in job.lanes)}

    def _plant(self, job: Job) -> None:
        for name in sorted(self.spine):
            self.put(name, Entry(Kind.folder, name))
        for name in self.frozen:
            self.put(name, Entry(Kind.copy, name))
        project = Path(os.path.normpath(job.project))
        inside = sorted(name for name in self.spine if Path(name).is_relative_to(project))
        for name in folders_above(project):
            self._fill(name, name, 0)
        for name in inside:
            if os.path.basename(name) not in (".pairsweep", "revisions"):
                self._fill(name, name, self._unasked)
        for policy in {lane.policy.folder: lane.policy for lane in job.lanes if lane.policy.commit}.values():
            # What lies beside the repository lies beside its revisions too.
            export = revision_root(policy)
            depth = len(PurePath(policy.folder).parts) - len(export.parts)
            beside = os.path.normpath(job.home.joinpath(*[".."] * (depth + 1)))
            self._fill(os.path.normpath(job.home / export.parent), beside, 0)

    def reveal(self, name: str) -> None:
        """Replace a stub with what it stands for."""
        source = self.entries[name].source
        if not os.path.isdir(source):
            self._add_file(name, source, MAX_FILE_BYTES)
        elif self.is_foreign(source) or len(_listing(source, MAX_FOLDER_ENTRIES + 1)) > MAX_FOLDER_ENTRIES:
            self.put(name, Entry(Kind.link, source))
        else:
            self.put(name, Entry(Kind.folder, source))
            self._fill(name, source, self._unasked, MAX_FOLDER_ENTRIES)

    def is_foreign(self, path: str) -> bool:
        """Whether it is no data of the project's: an interpreter, git's history, the kernel's files or our own."""
        real = Path(os.path.realpath(path))
        if real.name == ".git" or any(os.path.exists(real / mark) for mark in ("pyvenv.cfg", "conda-meta")):
            return True
        is_kernels = any(map(real.is_relative_to, _SYSTEM)) and not real.is_relative_to("/dev/shm")
        return is_kernels or self._place.is_relative_to(real) or real.is_relative_to(self._place)

    def _is_apart(self, folder: os.DirEntry[str]) -> bool:
        """Whether a folder is not worth copying before a program asks for it."""
        return folder.name in ("runs", ".pairsweep") or folder.is_symlink() or self.is_foreign(folder.path)

    def reveal_small_files(self, folder: str) -> None:
        """A program that wants one of a folder's files may want another on each seed."""
        for name, entry in list(self.entries.items()):
            if entry.kind is Kind.stub and os.path.dirname(name) == folder and os.path.isfile(entry.source):
                self._add_file(name, entry.source, _SMALL_BYTES)

    def _fill(self, top: str, source: str, allowance: int, files: int | None = None) -> None:
        """Fill a folder: `files` of its small files, and as many whole folders as `allowance` has entries for."""
        self._add_unshipped(top, source)
        folders = deque(self._add_entries(top, _listing(source), allowance if files is None else files))
        while folders:
            name, folder = folders.popleft()
            wanted = allowance > 0 and not self._is_apart(folder)
            listing = _listing(folder.path, allowance) if wanted else []
            if wanted and len(listing) < allowance:
                allowance -= len(listing) + 1
                self.put(name, Entry(Kind.folder, folder.path))
                self._add_unshipped(name, folder.path)
                folders += self._add_entries(name, listing, len(listing))
            else:
                self._defer(name, folder.path)

    def _add_unshipped(self, folder: str, source: str) -> None:
        """Link to what this node lacks, so that the driver hears of it when a program looks for it."""
        for path in self._unshipped.get(source, ()):
            if (name := os.path.join(folder, os.path.basename(path))) not in self.entries:
                self.put(name, Entry(Kind.link, path))

    def _add_entries(
        self, folder: str, listing: list[os.DirEntry[str]], files: int
    ) -> list[tuple[str, os.DirEntry[str]]]:
        """Add a folder's files. Returns its folders."""
        folders = []
        for found in listing:
            name = os.path.join(folder, found.name)
            if name in self.entries or found.name == KEPT:
                continue
            if os.path.isdir(found):
                folders.append((name, found))
            elif files > 0:
                files -= 1
                self._add_file(name, found.path, _SMALL_BYTES if self._has_stubs else MAX_FILE_BYTES)
            else:
                self._defer(name, found.path)
        return folders

    def _add_file(self, name: str, source: str, largest: int) -> None:
        try:
            status = os.stat(source)
        except OSError:
            self.put(name, Entry(Kind.link, source))
            return
        size = status.st_size
        can_copy = stat.S_ISREG(status.st_mode) and size <= min(MAX_FILE_BYTES, self.spare)
        # The kernel's files have no size, and reading one may never end.
        if not size and can_copy:
            can_copy = not self.is_foreign(source)
        if not can_copy or has_secret_name(PurePath(source.removeprefix(self._home))):
            self.put(name, Entry(Kind.link, source))
        elif size > largest:
            self._defer(name, source)
        else:
            self.spare -= size
            self.put(name, Entry(Kind.copy, source))

    def _defer(self, name: str, source: str) -> None:
        self.put(name, Entry(Kind.stub if self._has_stubs else Kind.link, source))

    def put(self, name: str, entry: Entry) -> None:
        """Make an entry, in place of whatever has its name."""
        path = self.root + name
        if name in self.entries:
            remove(path)
        if entry.kind is Kind.folder:
            os.mkdir(path)
        elif entry.kind is Kind.copy:
            entry = self._copied(entry, path)
        if entry.kind in (Kind.stub, Kind.link):
            os.symlink(self._nowhere if entry.kind is Kind.stub else self.gate + entry.source, path)
            os.utime(path, (0, _LONG_AGO), follow_symlinks=False)
        self.entries[name] = entry

    def _copied(self, entry: Entry, path: str) -> Entry:
        if entry.source in self.frozen:
            Path(path).write_bytes(self.frozen[entry.source])
            os.chmod(path, 0o755)
            os.utime(path, (0, _LONG_AGO))
            entry = entry._replace(version=_LONG_AGO)
        else:
            try:
                shutil.copyfile(entry.source, path)
                status = os.stat(entry.source)
            except (FileNotFoundError, PermissionError, IsADirectoryError):
                remove(path)
                return Entry(Kind.link, entry.source)  # a program meets the same error as it would by hand
            os.chmod(path, status.st_mode)
            os.utime(path, ns=(0, status.st_mtime_ns))
            entry = entry._replace(version=status.st_ctime_ns)
        return entry._replace(stamp=stamp_of(os.stat(path)))

    def is_intact(self, name: str) -> bool:
        entry = self.entries[name]
        try:
            status = os.lstat(self.root + name)
        except OSError:
            return False
        if entry.kind is Kind.copy:
            return stamp_of(status) == entry.stamp
        if entry.kind is Kind.folder:
            return stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_IRWXU == stat.S_IRWXU
        # Reading the link would look like following it.
        return stat.S_ISLNK(status.st_mode) and status.st_mtime == _LONG_AGO


def mark_unread(path: str) -> None:
    """Set a time of access that the next access moves, even under `relatime`."""
    os.utime(path, ns=(0, os.lstat(path).st_mtime_ns), follow_symlinks=False)


def was_read(path: str) -> bool:
    try:
        return os.lstat(path).st_atime_ns != 0
    except OSError:
        return True


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        os.chmod(path, 0o700)
        for name in os.listdir(path):
            remove(os.path.join(path, name))
        os.rmdir(path)
    else:
        with suppress(FileNotFoundError):
            os.unlink(path)


def _listing(folder: str, most: int | None = None) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(islice(entries, most), key=lambda found: found.name)
    except OSError:
        return []


def _with_parents(folders: Iterable[str]) -> set[str]:
    return {str(parent) for folder in folders for parent in (Path(folder), *Path(folder).parents)}
