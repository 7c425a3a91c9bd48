"""The keeper's side of tracing: it logs which of the user's files each runner and its descendants open."""

import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

from pairsweep.workers.code.hearing import Enrolment, Heard
from pairsweep.workers.code.installed import Installed
from pairsweep.workers.code.journal import Journal, Note, append_line
from pairsweep.workers.code.places import Places, source_of
from pairsweep.workers.host.messages import Brief
from pairsweep.workers.rows.board import CURRENT, WORLD_SINCE, Board
from pairsweep.workers.spec.faults import Untraceable
from pairsweep.workers.spec.reads import Access, within
from pairsweep.workers.spec.words import is_seeds_input
from pairsweep.workers.system.processes import read_record
from pairsweep.workers.system.seccomp import Call, Verb

_PARENTAGE = re.compile(rb"\nTgid:\s*(\d+).*?\nPPid:\s*(\d+)", re.DOTALL)
_SHEBANG = re.compile(rb"#![ \t]*(/[^\s\0]+)")
_IN_VIEW = re.compile(r"/view(/.*)")
# A policy may touch new files for ever, so only this many are remembered.
_REMEMBERED = 20_000
# How `mkstemp` and `mkdtemp` make what no other process knows of: the call, its mode, and whether it has O_EXCL.
_PRIVATE = ((Verb.open, 0o600, True), (Verb.make_folder, 0o700, False))
_WRITING = os.O_WRONLY | os.O_TRUNC


class Scribe:
    def __init__(self, brief: Brief, board: Board, scratch: str) -> None:
        self._brief = brief
        self._board = board
        self._places = Places(brief.home)
        self._installed = Installed(brief.home, brief.site)
        self._journal = Journal(brief.journal) if brief.journal else None
        self._scratch = tuple(sorted((f"{scratch}/", f"{os.path.realpath(scratch)}/"), key=len))
        self._ours = self._scratch
        if brief.journal:
            self._ours += (os.path.join(os.path.dirname(brief.journal), ""),)
        self._logs: dict[int, str] = {}
        self._logged: set[tuple[object, ...]] = set()
        self._temporary: set[str] = set()
        self._outputs: set[str] = set()

    def enrol(self, enrolment: Enrolment) -> None:
        self._logs = {pid: log for pid, log in self._logs.items() if os.path.exists(f"/proc/{pid}")}
        self._logs[enrolment.pid] = enrolment.log
        self._logged.clear()

    def hear(self, call: Call) -> bool:
        """Returns whether such calls on this path can matter. Raises `Untraceable` or `SetupFault`."""
        if call.verb is Verb.run:
            self._hear_program(call.thread, call.path)
        if self._places.is_machines(call.path):
            return False
        # What the runner of commands opens itself is ours.
        if not (self._brief.runs_commands and call.thread in self._logs):
            self._hear_path(call)
        return True

    def _hear_program(self, thread: int, path: str) -> None:
        """Refuse one that needs privileges. The kernel opens a script's interpreter unheard."""
        with suppress(OSError):  # the call is about to fail
            if (interpreter := _interpreter(path)) and self._matters(interpreter):
                for heard in _reading(interpreter):
                    self._log(thread, heard)

    def _hear_path(self, call: Call) -> None:
        path = call.path
        if path.startswith(self._scratch):
            # The view keeps its own record, which lacks only who opened a file.
            found = _IN_VIEW.search(path, len(self._scratch[0])) if self._brief.has_judge else None
            if found and not call.flags & _WRITING and self._matters(found[1]):
                self._log(call.thread, Heard(Access.read, found[1], in_view=True))
        elif self._matters(path):
            for heard in self._uses(call):
                self._log(call.thread, heard)

    def _matters(self, path: str) -> bool:
        if self._places.is_machines(path) or path.startswith(self._ours) or path in self._installed:
            return False
        if any(is_seeds_input(problem, self._brief.home, path) for problem in self._brief.problems):
            return False
        return not within(path, self._temporary)

    def _uses(self, call: Call) -> Iterator[Heard]:
        """A file that is opened for update is an input until it is patched, since SQLite opens all of them so."""
        path = call.path
        flags = call.flags
        if flags & os.O_PATH:  # it only asks what is there
            return
        if (call.verb is Verb.make_folder or flags & os.O_CREAT) and not os.path.lexists(path):
            yield from self._making(call)
        elif call.verb in (Verb.replace, Verb.patch) or flags & os.O_TRUNC:
            yield Heard(Access.write, path, afresh=call.verb is not Verb.patch)
        elif flags & os.O_DIRECTORY:
            if not flags & os.O_ACCMODE and self._holds_data(path):
                yield Heard(Access.listing, path, int(os.path.isdir(path)))
        elif call.verb is not Verb.make_folder:
            if not flags & os.O_WRONLY:
                yield from _reading(source_of(path))
            if flags & (os.O_WRONLY | os.O_APPEND):
                yield Heard(Access.write, path)

    def _making(self, call: Call) -> Iterator[Heard]:
        if (call.verb, call.mode, bool(call.flags & os.O_EXCL)) not in _PRIVATE:
            yield Heard(Access.write, call.path, afresh=True)
            return
        if len(self._temporary) % _REMEMBERED == 0:
            self._temporary = set(filter(os.path.lexists, self._temporary))
        self._temporary.add(call.path)

    def _holds_data(self, folder: str) -> bool:
        """Interpreters list the folders that they start in or import from, whatever their scripts do."""
        if any(PurePath(crowded).is_relative_to(folder) for crowded in (self._brief.home, *self._scratch)):
            return False
        return not _holds_python(folder)

    def _log(self, thread: int, heard: Heard) -> None:
        runner, lineage = self._ancestry(thread)
        if heard.access == Access.write:
            if lineage and self._is_input(heard.path):
                return
            self._announce_output(heard.path)
        heard = heard._replace(by_world=self._is_world_running())
        key = runner, heard, bool(lineage)
        # Commands take turns in one runner, so each rollout's uses are needed.
        if runner in self._logs and (self._brief.runs_commands or key not in self._logged):
            append_line(self._logs[runner], json.dumps(heard._replace(lineage=lineage)))
            _remember(self._logged, key)

    def _is_input(self, path: str) -> bool:
        """Whether rollouts rely on a file. A program that writes one has edited it, and the run will stop."""
        return path in self._brief.guarded or bool(self._journal and self._journal.is_input(path))

    def _announce_output(self, path: str) -> None:
        """Tell the node's other slots at once, since their policies may read it before this turn ends."""
        if self._journal and path not in self._outputs:
            self._journal.add(Note((), Access.write, path))
            _remember(self._outputs, path)

    def _ancestry(self, thread: int) -> tuple[int, list[int]]:
        """The runner that a thread belongs to or descends from, and the processes below that."""
        lineage: list[int] = []
        while thread not in self._logs and (found := _PARENTAGE.search(read_record(f"/proc/{thread}/status"))):
            process, parent = map(int, found.groups())
            if process in self._logs:
                return process, lineage
            lineage.append(process)
            thread = parent
        return thread, lineage

    def _is_world_running(self) -> bool:
        index = int(self._board.header[CURRENT])
        return self._brief.refereeing or (index >= 0 and self._board.row(index)[WORLD_SINCE] > 0)


def _reading(path: str) -> Iterator[Heard]:
    try:
        status = os.stat(path)
    except OSError:
        yield Heard(Access.read, path)
        return
    if stat.S_ISREG(status.st_mode):
        yield Heard(Access.read, path, status.st_ctime_ns, status.st_ino)


@lru_cache(maxsize=_REMEMBERED)
def _interpreter(program: str) -> str | None:
    """The absolute path on a script's first line. Raises `Untraceable` for a program that gains privileges."""
    mode = os.stat(program).st_mode
    if not stat.S_ISREG(mode):
        return None
    if mode & (stat.S_ISUID | stat.S_ISGID) or _has_capabilities(program):
        raise Untraceable
    with open(program, "rb", buffering=0) as file:
        found = _SHEBANG.match(file.read(256))
    return os.path.normpath(os.fsdecode(found[1])) if found else None


def _has_capabilities(program: str) -> bool:
    with suppress(OSError):
        return "security.capability" in os.listxattr(program)
    return False


@lru_cache(maxsize=_REMEMBERED)
def _holds_python(folder: str) -> bool:
    return any(Path(folder).glob("*.py"))


def _remember(known: set[Any], item: Any) -> None:
    if len(known) >= _REMEMBERED:
        known.clear()
    known.add(item)
