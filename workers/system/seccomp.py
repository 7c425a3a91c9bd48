"""Hearing each file that a program and its descendants open, wherever it lies. This needs Linux 5.5 and no privilege.

An opening waits until it has been heard, and a set-uid program gains no privilege.
"""

import ctypes
import fcntl
import os
import select
import signal
import socket
import stat
import struct
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from pairsweep.workers.system.processes import renounce_privileges, socket_pair

# Takes a thread's id, an absolute path, and whether it was opened for writing.
OnOpen = Callable[[int, str, bool], None]
# Of a filter: an operation, the steps to skip if it holds and if not, and its operand.
_Step = tuple[int, int, int, int]


class _Calls(NamedTuple):
    """An architecture's numbers."""

    audit: int
    seccomp: int
    # A C library makes this call as a program starts, so a static one that opens nothing is heard too.
    set_tid_address: int
    openat: int
    open: int


_ARCHITECTURES = {
    "x86_64": _Calls(0xC000003E, 317, 218, 257, 2),
    "aarch64": _Calls(0xC00000B7, 277, 96, 56, 56),
}
_SET_FILTER = 1
# NEW_LISTENER, and SPEC_ALLOW, without which older kernels slow the program's speculation.
_OPTIONS = 0x8 | 0x4
_LOAD = 0x20
_JUMP_IF_EQUAL = 0x15
_RETURN = 0x06
_ALLOW = 0x7FFF0000
_NOTIFY = 0x7FC00000
_RECEIVE = 0xC0502100
_SEND = 0xC0182101
_CONTINUE = 1
# A call's id, thread, number and first three arguments.
_CALL = struct.Struct("QI4xi12x3Q24x")
_ANSWER = struct.Struct("Q12xI")
_AT_FDCWD = -100
_LONGEST_PATH = 4096


@cache
def can_trace() -> bool:
    """A filter binds only the thread that installs it, so one that ends at once can try."""
    if sys.platform != "linux" or os.uname().machine not in _ARCHITECTURES:
        return False
    with ThreadPoolExecutor(1) as thread:
        listener = thread.submit(_install, [(_RETURN, 0, 0, _ALLOW)]).result()
    if listener >= 0:
        os.close(listener)
    return listener >= 0


class Traced:
    """A program that leads a new process group."""

    def __init__(
        self, arguments: Sequence[str], environment: Mapping[bytes, bytes], streams: Sequence[int], on_open: OnOpen
    ) -> None:
        """The caller waits for `self.pid`. `on_open` is called from another thread, also for the executables."""
        self._calls = _ARCHITECTURES[os.uname().machine]
        self._on_open = on_open
        # How many calls have waited, and whether tracing may have done more to the program than that.
        self.waits = 0
        self.has_hindered = False
        self._executables: set[str] = set()
        ours, theirs = socket_pair()
        with ours:
            with theirs:
                process = subprocess.Popen(
                    arguments,
                    env=environment,
                    stdin=streams[0],
                    stdout=streams[1],
                    stderr=streams[2],
                    process_group=0,
                    close_fds=False,
                    preexec_fn=lambda: self._hand_over(theirs),
                )
            process.returncode = 0  # or `subprocess` would reap it
            self.pid = process.pid
            _, listeners, _, _ = socket.recv_fds(ours, 1, 1)
        self._stop, self._stopper = os.pipe()
        self._thread = threading.Thread(target=self._listen, args=listeners, daemon=True) if listeners else None
        if self._thread:
            os.set_inheritable(listeners[0], False)
            # A signal must interrupt the main thread's wait.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            self._thread.start()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def close(self) -> None:
        """Whatever still runs can open nothing after this."""
        os.close(self._stopper)
        if self._thread:
            self._thread.join()
        os.close(self._stop)

    def _hand_over(self, parent: socket.socket) -> None:
        """Nobody listens until the program has started, so the child must open nothing, not even to import."""
        if (listener := _install(_filter(self._calls))) >= 0:
            parent.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", listener))])

    def _listen(self, listener: int) -> None:
        poll = select.poll()
        poll.register(listener, select.POLLIN)
        poll.register(self._stop, select.POLLIN)
        try:
            while poll.poll() == [(listener, select.POLLIN)]:
                with suppress(FileNotFoundError):  # a signal has interrupted the call
                    self._answer(listener)
        except OSError:  # a kernel before 5.5 cannot let a call go on
            self.has_hindered = True
        finally:
            os.close(listener)

    def _answer(self, listener: int) -> None:
        call = bytearray(_CALL.size)
        fcntl.ioctl(listener, _RECEIVE, call)
        ticket, thread, number, *arguments = _CALL.unpack(call)
        self.waits += 1
        with suppress(OSError, OverflowError):
            self._hear_executable(thread)
            if number == self._calls.openat:
                self._hear(thread, *arguments)
            elif number == self._calls.open:
                self._hear(thread, _AT_FDCWD, *arguments[:2])
        fcntl.ioctl(listener, _SEND, _ANSWER.pack(ticket, _CONTINUE))

    def _hear_executable(self, thread: int) -> None:
        link = f"/proc/{thread}/exe"
        try:
            path = os.readlink(link)
        except PermissionError:  # a set-uid program may be unreadable too
            self.has_hindered = True
            return
        self._on_open(thread, path, False)
        if path not in self._executables:
            self._executables.add(path)
            if os.stat(link).st_mode & (stat.S_ISUID | stat.S_ISGID) or "security.capability" in os.listxattr(link):
                self.has_hindered = True

    def _hear(self, thread: int, folder: int, address: int, flags: int) -> None:
        with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
            path = os.fsdecode(os.pread(memory.fileno(), _LONGEST_PATH, address).partition(b"\0")[0])
        if not os.path.isabs(path):
            folder = ctypes.c_int(folder).value
            link = "cwd" if folder == _AT_FDCWD else f"fd/{folder}"
            path = os.path.join(os.readlink(f"/proc/{thread}/{link}"), path)
        self._on_open(thread, os.path.normpath(path), flags & os.O_ACCMODE != os.O_RDONLY)


def _install(steps: list[_Step]) -> int:
    """Filter this thread's calls. Returns the descriptor on which they are heard, or -1."""
    libc = ctypes.CDLL(None)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    renounce_privileges()
    call = _ARCHITECTURES[os.uname().machine].seccomp
    return int(libc.syscall(*map(ctypes.c_long, (call, _SET_FILTER, _OPTIONS)), program))


def _filter(calls: _Calls) -> list[_Step]:
    return [
        (_LOAD, 0, 0, 4),  # the architecture
        (_JUMP_IF_EQUAL, 0, 4, calls.audit),
        (_LOAD, 0, 0, 0),  # the call's number
        (_JUMP_IF_EQUAL, 3, 0, calls.openat),
        (_JUMP_IF_EQUAL, 2, 0, calls.open),
        (_JUMP_IF_EQUAL, 1, 0, calls.set_tid_address),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _NOTIFY),
    ]
