"""Linux's record of what happened in some folders. Asking it costs one call, however many files they hold."""

import ctypes
import os
import select
import struct
import sys
from collections.abc import Iterator
from typing import NamedTuple

# IN_ACCESS and IN_CLOSE_NOWRITE. A mapped file gives only the second, and one that is open for update the first.
READ = 0x1 | 0x10
# IN_MODIFY, IN_ATTRIB, IN_CLOSE_WRITE, IN_MOVED_FROM, IN_MOVED_TO, IN_CREATE and IN_DELETE.
CHANGED = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200
MOVED_FROM = 0x40
_HEADER = struct.Struct("iIII")
_BUFFER = 2**14
_LONGEST_EVENT = _HEADER.size + 256


class Event(NamedTuple):
    # -1 when events were dropped.
    watch: int
    mask: int
    name: str


class Inotify:
    def __init__(self) -> None:
        """Raises `OSError` on other systems, and when the user has no instance left."""
        if sys.platform != "linux":
            raise OSError("inotify is Linux's")
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor = _checked(self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        self._poll = select.poll()
        self._poll.register(self._descriptor, select.POLLIN)

    def watch(self, folder: str, mask: int = READ | CHANGED) -> int:
        return _checked(self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), mask))

    def close(self) -> None:
        os.close(self._descriptor)

    def drain(self) -> bytes:
        """Take all that has happened since the last call."""
        record = b""
        while self._poll.poll(0):
            part = os.read(self._descriptor, _BUFFER)
            record += part
            if len(part) < _BUFFER - _LONGEST_EVENT:
                break
        return record


def events(record: bytes) -> Iterator[Event]:
    at = 0
    while at < len(record):
        watch, mask, _, length = _HEADER.unpack_from(record, at)
        at += _HEADER.size + length
        yield Event(watch, mask, os.fsdecode(record[at - length : at].rstrip(b"\0")))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
