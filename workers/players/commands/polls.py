"""Which files a thread that is blocked in `select`, `poll` or `epoll_wait` waits for, as /proc shows them."""

import os
import re
import struct
from contextlib import suppress

from pairsweep.workers.system.processes import read_record

# The first argument of `select` is a count, and that of `poll` an address.
_MOST_DESCRIPTORS = 2**16
_POLLFD = struct.Struct("i4x")


def _memory(thread: str, address: int, length: int) -> bytes:
    with open(f"{thread}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), length, address)


def _descriptors(thread: str, place: bytes) -> list[int]:
    first, second, third = (int(word, 16) for word in read_record(f"{thread}/syscall").split()[1:4])
    if b"ep_poll" in place or b"epoll" in place:
        return list(map(int, re.findall(rb"tfd:\s*(\d+)", read_record(f"{thread}/fdinfo/{first}"))))
    if first > _MOST_DESCRIPTORS:
        entries = _memory(thread, first, min(second, _MOST_DESCRIPTORS) * _POLLFD.size)
        return [descriptor for (descriptor,) in _POLLFD.iter_unpack(entries) if descriptor >= 0]
    sets = [_memory(thread, address, (first + 7) // 8) for address in (second, third) if first and address]
    return [number for bits in sets for number in range(first) if bits[number // 8] >> number % 8 & 1]


def open_files(thread: str) -> set[str]:
    """The pipes, sockets and files that a thread's process holds, by the names that /proc gives them."""
    names = set()
    with suppress(OSError):
        for descriptor in os.listdir(f"{thread}/fd"):
            with suppress(OSError):
                names.add(os.readlink(f"{thread}/fd/{descriptor}"))
    return {name for name in names if not name.startswith("anon_inode:")}


def may_await(thread: str, place: bytes, files: set[str]) -> bool:
    """Whether a thread that polls at `place` watches one of these files or the network. In doubt it does."""
    try:
        for path in (f"{thread}/fd/{descriptor}" for descriptor in _descriptors(thread, place)):
            name = os.readlink(path)
            if name in files:
                return True
            if name.startswith("socket:") and not os.getxattr(path, "system.sockprotoname").startswith(b"UNIX"):
                return True
    except (OSError, ValueError, IndexError, OverflowError, struct.error):  # it has moved on, or may not be inspected
        return True
    return False
