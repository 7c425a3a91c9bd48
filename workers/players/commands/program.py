"""Starting one program and waiting for it."""

import os
import posix  # the functions of `os` are tapped
import signal
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from resource import struct_rusage
from typing import Any, NamedTuple

from pairsweep.workers.players.commands.streams import Stream, stream_at
from pairsweep.workers.players.commands.view.view import View
from pairsweep.workers.spec import words
from pairsweep.workers.spec.faults import FalseStart, SetupFault
from pairsweep.workers.spec.job import Lane
from pairsweep.workers.system.processes import UNTRACED, cpu_time_of, ending, kill_descendants
from pairsweep.workers.system.stopwatch import Stopwatch

_FIRST_TICK = 0.005
_TICK = 0.02
_LINUX = sys.platform == "linux"
# In a group of its own, a wrapper's `kill 0` spares the runner. Without a subreaper, it must share the runner's.
_GROUP: dict[str, Any] = {"setpgroup": 0} if _LINUX else {}
# Python ignores some. Naming all spares the child a question about each.
_SIGNALS = tuple(map(int, signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}))


class Ending(NamedTuple):
    """`code` is negative for a signal. `usage` includes the children that it waited for, and `own_cpu` does not."""

    code: int
    usage: struct_rusage
    own_cpu: float

    def __str__(self) -> str:
        return ending(self.code)


class _Ticker:
    """Interrupts a wait now and then. A program that ends within a few milliseconds costs no wake-up."""

    def __init__(self) -> None:
        self._duties: tuple[Callable[[], None], ...] = ()
        signal.signal(signal.SIGALRM, self._tick)

    def start(self, *duties: Callable[[], None]) -> None:
        self._duties = duties
        signal.setitimer(signal.ITIMER_REAL, _FIRST_TICK)

    def stop(self) -> None:
        self._duties = ()
        signal.setitimer(signal.ITIMER_REAL, 0)

    def _tick(self, *_: object) -> None:
        for duty in self._duties:
            duty()
        if self._duties:
            signal.setitimer(signal.ITIMER_REAL, _TICK)


_ticker = cache(_Ticker)


@cache
def _inherited() -> dict[bytes, bytes]:
    return dict(os.environb)


@cache
def _nothing() -> int:
    return os.open(os.devnull, os.O_RDONLY)


class Program:
    """A lane's command, generator, scorer, judge or referee."""

    def __init__(self, role: str, line: str, lane: Lane, view: View, scratch: Path) -> None:
        self.role = role
        self.line = line
        self.view = view
        # Where it starts, as a folder of the project and in the view.
        self.folder = os.path.normpath(view.home / (lane.policy.folder if role == "command" else "."))
        self.workdir = view.path(self.folder)
        is_tool = role != "command"
        self.stdout = stream_at(f"{scratch}/{role}.out", is_opened_by_name=is_tool or bool(lane.problem.scorer))
        self.stderr = stream_at(f"{scratch}/{role}.err", is_opened_by_name=is_tool or bool(lane.problem.judge))
        self.pid = 0
        self._words = [view.frozen(word) for word in words.split(line)]
        self.uses = set(words.placeholders(line))
        if role == "judge" and "command" not in self.uses:
            self._words.append("{command}")
            self.uses.add("command")
        params = words.params(lane, role)
        limits = words.limits(lane)
        self._values = params | limits
        self.variables = {name: words.as_text(value) for name, value in params.items()}
        self.variables |= {f"PAIRSWEEP_{name.upper()}": words.as_text(value) for name, value in limits.items()}
        named = (words.fill(word, self._values) for word in self._words if self._is_constant(word))
        view.expect(os.path.join(self.folder, word) for word in named if not os.path.isabs(word))
        self._seeded = [word for word in self._words if os.sep in word and set(words.placeholders(word)) == {"seed"}]
        self._executable = self._locate(words.fill(self._words[0], self._values))

    @cached_property
    def _environment(self) -> dict[bytes, bytes]:
        """Made when it is first started, since a host may load thousands of a grid's points."""
        return _inherited() | {os.fsencode(name): os.fsencode(value) for name, value in self.variables.items()}

    def _is_constant(self, word: str) -> bool:
        return all(name in self._values for name in words.placeholders(word))

    def _locate(self, name: str) -> str:
        found = words.locate(name, self.workdir)
        if not found:
            raise SetupFault(f"there is no program {name} on {os.uname().nodename}, for the {self.role}: {self.line}")
        return found

    def expect(self, seed: int) -> None:
        """Have the files that its line names for this seed in place, which saves a false start."""
        if self._seeded:
            self.view.expect(os.path.join(self.folder, words.fill(word, {"seed": seed})) for word in self._seeded)

    def arguments(self, values: Mapping[str, Any]) -> list[str]:
        if not self.uses:
            return self._fixed_arguments
        return self._arguments({**self._values, **values})

    @cached_property
    def _fixed_arguments(self) -> list[str]:
        return self._arguments({})

    def _arguments(self, known: Mapping[str, Any]) -> list[str]:
        return [self._executable, *(words.fill(word, known) for word in self._words[1:])]

    def clear(self, opened_by_name: Collection[Stream] = ()) -> None:
        for stream in (self.stdout, self.stderr):
            if stream in opened_by_name:
                stream.remove()
            else:
                stream.clear()

    def run(self, values: Mapping[str, Any], stdin: str, on_tick: Callable[[], None]) -> Ending:
        self.start(values, stdin)
        return self.wait(on_tick)

    def start(self, values: Mapping[str, Any], stdin: str) -> None:
        if stdin == os.devnull:
            self._spawn(values, _nothing(), self.stdout.descriptor, _GROUP)
            return
        try:
            descriptor = posix.open(stdin, UNTRACED)
        except OSError as error:
            raise SetupFault(f"cannot read {stdin} for the {self.role} `{self.line}`: {error.strerror}.") from None
        try:
            self._spawn(values, descriptor, self.stdout.descriptor, _GROUP)
        finally:
            os.close(descriptor)

    def start_piped(self, values: Mapping[str, Any], stdin: int, stdout: int, more: Sequence[str]) -> None:
        """Start a bot, with `more` arguments. It leads a group, so that all of it can be paused or ended."""
        self._spawn(values, stdin, stdout, {"setpgroup": 0}, more)

    def _spawn(
        self, values: Mapping[str, Any], stdin: int, stdout: int, group: dict[str, Any], more: Sequence[str] = ()
    ) -> None:
        self._environment[b"PAIRSWEEP_SEED"] = b"%d" % values["seed"]
        arguments = [*self.arguments(values), *more]
        streams = [stdin, stdout, self.stderr.descriptor]
        try:
            posix.chdir(self.workdir)
            self.pid = posix.posix_spawn(
                self._executable,
                arguments,
                self._environment,
                file_actions=[(os.POSIX_SPAWN_DUP2, stream, number) for number, stream in enumerate(streams)],
                setsigdef=_SIGNALS,
                **group,
            )
        except OSError as error:
            hint = "A script needs a #! line that names an installed interpreter, and a binary this architecture."
            raise SetupFault(f"cannot start the {self.role} `{self.line}`: {error.strerror}. {hint}") from None

    def wait(self, on_tick: Callable[[], None], stopwatch: Stopwatch | None = None) -> Ending:
        """`on_tick` is called every few milliseconds meanwhile. If it raises, a judge can be waited for again."""
        ticker = _ticker()
        ticker.start(self.stdout.bound, self.stderr.bound, self._require_its_files, on_tick)
        try:
            own_cpu = 0.0
            if self.role == "judge" and _LINUX:
                own_cpu = _own_cpu(self.pid)
                ticker.stop()
            elif stopwatch and _LINUX:
                os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
                stopwatch.note_end(self.pid)
            _, status, usage = os.wait4(self.pid, 0)
        finally:
            ticker.stop()
        self._require_its_files()
        return Ending(os.waitstatus_to_exitcode(status), usage, own_cpu)

    def _require_its_files(self) -> None:
        if self.view.misses():
            kill_descendants()
            raise FalseStart

    def said(self, lines: int = 8) -> list[str]:
        return self.stdout.last_lines(lines) + self.stderr.last_lines(lines)


def _own_cpu(pid: int) -> float:
    """Wait for a process to end, and read its CPU clock while it is still a zombie."""
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    with suppress(OSError):
        return cpu_time_of(pid)
    return 0.0
