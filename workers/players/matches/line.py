"""The line between a game's referee and one of its bots."""

import os
import select
import socket
from contextlib import suppress
from typing import Protocol

_HEADER = 4
# The user's code may have made SIGPIPE fatal again.
_NO_SIGNAL = int(getattr(socket, "MSG_NOSIGNAL", 0))


class TakesTurns(Protocol):
    """This process, as host/presence.py knows it."""

    def begin_turn(self) -> int | None: ...

    def end_turn(self) -> int | None: ...


class Line:
    """Carries one message at a time, each way in turn.

    The process at the other end, `peer`, is woken on this one's core. So neither bot keeps a quieter core, and a
    move costs no interrupt between cores.
    """

    def __init__(self, descriptor: int, peer: int, own: TakesTurns) -> None:
        self._peer = peer
        self._own = own
        # The core that the peer is known to be held on.
        self._held_on: int | None = None
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, descriptor)
        self._socket.setblocking(True)  # whatever default timeout the user's code has set
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)

    def send(self, message: bytes) -> None:
        """If the other end has gone, `receive` will say so."""
        core = self._own.end_turn()
        try:
            if core is not None and core != self._held_on:
                os.sched_setaffinity(self._peer, (core,))
        except OSError:  # it has gone, or may not run here
            pass
        try:
            self._socket.sendall(len(message).to_bytes(_HEADER) + message, _NO_SIGNAL)
        except ConnectionError:
            return

    def receive(self) -> bytes | None:
        """The next message, or None if the other end has gone."""
        try:
            self._poll.poll()  # a wait in `recv` would also be woken when the other end reads
            start = self._socket.recv(2**14)
            if len(start) < _HEADER:
                return None
            parts = [start[_HEADER:]]
            missing = int.from_bytes(start[:_HEADER]) - len(parts[0])
            while missing and (part := self._socket.recv(missing)):
                parts.append(part)
                missing -= len(part)
        except ConnectionError:
            return None
        finally:
            self._held_on = self._own.begin_turn()
        return None if missing else b"".join(parts)

    def close(self) -> None:
        """Hang up, even if a fork of this process has a copy of the line."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
