"""Linux's record of the files that were opened in some folders, which tells this process's own from others'.

Since Linux 5.13 it needs no privilege. Docker's default seccomp profile refuses it.
"""

import ctypes
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress

# FAN_CLOEXEC, FAN_NONBLOCK and FAN_REPORT_DFID_NAME.
_OPTIONS = 0x1 | 0x2 | 0xC00
_ADD_MARK = 0x1
_ON_CHILDREN = 0x08000000
_AT_FDCWD = -100
_FOLLOW_LINKS = 0x400
# An event's length, mask and pid.
_EVENT = struct.Struct("I4xQ4xi")
# After it, a header and the file system's id come before the folder's handle. The file's name follows that.
_HANDLE_AT = _EVENT.size + 12
_HANDLE = struct.Struct("Ii")
_LONGEST_HANDLE = 128


class Fanotify:
    def __init__(self) -> None:
        """Raises `OSError` where the system refuses."""
        if sys.platform != "linux":
            raise OSError("fanotify is Linux's")
        self._libc = ctypes.CDLL(None)
        self._descriptor = self._libc.fanotify_init(_OPTIONS, os.O_RDONLY)
        if self._descriptor < 0:
            raise OSError("fanotify is refused")

    def watch(self, folder: str, mask: int) -> bytes:
        """Returns the folder's handle. Raises `OSError` if its file system has none."""
        name = os.fsencode(folder)
        buffer = ctypes.create_string_buffer(_HANDLE.pack(_LONGEST_HANDLE, 0), _HANDLE.size + _LONGEST_HANDLE)
        if self._libc.name_to_handle_at(_AT_FDCWD, name, buffer, ctypes.byref(ctypes.c_int()), _FOLLOW_LINKS):
            raise OSError(f"{folder} has no handle")
        if self._libc.fanotify_mark(self._descriptor, _ADD_MARK, ctypes.c_uint64(mask | _ON_CHILDREN), _AT_FDCWD, name):
            raise OSError(f"{folder} cannot be marked")
        return _handle(buffer.raw)

    def drain(self) -> bytes:
        """Take all that has happened since the last call."""
        parts = []
        with suppress(OSError):  # there is no more
            while True:
                parts.append(os.read(self._descriptor, 2**14))
        return b"".join(parts)


def events(record: bytes) -> Iterator[tuple[bytes, int, str, bool]]:
    """Each event's folder, mask and file name, and whether this process caused it."""
    at = 0
    while at < len(record):
        length, mask, pid = _EVENT.unpack_from(record, at)
        place = record[at + _HANDLE_AT : at + length]
        at += length
        handle = place and _handle(place)
        yield handle, mask, os.fsdecode(place[len(handle) :].partition(b"\0")[0]), pid == os.getpid()


def _handle(text: bytes) -> bytes:
    size, _ = _HANDLE.unpack_from(text)
    return text[: _HANDLE.size + size]
