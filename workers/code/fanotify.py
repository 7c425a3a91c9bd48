"""Linux's record of the files that were opened in a project, and whether this process opened them.

Since Linux 5.13 it needs no privilege. Docker's default seccomp profile refuses it.
"""

import ctypes
import os
import struct
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from posix import scandir  # `os.scandir` is tapped

# FAN_ACCESS and FAN_CLOSE_NOWRITE. A file that stays mapped gives only FAN_OPEN.
READ = 0x1 | 0x10
OPENED = 0x20
# FAN_MODIFY, FAN_MOVED_TO and FAN_CREATE.
WRITTEN = 0x2 | 0x80 | 0x100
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
_MOST_FOLDERS = 500
_MOST_ENTRIES = 2000
_WITHOUT_DATA = ("runs", "node_modules", "target", "site-packages")


class Fanotify:
    """Follows some folders and those below them. Where the system refuses, it hears nothing."""

    def __init__(self, *tops: str) -> None:
        self._folders: dict[bytes, str] = {}
        if sys.platform != "linux":
            return
        self._libc = ctypes.CDLL(None)
        self._descriptor = self._libc.fanotify_init(_OPTIONS, os.O_RDONLY)
        if self._descriptor < 0:
            return
        for top in tops:
            folders = [top]
            for folder in islice(folders, _MOST_FOLDERS):
                if self._follow(folder):
                    folders += _folders_in(folder)

    @property
    def hears(self) -> bool:
        return bool(self._folders)

    def news(self) -> dict[tuple[str, bool], int]:
        """Take what has happened since the last call: a mask for each path, and for whether this process did it."""
        masks: dict[tuple[str, bool], int] = defaultdict(int)
        with suppress(OSError):  # there is no more
            while self._folders:
                for path, pid, mask in self._events(os.read(self._descriptor, 2**14)):
                    masks[path, pid == os.getpid()] |= mask
        return masks

    def _follow(self, folder: str) -> bool:
        name = os.fsencode(folder)
        buffer = ctypes.create_string_buffer(_HANDLE.pack(_LONGEST_HANDLE, 0), _HANDLE.size + _LONGEST_HANDLE)
        if self._libc.name_to_handle_at(_AT_FDCWD, name, buffer, ctypes.byref(ctypes.c_int()), _FOLLOW_LINKS):
            return False
        handle = _handle(buffer.raw)
        mask = ctypes.c_uint64(READ | OPENED | WRITTEN | _ON_CHILDREN)
        if handle in self._folders or self._libc.fanotify_mark(self._descriptor, _ADD_MARK, mask, _AT_FDCWD, name):
            return False
        self._folders[handle] = folder
        return True

    def _events(self, record: bytes) -> Iterator[tuple[str, int, int]]:
        at = 0
        while at < len(record):
            length, mask, pid = _EVENT.unpack_from(record, at)
            place = record[at + _HANDLE_AT : at + length]
            at += length
            if place and (handle := _handle(place)) in self._folders:
                name = os.fsdecode(place[len(handle) :].partition(b"\0")[0])
                yield os.path.join(self._folders[handle], name), pid, mask


def _handle(text: bytes) -> bytes:
    size, _ = _HANDLE.unpack_from(text)
    return text[: _HANDLE.size + size]


def _folders_in(folder: str) -> list[str]:
    with suppress(OSError), scandir(folder) as listing:
        entries = list(islice(listing, _MOST_ENTRIES))
        return sorted(e.path for e in entries if e.is_dir() and e.name[0] != "." and e.name not in _WITHOUT_DATA)
    return []
