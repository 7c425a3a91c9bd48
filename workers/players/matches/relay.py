"""The pipes between a referee and a bot that is a command.

The referee is given a stand-in script to start. The runner starts the real bot, and passes their bytes on. So it
knows who is being waited for, how long each took, what each played, and how each ended.

Where it can, the runner opens the script's own pipes, and the script only waits. Otherwise the script copies the bytes
through two named pipes, which costs two more processes.
"""

import os
import posix  # the functions of `os` are tapped, to learn which files a policy reads
import select
import shlex
from collections.abc import Callable
from contextlib import suppress
from math import inf
from pathlib import Path
from time import monotonic
from typing import NamedTuple

# Its first line tells the runner that the referee has started it. The runner answers only if it is to copy.
_STAND_IN = """#!/bin/sh
exec 3<&0 4>{folder}/in 5<{folder}/out 6>&1 2>/dev/null
[ $# = 0 ] || printf '%s\\0' "$@" >{folder}/arguments
echo $$ $# >&4
read copy <&5 || exit 0
exec 6>&-
export LC_ALL=C
cat <&3 >&4 5<&- &
exec cat <&5 3<&- 4>&- 5<&-
"""
_CHUNK = 2**16


class Tether(NamedTuple):
    """The named pipes of a stand-in that only waits. `pulse` ends when it does, and it ends when `lifeline` does."""

    pulse: int
    lifeline: int

    def close(self) -> None:
        os.close(self.pulse)
        os.close(self.lifeline)


class Call(NamedTuple):
    """A referee's start of a stand-in."""

    from_referee: int
    to_referee: int
    arguments: list[str]
    tether: Tether | None


class Flow:
    """Bytes on their way from one pipe to another. It never waits, and tells `on_bytes` of all that it reads."""

    def __init__(self, source: int, sink: int, on_bytes: Callable[[bytes], None], tether: Tether | None = None) -> None:
        os.set_blocking(source, False)
        os.set_blocking(sink, False)
        self.source = source
        self.sink = sink
        self.is_open = True
        self.closed_at = inf
        # What the sink has had no room for. Nothing more is read meanwhile.
        self.pending = b""
        self._on_bytes = on_bytes
        self.tether = tether

    def pump(self) -> bool:
        """Returns whether all that was read has been passed on, and more may come."""
        try:
            if self.is_open and not self.pending:
                self.pending = os.read(self.source, _CHUNK)
                if not self.pending:
                    self.close()
                    return False
                self._on_bytes(self.pending)
            if self.pending:
                self.pending = self.pending[os.write(self.sink, self.pending) :]
        except BlockingIOError:
            return False
        except BrokenPipeError:  # its reader has gone
            self.pending = b""
            self.untether()
            return False
        return self.is_open and not self.pending

    def untether(self) -> None:
        """End the stand-in's part. Once it has been killed, its referee must hear no more and find the pipe closed."""
        if self.tether:
            with open(os.devnull, "wb", buffering=0) as nowhere:
                os.dup2(nowhere.fileno(), self.sink, inheritable=False)
            self.tether.close()
            self.tether = None

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self.closed_at = monotonic()
            self.pending = b""
            os.close(self.source)
            os.close(self.sink)
            if self.tether:
                self.tether.close()
                self.tether = None


class StandIn:
    """The script that stands for one seat's bot. It is one word, however the referee splits its arguments."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.path = folder / "bot"
        self._pipes = f"{folder}/in", f"{folder}/out"
        self.path.write_bytes(os.fsencode(_STAND_IN.format(folder=shlex.quote(str(folder)))))
        self.path.chmod(0o755)
        self._make_pipes()

    def forget_calls(self) -> None:
        """Forget a start that was not answered."""
        if select.select([self.from_referee], [], [], 0)[0]:
            self._renew()

    def answer(self) -> Call | None:
        """Take the call, if the referee has started the script."""
        try:
            if not (greeting := os.read(self.from_referee, 64).split()):
                self._renew()
                return None
        except BlockingIOError:
            return None
        pid, count = greeting[:2]
        arguments = []
        if int(count):
            arguments = list(map(os.fsdecode, (self.folder / "arguments").read_bytes().split(b"\0")[:-1]))
        if pipes := _pipes_of(pid, self.from_referee):
            call = Call(*pipes, arguments, Tether(self.from_referee, self._to_referee))
        else:
            os.write(self._to_referee, b"\n")
            call = Call(self.from_referee, self._to_referee, arguments, None)
        self._make_pipes()  # a referee may start its bots anew for each move
        return call

    def _renew(self) -> None:
        os.close(self.from_referee)
        os.close(self._to_referee)
        self._make_pipes()

    def _make_pipes(self) -> None:
        for name in self._pipes:
            with suppress(FileNotFoundError):
                posix.unlink(name)
            posix.mkfifo(name, 0o600)
        self.from_referee = posix.open(self._pipes[0], os.O_RDONLY | os.O_NONBLOCK)
        # Also for reading, or it could not be opened before the script has.
        self._to_referee = posix.open(self._pipes[1], os.O_RDWR)


def _pipes_of(pid: bytes, named_pipe: int) -> tuple[int, int] | None:
    """Open a stand-in's input and output. Only Linux allows that, and only unnamed pipes act the same when opened."""
    folder = b"/proc/%s/fd/" % pid
    try:
        # In a referee's sandbox, its pid may be another process's here.
        if not os.path.samestat(posix.stat(folder + b"4"), posix.fstat(named_pipe)):
            return None
        if not all(posix.readlink(folder + number).startswith(b"pipe:") for number in (b"3", b"6")):
            return None
        source = posix.open(folder + b"3", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        return source, posix.open(folder + b"6", os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        os.close(source)
        return None
