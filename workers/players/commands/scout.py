"""Learning which files outside the view some programs open, by tracing them in a worker's first rollout.

Tracing costs a few milliseconds, and stops `sudo`. A rollout to which that may matter is void, however it ends, and is
played again untraced.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from types import TracebackType

import psutil

from pairsweep.workers.code.places import source_of
from pairsweep.workers.players.commands.installed import UsersFiles
from pairsweep.workers.players.commands.program import Program
from pairsweep.workers.players.commands.uses import Uses
from pairsweep.workers.spec.faults import Failure, FalseStart, SetupFault
from pairsweep.workers.spec.job import Job, Lane
from pairsweep.workers.spec.reads import Access
from pairsweep.workers.system.processes import kill_descendants
from pairsweep.workers.system.seccomp import Traced, can_trace

# A rollout that fails may not have reached all its files, so a later one is traced too.
_MOST_TRIES = 2
# The seconds that tracing costs for a program's start, and for a call. They may be this share of the deadline.
_START_COST = 0.003
_CALL_COST = 0.00006
_HARMLESS = 0.01


class Scout:
    """As a context, it ends the tracing of a rollout that fails, and raises `FalseStart` if that is void."""

    def __init__(self, job: Job, lane: Lane, programs: Sequence[Program], uses: Uses, scratch: Path) -> None:
        self._job = job
        self._lane = lane
        self._programs = programs
        self._uses = uses
        self._scratch = scratch
        # Under a judge, the script that starts the solver.
        self.launcher: str | None = None
        self.is_tracing = False
        self._is_done = not job.journal
        self._is_replaying = False
        self._traced: list[Traced] = []
        # What was opened for reading, by its reader, and what for writing.
        self._heard: dict[Access, set[str]] = {}
        self._readers: dict[int, Access] = {}

    @cached_property
    def _users_files(self) -> UsersFiles:
        return UsersFiles(self._job, self._scratch)

    @property
    def is_void(self) -> bool:
        """Whether the rollout that is being traced must not count. A budget or a move's clock may be very short."""
        cost = _START_COST * max(len(self._traced), 1) + _CALL_COST * sum(one.waits for one in self._traced)
        is_timed = self._lane.timed or bool(self._lane.opponent)
        return is_timed or cost > _HARMLESS * self._lane.deadline or any(one.has_hindered for one in self._traced)

    def begin(self) -> None:
        """Trace the coming rollout, if these programs still need it."""
        if self._is_done or self._is_replaying:
            self._is_replaying = False
            return
        tries, found = self._recall()
        self._uses.learn(found)
        if tries >= _MOST_TRIES or not can_trace():
            self._is_done = True
            return
        self._stop()  # the runner may have found the last one late
        self.is_tracing = True
        self._heard = {access: set() for access in (Access.policy, Access.world, Access.write)}
        for program in self._programs:
            program.spawn_traced = partial(self._spawn, program.role)

    def report(self) -> None:
        """Pass on what has been heard so far, also in a runner that was killed. No program is running."""
        if self.is_tracing:
            self._uses.learn(self._found())
        elif not self._is_done:
            self._uses.learn(self._recall()[1])

    def end(self, *, has_failed: bool = False) -> None:
        """Take note that the rollout has ended. Raises `FalseStart` if it is void."""
        if not self.is_tracing:
            return
        self.report()
        self._is_replaying = self.is_void
        self._remember(self._recall()[0] + 1 if has_failed else _MOST_TRIES)
        if self._is_replaying:
            raise FalseStart

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if not (error and self.is_tracing):
            return
        kill_descendants()
        if isinstance(error, Failure | SetupFault):
            self.end(has_failed=True)
        else:
            self._stop()

    def _spawn(self, role: str, arguments: list[str], environment: dict[bytes, bytes], streams: list[int]) -> int:
        self._traced.append(Traced(arguments, environment, streams, partial(self._on_open, role)))
        return self._traced[-1].pid

    def _on_open(self, role: str, thread: int, path: str, for_writing: bool) -> None:
        self._heard[Access.write if for_writing else self._reader(role, thread)].add(path)

    def _reader(self, role: str, thread: int) -> Access:
        if role != "judge":
            return Access.policy if role == "command" else Access.world
        if thread not in self._readers:
            self._readers[thread] = Access.policy if self._is_solvers(thread) else Access.world
        return self._readers[thread]

    def _is_solvers(self, thread: int) -> bool:
        with suppress(psutil.Error):
            process = psutil.Process(thread).parent()
            while process and process.pid != os.getpid():
                if process.cmdline()[1:2] == [self.launcher]:
                    return True
                process = process.parent()
        return False

    def _found(self) -> dict[Access, set[str]]:
        found = {}
        for reader in (Access.policy, Access.world):
            paths = map(source_of, self._heard[reader] - self._heard[Access.write])
            # In this order, since following a link of the view would count as a read.
            found[reader] = {path for path in paths if path in self._users_files and os.path.isfile(path)}
        return found

    def _stop(self) -> None:
        self.is_tracing = False
        for program in self._programs:
            program.spawn_traced = None
        while self._traced:
            self._traced.pop().close()
        self._readers.clear()

    def _memo(self) -> Path:
        """A runner may be killed, and the numeric points of a grid open the same files, so they share a file."""
        policies = [policy for policy in (self._lane.policy, self._lane.opponent) if policy]
        texts = [
            [str(value) for value in one.params.values() if not isinstance(value, int | float)] for one in policies
        ]
        key = json.dumps([[(one.place, one.target) for one in policies], texts, self._lane.problem.name])
        return self._scratch / f"scouted-{sha256(key.encode()).hexdigest()[:16]}"

    def _recall(self) -> tuple[int, dict[Access, set[str]]]:
        try:
            tries, found = json.loads(self._memo().read_bytes())
        except (FileNotFoundError, ValueError):
            return 0, {}
        return tries, {Access(reader): set(paths) for reader, paths in found.items()}

    def _remember(self, tries: int) -> None:
        self._stop()
        _, before = self._recall()
        found = {reader: sorted(paths | before.get(reader, set())) for reader, paths in self._found().items()}
        with suppress(OSError):  # a full disk is found and named elsewhere
            self._memo().write_text(json.dumps([tries, found]))
