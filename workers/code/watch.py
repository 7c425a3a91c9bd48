"""Noting the files, variables, programs and modules that a policy asks for."""

import os
import stat
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from posix import stat as _stat  # `os.stat` is tapped
from typing import Any

from pairsweep.workers.code.callers import Callers, current_call, split_stack
from pairsweep.workers.code.hearing import Heard
from pairsweep.workers.code.journal import Note
from pairsweep.workers.code.own import OwnFiles
from pairsweep.workers.code.places import Places, texts_of
from pairsweep.workers.code.revisions import RevisionCopies
from pairsweep.workers.spec.job import Job, Lane
from pairsweep.workers.spec.reads import A_PROCESS, UNWATCHED, Access, within
from pairsweep.workers.spec.variables import is_of_session, is_setting

# A policy may touch new files for ever, so only this many are remembered.
_REMEMBERED = 20_000


class Watch:
    """Turns calls into notes, each once. `owners` are those whom the notes are about."""

    def __init__(
        self,
        job: Job,
        lanes: list[Lane],
        owners: Sequence[int | str],
        sink: Callable[[Note], None],
        *,
        is_heard: bool = True,
    ) -> None:
        """Unless it `is_heard`, no keeper tells what native code and children open."""
        self._owners = tuple(owners)
        self._sink = sink
        self._is_heard = is_heard
        self._own = OwnFiles(job.site)
        self._home = os.path.join(job.home, "")
        self._copies = RevisionCopies(job)
        self._frozen = set(map(job.absolute, job.frozen))
        self._places = Places(self._home)
        self._places.add_names(texts_of(job, lanes))
        self._noted: set[Note] = set()
        # What this process made from nothing, and so cannot be an input.
        self._made: set[str] = set()
        self.has_written = False
        self._callers = Callers(job)
        # The files that were opened through Python, so that it is known by whom.
        self._claimed: set[str] = set()
        # For each file that was read during an import, the modules that were being imported.
        self.importers: dict[str, set[str]] = {}

    def overhear(self, uses: Iterable[Heard]) -> None:
        """Note what the keeper has heard. Most of this process's own uses have been noted already."""
        for heard in uses:
            path = self._path(heard.path)
            # Our own imports and listings are noted by other means.
            if not path or (not heard.lineage and (heard.access == Access.listing or path.endswith(".py"))):
                continue
            if heard.access == Access.write:
                self._overhear_write(path, heard.afresh)
            elif heard.version or not self._places.must_be_named(path):
                self.note(heard.access, path, heard.version, heard.inode)
                self._note_claims(path, heard.by_world)

    def _overhear_write(self, path: str, afresh: bool) -> None:
        if _status(path):  # or it came and went
            self.has_written = True
            self.note(Access.write, path)
        if afresh:
            self._made.add(path)

    def _note_claims(self, path: str, by_world: bool) -> None:
        """The stack no longer says who opened a file, but the board said whether the world was running."""
        if self._callers.has_world and (by_world or path not in self._claimed):
            self.note(Access.world if by_world else Access.unclaimed, os.path.relpath(path, self._home))

    def attribute_to(self, lane: int) -> None:
        self._owners = (lane,)

    def note(self, access: Access, name: str, version: int = 0, inode: int = 0) -> None:
        note = Note(self._owners, access, name, version, inode)
        if note not in self._noted:
            self._sink(note)
            if len(self._noted) >= _REMEMBERED:
                self._noted.clear()
            self._noted.add(note)

    def read(self, file: Any) -> None:
        if path := self._path(file):
            status = _status(path)
            if status is None:
                self.note(Access.read, path)
            elif stat.S_ISREG(status.st_mode):
                self.note(Access.read, path, status.st_ctime_ns, status.st_ino)
            if self._callers.has_world:
                self._note_reader(path)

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
            if is_setting(name):
                self._places.add_names([os.fsdecode(os.environb.get(os.fsencode(name), b""))])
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
        if not self._is_heard:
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


def _status(path: str) -> os.stat_result | None:
    try:
        return _stat(path)
    except OSError:
        return None
