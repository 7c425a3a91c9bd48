"""Hearing each file that a process and its descendants open, wherever it lies. This needs Linux 5.5 and no privilege.

A call waits until another process has heard it, and a set-uid program gains no privilege.
"""

import ctypes
import fcntl
import os
import select
import signal
import socket
import struct
import sys
from contextlib import suppress
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from pairsweep.workers.spec.faults import Untraceable
from pairsweep.workers.system.processes import UNTRACED, renounce_privileges, socket_pair


class Verb(Enum):
    open = auto()
    run = auto()
    # Make a file, or give it another's content.
    replace = auto()
    make_folder = auto()
    # Write at some place in an open file, as a database does.
    patch = auto()


class _Signature(NamedTuple):
    """A call's number on each architecture, and the places of its arguments."""

    verb: Verb
    x86_64: int
    aarch64: int | None
    folder: int | None = None
    path: int | None = None
    flags: int | None = None
    mode: int | None = None


_OPENAT = _Signature(Verb.open, 257, 56, folder=0, path=1, flags=2, mode=3)
_SIGNATURES = (
    _OPENAT,
    _Signature(Verb.open, 2, None, path=0, flags=1, mode=2),
    _Signature(Verb.open, 437, 437, folder=0, path=1),  # openat2
    _Signature(Verb.run, 59, 221, path=0),
    _Signature(Verb.replace, 85, None, path=0),  # creat
    _Signature(Verb.replace, 82, None, path=1),  # rename
    _Signature(Verb.replace, 264, 38, folder=2, path=3),  # renameat
    _Signature(Verb.replace, 316, 276, folder=2, path=3),  # renameat2
    _Signature(Verb.make_folder, 83, None, path=0, mode=1),
    _Signature(Verb.make_folder, 258, 34, folder=0, path=1, mode=2),
    _Signature(Verb.patch, 18, 68, folder=0),  # pwrite
)
_MACHINE = os.uname().machine
# The number of the architecture, and that of the call which installs a filter.
_AUDIT, _SECCOMP = {"x86_64": (0xC000003E, 317), "aarch64": (0xC00000B7, 277)}.get(_MACHINE, (0, 0))
_BY_NUMBER = {number: one for one in _SIGNATURES if (number := getattr(one, _MACHINE, None))}

_SET_FILTER = 1
# NEW_LISTENER, and SPEC_ALLOW, without which older kernels slow the program's speculation.
_OPTIONS = 0x8 | 0x4
# From Linux 5.19: once a call has been received, only a fatal signal ends its wait.
_WAIT_KILLABLE = 0x20
_LOAD, _AND, _IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_ALLOW = (_RETURN, 0, 0, 0x7FFF0000)
_NOTIFY = (_RETURN, 0, 0, 0x7FC00000)
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE = _WAKE_ON_THE_SAME_CORE = 1
# A call's id, thread, number, architecture, address and first four arguments.
_CALL = struct.Struct("QI4xiIQ4Q16x")
_ANSWER = struct.Struct("Q12xI")
_AT_FDCWD = -100
_LONGEST_PATH = 4096
_WITHIN_PAGE = 0xFFF
_NOWHERE = _WITHIN_PAGE + 1


class Listener:
    """Receives calls one at a time. The attributes and methods are about the latest."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        with suppress(OSError):  # before Linux 6.6
            fcntl.ioctl(descriptor, _SET_FLAGS, _WAKE_ON_THE_SAME_CORE)
        self._read_memory = ctypes.CDLL(None, use_errno=True).process_vm_readv
        self._text = ctypes.create_string_buffer(_LONGEST_PATH)
        self._ours = (ctypes.c_size_t * 2)(ctypes.addressof(self._text), _LONGEST_PATH)
        self._theirs = (ctypes.c_size_t * 2)(0, _LONGEST_PATH)

    def receive(self) -> bool:
        """Take the call that waits. False if a signal has interrupted it meanwhile."""
        call = bytearray(_CALL.size)
        try:
            fcntl.ioctl(self.descriptor, _RECEIVE, call)
        except (FileNotFoundError, InterruptedError):
            return False
        self._ticket, self.thread, number, audit, self.site, *self._arguments = _CALL.unpack(call)
        if audit != _AUDIT:  # such as a 32-bit program
            raise Untraceable
        self._signature = _BY_NUMBER[number]
        self.verb = self._signature.verb
        return True

    def let_go(self) -> None:
        try:  # noqa: SIM105 (`suppress` would add a tenth to the cost of a call)
            fcntl.ioctl(self.descriptor, _SEND, _ANSWER.pack(self._ticket, _CONTINUE))
        except FileNotFoundError:  # its process has been killed
            pass

    def path(self) -> str:
        """The absolute path, which may hold `..`. Raises `OSError` if the process has gone."""
        signature = self._signature
        path = ""
        if signature.path is not None:
            self._theirs[0] = self._arguments[signature.path]
            if self._read_memory(self.thread, self._ours, 1, self._theirs, 1, None) < 0:
                raise OSError(ctypes.get_errno(), "cannot read the path")
            path = os.fsdecode(self._text.value)
            if path[:1] == "/":
                return path
        folder = _AT_FDCWD if signature.folder is None else ctypes.c_int(self._arguments[signature.folder]).value
        link = "cwd" if folder == _AT_FDCWD else f"fd/{folder}"
        return os.path.join(os.readlink(f"/proc/{self.thread}/{link}"), path)

    @property
    def flags(self) -> int:
        return 0 if self._signature.flags is None else int(self._arguments[self._signature.flags])

    @property
    def mode(self) -> int:
        return 0 if self._signature.mode is None else int(self._arguments[self._signature.mode])


def trace_me() -> int:
    """Make this thread's calls, and those of all that it starts, wait for a `Listener` on the returned descriptor."""
    return _install(_libcs_own_site() or _NOWHERE)


def can_trace() -> bool:
    return _libcs_own_site() is not None


@cache
def _libcs_own_site() -> int | None:
    """Trace a child, and return where in a page its C library opens files of its own. None if tracing fails.

    Such calls need not be heard, and loading a locale can take thirty.
    """
    if sys.platform != "linux" or not _AUDIT:
        return None
    ours, theirs = socket_pair()
    with ours:
        with theirs:
            if (child := os.fork()) == 0:
                _open_in_each_way(theirs)
        try:
            descriptors = socket.recv_fds(ours, 1, 1)[1]
            return _hear_each_way(*descriptors) if descriptors else None
        except OSError:
            return None
        finally:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _open_in_each_way(parent: socket.socket) -> None:
    try:
        libc = ctypes.CDLL(None)
        listener = _install(_NOWHERE)
        parent.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", listener))])
        libc.fopen(b"/dev/null", b"rce")  # as for a locale
        libc.fopen(b"/dev/null", b"re")
        ctypes.CDLL("/dev/null")
    finally:
        os._exit(0)


def _hear_each_way(descriptor: int) -> int:
    try:
        listener = Listener(descriptor)
        poll = select.poll()
        poll.register(descriptor, select.POLLIN)
        sites: list[int] = []
        while len(sites) < 3:
            if poll.poll(10_000) != [(descriptor, select.POLLIN)]:
                raise TimeoutError
            if listener.receive():
                if listener.path() == "/dev/null":
                    sites.append(listener.site & _WITHIN_PAGE)
                listener.let_go()
    finally:
        os.close(descriptor)
    return _NOWHERE if sites[0] in sites[1:] else sites[0]


def _install(libcs_own_site: int) -> int:
    libc = ctypes.CDLL(None, use_errno=True)
    steps = _filter(libcs_own_site)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    renounce_privileges()
    for options in (_OPTIONS | _WAIT_KILLABLE, _OPTIONS):
        if (listener := libc.syscall(*map(ctypes.c_long, (_SECCOMP, _SET_FILTER, options)), program)) >= 0:
            return int(listener)
    raise OSError(ctypes.get_errno(), "tracing is refused")


def _filter(libcs_own_site: int) -> list[tuple[int, int, int, int]]:
    """Each step has an operation, the steps to skip if it holds and if not, and an operand."""
    load_number, load_architecture, load_site, load_flags = ((_LOAD, 0, 0, at) for at in (0, 4, 8, 32))
    steps = [load_architecture, (_IF_EQUAL, 1, 0, _AUDIT), _NOTIFY, load_number]
    openat = getattr(_OPENAT, _MACHINE)
    for number in _BY_NUMBER.keys() - {openat}:
        steps += [(_IF_EQUAL, 0, 1, number), _NOTIFY]
    steps += [(_IF_EQUAL, 1, 0, openat), _ALLOW]
    steps += [load_flags, (_IF_EQUAL, 0, 1, UNTRACED), _ALLOW]
    steps += [(_IF_EQUAL, 1, 0, os.O_RDONLY | os.O_CLOEXEC), _NOTIFY]
    steps += [load_site, (_AND, 0, 0, _WITHIN_PAGE), (_IF_EQUAL, 0, 1, libcs_own_site), _ALLOW]
    return [*steps, _NOTIFY]
