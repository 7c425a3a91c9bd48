"""Noting the files, variables, programs and modules that a policy asks for."""

import io
import os
import stat
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from posix import stat as _stat  # `os.stat` is tapped
from typing import Any

from pairsweep.workers.code.callers import Callers, current_call, split_stack
from pairsweep.workers.code.journal import EARLIER, Journal, Note
from pairsweep.workers.code.listener import OPENED, WRITTEN, Listener, News
from pairsweep.workers.code.native import NativeCode
from pairsweep.workers.code.own import OwnFiles
from pairsweep.workers.code.places import Places, source_of, texts_of
from pairsweep.workers.code.revisions import RevisionCopies
from pairsweep.workers.spec.job import Job, Lane
from pairsweep.workers.spec.reads import A_PROCESS, UNWATCHED, Access, within
from pairsweep.workers.spec.variables import is_of_session, is_setting
from pairsweep.workers.system.inotify import READ
from pairsweep.workers.system.processes import family, has_children

# A policy may touch new files for ever, so only this many are remembered.
_REMEMBERED = 20_000


class Watch:
    """Turns calls into notes, each once. `owners` are those whom the notes are about."""

    def __init__(self, job: Job, owners: Sequence[int | str], sink: Callable[[Note], None]) -> None:
        self._owners = tuple(owners)
        self._sink = sink
        self._job = job
        self._own = OwnFiles(job.site)
        self._home = os.path.join(job.home, "")
        self._copies = RevisionCopies(job)
        self._frozen = set(map(job.absolute, job.frozen))
        self._places = Places(self._home)
        self._noted: set[Note] = set()
        # What this process made from nothing, and so cannot be an input.
        self._made: set[str] = set()
        self.has_written = False
        self._listener: Listener | None = None
        self._has_had_children = False
        # A survey has none, and notes only what is certain.
        self._journal = Journal(job.journal) if job.journal else None
        self._callers = Callers(job)
        # The files that were opened through Python, so that it is known by whom.
        self._claimed: set[str] = set()
        # For each file that was read during an import, the modules that were being imported.
        self.importers: dict[str, set[str]] = {}

    def belong_to_revision(self, folder: Path) -> None:
        self._copies.belong_to(folder)

    def overhear(self, imported: Mapping[str, bytes], lanes: list[Lane]) -> None:
        """Listen in the sweep's folder, and wherever the sources and params lead."""
        self._native = NativeCode(imported)
        self._listener = Listener(os.path.dirname(self._home), self._may_follow)
        if self._copies.folder:
            self._listener.follow(os.path.dirname(self._copies.folder))
        texts = texts_of(self._job, lanes)
        self._places.add_names(texts)
        self._listener.follow_code(texts)

    def _may_follow(self, folder: str) -> bool:
        if self._journal and folder == os.path.dirname(os.path.dirname(self._journal.path)):
            return False  # it is the run's own
        return bool(self._path(os.path.join(folder.removesuffix("/__pycache__"), "_")))

    def begin_turn(self) -> None:
        """Forget what other processes have read since this one's last turn."""
        if self._listener and self._heeds_others(self._listener):
            self._take_news(self._listener)

    def catch_up(self) -> None:
        """Note the files that native code and children have used since the last call."""
        if not (listener := self._listener):
            return
        if self._native.has_arrived():
            self.note(Access.native, "")
        if not (listener.tells_who or self._heeds_others(listener) or has_children()):
            listener.forget()
            return
        news = self._take_news(listener)
        if news.others and has_children():
            self._has_had_children = True
        if self._journal and self._heeds_others(listener):
            self._note_others(news, self._journal)

    def _heeds_others(self, listener: Listener) -> bool:
        """Whether a read that is not known to be this process's may be the policy's."""
        return self._has_had_children or (self._native.is_loaded and not listener.tells_who)

    def _take_news(self, listener: Listener) -> News:
        """Note what this process is known to have used. Returns all the news."""
        news = listener.news()
        for path, mask in news.own.items():
            if not path.endswith(".py") and self._path(path) and _status(path):
                self._note_own_use(path, mask)
        return news

    def _note_others(self, news: News, journal: Journal) -> None:
        """Linux does not say which other process read a file, so in doubt it was the policy."""
        if not news.is_whole:
            self.note(Access.environment, UNWATCHED)
        reads = (path for path, mask in news.others.items() if mask & READ or (mask == OPENED and _is_mapped(path)))
        sources = set(map(source_of, reads))
        for path in sources:
            self._copies.note_read(path)
        for path in filter(self._path, sources - self._copies.replaced):
            status = _status(path)
            if status and stat.S_ISREG(status.st_mode) and not self._is_explained(path, journal):
                fresh = path in news.fresh
                if news.others.get(path, 0) & WRITTEN and not fresh:
                    self._add(Note(self._owners, Access.read, path, EARLIER, doubtful=True))
                self._add(Note(self._owners, Access.read, path, status.st_ctime_ns, status.st_ino, True, fresh))
                self._note_unclaimed(path)

    def _is_explained(self, path: str, journal: Journal) -> bool:
        """Whether a file that native code may have read is one that Python reads, here or in another worker."""
        return not self._has_had_children and (path.endswith(".py") or journal.is_claimed(path))

    def _note_own_use(self, path: str, mask: int) -> None:
        if mask & WRITTEN:
            self.write(path)
        if mask & READ or (not mask & WRITTEN and _is_mapped(path)):
            self.read(path, overheard=True)

    def command_line(self, words: Any) -> None:
        if not self._listener:
            return
        if not self._heeds_others(self._listener):
            self._take_news(self._listener)
        self._has_had_children = True
        self._listener.follow_search_paths()
        for word in words if isinstance(words, list | tuple) else [words]:
            with suppress(TypeError, OSError):
                self._listener.follow_paths(os.fsdecode(word))

    def attribute_to(self, lane: int) -> None:
        self._owners = (lane,)
        self._has_had_children = has_children()  # those that a library ran as it loaded have gone

    def note(self, access: Access, name: str, version: int = 0, inode: int = 0) -> None:
        self._add(Note(self._owners, access, name, version, inode))

    def _add(self, note: Note) -> None:
        if note not in self._noted:
            self._sink(note)
            if len(self._noted) >= _REMEMBERED:
                self._noted.clear()
            self._noted.add(note)

    def read(self, file: Any, *, overheard: bool = False) -> None:
        """Note an input. One that was `overheard` was opened earlier, so the stack does not say by whom."""
        if path := self._path(file):
            self._copies.note_read(path)
            status = _status(path)
            if status is None:
                self.note(Access.read, path)
            elif stat.S_ISREG(status.st_mode):
                self.note(Access.read, path, status.st_ctime_ns, status.st_ino)
                if self._listener and self._journal:
                    self._listener.follow_settings(path, status.st_size)
            if overheard:
                self._note_unclaimed(path)
            elif self._callers.has_world:
                self._note_reader(path)

    def _note_unclaimed(self, path: str) -> None:
        if self._callers.has_world and path not in self._claimed:
            self.note(Access.unclaimed, os.path.relpath(path, self._home))

    def _note_reader(self, path: str) -> None:
        """Note a file as the world's if it is, and refuse to let the problem's code read a revision's other data."""
        self._note_if_worlds(path)
        if len(self._claimed) < _REMEMBERED:
            self._claimed.add(path)
        codes = [frame.f_code for frame in split_stack(current_call()[1])[0]]
        if modules := {code.co_filename for code in codes if code.co_name == "<module>"}:
            self.importers.setdefault(path, set()).update(modules)
        files = (code.co_filename for code in codes)
        reader = next((name for name in files if os.path.isabs(name) and name in self._own), "")
        self._copies.refuse_other_data(path, reader)

    def _note_if_worlds(self, path: str) -> None:
        if self._callers.has_world and self._callers.is_world(current_call()[1]):
            self.note(Access.world, os.path.relpath(path, self._home))

    def probe(self, file: Any) -> None:
        if (path := self._path(file)) and not self._asker().startswith("pairsweep."):
            self._note_presence(Access.probe, path)
            self._note_if_worlds(path)
            # A library that finds a model's weights goes on to read them in native code.
            if current_call()[1].f_code.co_filename not in self._own and _status(path):
                self.read(path)

    def listing(self, folder: Any) -> None:
        path = self._path(folder)
        # Libraries look through the search path for plug-ins and for their own versions.
        if path and (self._is_users_call() if path in sys.path else not self._asker().startswith("pairsweep.")):
            self._note_presence(Access.listing, path)

    def write(self, file: Any, *, afresh: bool = False) -> None:
        """Note an output. If it is written `afresh`, reading it back is not noted."""
        path = self._path(file)
        # `tempfile` opens a folder for writing, to make a file in it.
        if path and not ((status := _status(path)) and stat.S_ISDIR(status.st_mode)):
            # No other process knows the name of a temporary file.
            if "tempfile" not in current_call()[0]:
                self.has_written = True
                self.note(Access.write, path)
                self.probe(os.path.dirname(path))
            if afresh:
                self._made.add(path)

    def remove(self, file: Any) -> None:
        self.write(file)
        with suppress(TypeError, OSError):
            self._made.discard(os.path.abspath(os.fsdecode(file)))

    def make_folder(self, folder: Any) -> None:
        if (path := self._path(folder)) and _status(path) is None:
            self.write(path, afresh=True)

    def variable(self, name: str) -> None:
        if Note(self._owners, Access.variable, name) not in self._noted and not is_of_session(name):
            self.note(Access.variable, name)
            if self._listener and is_setting(name):
                value = os.fsdecode(os.environb.get(os.fsencode(name), b""))
                self._places.add_names([value])
                self._listener.follow_paths(value)
            if self._callers.has_world and self._callers.is_world(current_call()[1]):
                self.note(Access.world, f"${name}")

    def all_variables(self) -> None:
        if self._is_users_call():
            self.note(Access.environment, "")

    def process(self, program: Any = None) -> None:
        """Note a new process, which inherits every variable. Libraries start some of their own as they load."""
        if isinstance(self._owners[0], str) and not self._is_users_call():
            return
        self.note(Access.environment, A_PROCESS)
        if not (self._listener and self._listener.hears):
            self.note(Access.environment, UNWATCHED)
        if isinstance(program, str | bytes | os.PathLike):
            name = os.fsdecode(program)
            if "/" in name:
                self.read(name)
            else:
                self.note(Access.program, name)

    def missing_module(self, name: str) -> None:
        """Note a failed import of the user's. Libraries try many that they can do without."""
        if self._is_users_call(importing=True):
            self.note(Access.module, name)

    def failed(self, error: BaseException | None) -> None:
        """Note what a rollout's exception says was missing, whoever looked for it."""
        seen = set()
        while error and id(error) not in seen:
            seen.add(id(error))
            if isinstance(error, ModuleNotFoundError) and error.name:
                self.note(Access.module, error.name.partition(".")[0])
            elif isinstance(error, FileNotFoundError) and (path := self._path(error.filename)):
                self._note_presence(Access.probe, path)
            error = error.__cause__ or error.__context__

    def _note_presence(self, access: Access, path: str) -> None:
        self.note(access, path, int(_status(path) is not None))

    def _path(self, file: Any) -> str | None:
        """The absolute path of a file that can be an input or an output of the user's."""
        try:
            path = os.path.abspath(os.fsdecode(file))
        except (TypeError, OSError):  # a descriptor, or the call itself is about to fail
            return None
        if path in self._frozen or path + "/" not in self._own or "/__pycache__" in path or "\0" in path:
            return None
        if path not in self._places or within(path, self._made):
            return None
        return path

    def _asker(self) -> str:
        """The module that the call came from, past the standard library."""
        return str(current_call()[1].f_globals.get("__name__"))

    def _is_users_call(self, *, importing: bool = False) -> bool:
        through, frame = current_call()
        return frame.f_code.co_filename in self._own and (importing or "importlib" not in through)


def _is_mapped(path: str) -> bool:
    """Whether this process or a descendant has a file in its memory, where reading it makes no event."""
    line_end = b" %b\n" % os.fsencode(os.path.realpath(path))
    for pid in family(os.getpid()):
        with suppress(OSError), io.FileIO(f"/proc/{pid}/maps") as maps:
            if line_end in maps.readall():
                return True
    return False


def _status(path: str) -> os.stat_result | None:
    try:
        return _stat(path)
    except OSError:
        return None
