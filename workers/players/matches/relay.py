"""The pipes between a referee and a bot that is a command.

The referee is given a stand-in script to start. The runner starts the real bot, and passes their bytes on. So it
knows who is being waited for, how long each took, what each played, and how each ended.
"""

import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from math import inf
from pathlib import Path
from time import monotonic

# Its first byte tells the runner that the referee has started it.
_STAND_IN = """#!/bin/sh
exec 3<&0 4>{folder}/in 5<{folder}/out 2>/dev/null
[ $# = 0 ] || printf '%s\\0' "$@" >{folder}/arguments
echo >&4
export LC_ALL=C
cat <&3 >&4 5<&- &
exec cat <&5 3<&- 4>&- 5<&-
"""
_CHUNK = 2**16


class Flow:
    """Bytes on their way from one pipe to another. It never waits, and tells `on_bytes` of all that it reads."""

    def __init__(self, source: int, sink: int, on_bytes: Callable[[bytes], None]) -> None:
        os.set_blocking(source, False)
        os.set_blocking(sink, False)
        self.source = source
        self.sink = sink
        self.is_open = True
        self.closed_at = inf
        # What the sink has had no room for. Nothing more is read meanwhile.
        self.pending = b""
        self._on_bytes = on_bytes

    def pump(self) -> None:
        with suppress(BlockingIOError):
            if self.is_open and not self.pending:
                self.pending = os.read(self.source, _CHUNK)
                if not self.pending:
                    self.close()
                    return
                self._on_bytes(self.pending)
            try:
                if self.pending:
                    self.pending = self.pending[os.write(self.sink, self.pending) :]
            except BrokenPipeError:  # the bot has ended
                self.pending = b""

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self.closed_at = monotonic()
            self.pending = b""
            os.close(self.source)
            os.close(self.sink)


class StandIn:
    """The script that stands for one seat's bot. It is one word, however the referee splits its arguments."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.path = folder / "bot"
        self.path.write_bytes(os.fsencode(_STAND_IN.format(folder=shlex.quote(str(folder)))))
        self.path.chmod(0o755)
        self._make_pipes()

    def renew(self) -> None:
        """Forget a start that was not answered."""
        os.close(self.from_referee)
        os.close(self._to_referee)
        self._make_pipes()

    def answer(self) -> tuple[int, int, list[str]] | None:
        """If the referee has started the script: the pipes from and to the referee, and the arguments that it gave."""
        try:
            if not os.read(self.from_referee, 1):
                self.renew()
                return None
        except BlockingIOError:
            return None
        arguments = []
        with suppress(FileNotFoundError):
            arguments = list(map(os.fsdecode, (self.folder / "arguments").read_bytes().split(b"\0")[:-1]))
            (self.folder / "arguments").unlink()
        started = self.from_referee, self._to_referee, arguments
        self._make_pipes()  # a referee may start its bots anew for each move
        return started

    def _make_pipes(self) -> None:
        for name in ("in", "out"):
            (self.folder / name).unlink(missing_ok=True)
            os.mkfifo(self.folder / name, 0o600)
        self.from_referee = os.open(self.folder / "in", os.O_RDONLY | os.O_NONBLOCK)
        # Also for reading, or it could not be opened before the script has.
        self._to_referee = os.open(self.folder / "out", os.O_RDWR)
