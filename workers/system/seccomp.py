"""Hearing each file that a process and its descendants open, wherever it lies. This needs Linux 5.5 and no privilege.

A call waits until another process has heard it, and a set-uid program gains no privilege.
"""

import ctypes
import errno
import fcntl
import os
import select
import signal
import socket
import struct
import sys
from collections.abc import Callable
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

    @property
    def places(self) -> tuple[int | None, ...]:
        return self.folder, self.path, self.flags, self.mode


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
# Of a filter: an operation, the steps to skip if it holds and if not, and its operand.
_Step = tuple[int, int, int, int]
# The fields of a call that a filter loads. The last two are `openat`'s.
_NUMBER, _ARCHITECTURE, _SITE, _NAME, _FLAGS = 0, 4, 8, 24, 32
_LOAD, _AND, _IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_ALLOW = (_RETURN, 0, 0, 0x7FFF0000)
_NOTIFY = (_RETURN, 0, 0, 0x7FC00000)
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE = _WAKE_ON_THE_SAME_CORE = 1
# A call's id, thread, number, architecture, address and first four arguments.
_CALL = struct.Struct("QI4xiIQ4Q16x")
_ANSWER = struct.Struct("Q12xI")
_CODEC = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()
_AT_FDCWD = -100
_REMEMBERED = 20_000
_USUAL_PATH = 128
_LONGEST_PATH = 4096
_WITHIN_PAGE = 0xFFF
_NOWHERE = _WITHIN_PAGE + 1


class _Routine(NamedTuple):
    """The places, within their pages, that mark openings which need not be heard. A short program makes thirty."""

    # The code with which the C library opens files of its own, such as a locale's.
    libc: int = _NOWHERE
    # The code with which the loader opens files, and its name for the system's list of libraries.
    loader: int = _NOWHERE
    cache_name: int = _NOWHERE


class Call(NamedTuple):
    thread: int
    verb: Verb
    # Absolute.
    path: str
    flags: int
    mode: int
    # The addresses of the code that made it, and of the path.
    site: int
    name: int


class Listener:
    def __init__(self, descriptor: int, hear: Callable[[Call], bool]) -> None:
        """`hear` returns whether it would hear of the same call on this path again."""
        self._descriptor = descriptor
        self._hear = hear
        self._dull: set[tuple[int, bytes]] = set()
        with suppress(OSError):  # before Linux 6.6
            fcntl.ioctl(descriptor, _SET_FLAGS, _WAKE_ON_THE_SAME_CORE)
        self._read_memory = ctypes.PyDLL(None, use_errno=True).process_vm_readv
        self._text = ctypes.create_string_buffer(_LONGEST_PATH)
        self._ours = (ctypes.c_size_t * 2)(ctypes.addressof(self._text), _LONGEST_PATH)
        self._theirs = (ctypes.c_size_t * 2)()

    def answer(self) -> None:
        """Hear the call that waits, and let it go on. Raises `Untraceable` instead, or whatever `hear` does."""
        record = bytearray(_CALL.size)
        try:
            fcntl.ioctl(self._descriptor, _RECEIVE, record)
            ticket, thread, number, audit, site, *arguments = _CALL.unpack(record)
            if audit != _AUDIT:  # such as a 32-bit program
                raise Untraceable
            place = _BY_NUMBER[number].path
            text = b"" if place is None else self._text_at(thread, arguments[place])
            if text is not None and (number, text) not in self._dull:
                self._tell(thread, number, site, arguments, text)
            fcntl.ioctl(self._descriptor, _SEND, bytearray(_ANSWER.pack(ticket, _CONTINUE)))
        except (FileNotFoundError, InterruptedError):  # a signal has ended its wait
            pass

    def _text_at(self, thread: int, address: int) -> bytes | None:
        """None if the process has gone, or its call is about to fail."""
        for most in (_USUAL_PATH, _LONGEST_PATH):
            self._theirs[:] = [address, most]
            if self._read_memory(thread, self._ours, 1, self._theirs, 1, None) < 0:
                if ctypes.get_errno() == errno.EPERM:  # it has made itself unreadable
                    raise Untraceable
                return None
            if len(text := self._text.value) < most:
                return text
        return None

    def _tell(self, thread: int, number: int, site: int, arguments: list[int], text: bytes) -> None:
        signature = _BY_NUMBER[number]
        folder, name, flags, mode = (0 if place is None else arguments[place] for place in signature.places)
        with suppress(OSError):  # as above
            path = os.fsdecode(text)
            if not os.path.isabs(path):
                descriptor = _AT_FDCWD if signature.folder is None else ctypes.c_int(folder).value
                link = "cwd" if descriptor == _AT_FDCWD else f"fd/{descriptor}"
                path = os.path.join(os.readlink(f"/proc/{thread}/{link}"), path)
            call = Call(thread, signature.verb, os.path.normpath(path), flags, mode, site, name)
            if not self._hear(call) and text.startswith(b"/") and len(self._dull) < _REMEMBERED:
                self._dull.add((number, text))


def trace_me() -> int:
    """Make this thread's calls, and those of all that it starts, wait for a `Listener` on the returned descriptor."""
    return _install(_routine() or _Routine())


def can_trace() -> bool:
    return _routine() is not None


@cache
def _routine() -> _Routine | None:
    """Trace a child, to learn whether that works, and how its C library makes routine calls."""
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
        except (OSError, Untraceable):
            return None
        finally:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _open_in_each_way(parent: socket.socket) -> None:
    try:
        libc = ctypes.CDLL(None)
        listener = _install(_Routine())
        parent.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", listener))])
        libc.fopen(b"/dev/zero", b"rce")  # as a locale is opened
        with suppress(OSError):
            ctypes.CDLL("libnone.so")
        libc.fopen(b"/dev/null", b"re")
    finally:
        os._exit(0)


def _hear_each_way(descriptor: int) -> _Routine:
    places: dict[str, tuple[int, int]] = {}

    def hear(call: Call) -> bool:
        places[call.path] = call.site & _WITHIN_PAGE, call.name & _WITHIN_PAGE
        return True

    try:
        listener = Listener(descriptor, hear)
        poll = select.poll()
        poll.register(descriptor, select.POLLIN)
        while "/dev/null" not in places:
            if poll.poll(10_000) != [(descriptor, select.POLLIN)]:
                raise TimeoutError
            listener.answer()
    finally:
        os.close(descriptor)
    libc, _ = places.pop("/dev/zero", (_NOWHERE, 0))
    is_apart = all(site != libc for site, _ in places.values())
    return _Routine(libc if is_apart else _NOWHERE, *places.get("/etc/ld.so.cache", ()))


def _install(routine: _Routine) -> int:
    libc = ctypes.CDLL(None, use_errno=True)
    steps = _filter(routine)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    renounce_privileges()
    for options in (_OPTIONS | _WAIT_KILLABLE, _OPTIONS):
        if (listener := libc.syscall(*map(ctypes.c_long, (_SECCOMP, _SET_FILTER, options)), program)) >= 0:
            return int(listener)
    raise OSError(ctypes.get_errno(), "tracing is refused")


def _filter(routine: _Routine) -> list[_Step]:
    steps = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, _AUDIT), _NOTIFY, (_LOAD, 0, 0, _NUMBER)]
    openat = getattr(_OPENAT, _MACHINE)
    for number in _BY_NUMBER.keys() - {openat}:
        steps += [(_IF_EQUAL, 0, 1, number), _NOTIFY]
    steps += [(_IF_EQUAL, 1, 0, openat), _ALLOW]
    steps += _allow_if((_FLAGS, 0xFFFFFFFF, UNTRACED))
    steps += _allow_if((_SITE, _WITHIN_PAGE, routine.libc), (_FLAGS, 0xFFFFFFFF ^ os.O_CLOEXEC, os.O_RDONLY))
    steps += _allow_if((_SITE, _WITHIN_PAGE, routine.loader), (_NAME, _WITHIN_PAGE, routine.cache_name))
    return [*steps, _NOTIFY]


def _allow_if(*conditions: tuple[int, int, int]) -> list[_Step]:
    """Each condition is a field of the call, a mask for it, and a value."""
    steps = [_ALLOW]
    for field, mask, value in reversed(conditions):
        steps = [(_LOAD, 0, 0, field), (_AND, 0, 0, mask), (_IF_EQUAL, 0, len(steps), value), *steps]
    return steps
