"""Moving a runner to fresh physical memory between rollouts.

Two forks of one host can differ in speed by several percent for as long as they live, by where their pages happen to
lie. For a policy that watches the clock that is a lasting advantage. Drawing the pages anew turns it into noise.
"""

import ctypes
import os
import posix
import re
import signal
import sys
from contextlib import suppress

import numpy as np

_POPULATE_WRITE = 23
# In /proc/PID/pagemap: the page is in memory, and no other process has it.
_OWN = np.uint64(1 << 63 | 1 << 56)
_PAGE = os.sysconf("SC_PAGE_SIZE")
_MOST_BYTES = 32 * 2**20
_MOST_MAPPED_BYTES = 2**30
_WRITABLE = re.compile(rb"^(\w+)-(\w+) rw-p", re.MULTILINE)


def _own_ranges() -> list[tuple[int, int]]:
    """The address and length of each run of pages that this process has written since it was forked."""
    with open(posix.open("/proc/self/maps", os.O_RDONLY), "rb") as maps:
        mappings = [(int(start, 16), int(stop, 16)) for start, stop in _WRITABLE.findall(maps.read())]
    if sum(stop - start for start, stop in mappings) > _MOST_MAPPED_BYTES:
        return []
    table = posix.open("/proc/self/pagemap", os.O_RDONLY)
    try:
        entries = [os.pread(table, (stop - start) // _PAGE * 8, start // _PAGE * 8) for start, stop in mappings]
    finally:
        os.close(table)
    own = np.frombuffer(b"".join(entries), np.uint64) & _OWN == _OWN
    pages = np.concatenate([np.arange(start, stop, _PAGE) for start, stop in mappings])[own]
    runs = np.flatnonzero(np.diff(pages, prepend=0) != _PAGE)
    return list(zip(pages[runs].tolist(), (np.diff(runs, append=len(pages)) * _PAGE).tolist(), strict=True))


def redraw_pages() -> bool:
    """Copy this process's own pages to others. Returns False where that cannot be done, or they are too many."""
    ranges = []
    if sys.platform == "linux":
        with suppress(OSError, IndexError):
            ranges = _own_ranges()
    libc = ctypes.PyDLL(None)
    libc.madvise.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)
    if not ranges or sum(length for _, length in ranges) > _MOST_BYTES or libc.madvise(*ranges[0], _POPULATE_WRITE):
        return False
    # While a fork holds the old pages, writing copies them. That is done now, and not on the policy's clock.
    holder = libc.fork()
    if holder == 0:
        while True:
            libc.pause()
    if holder < 0:
        return False
    for address, length in ranges:
        libc.madvise(address, length, _POPULATE_WRITE)
    os.kill(holder, signal.SIGKILL)
    with suppress(ChildProcessError):  # the policy may ignore its children
        os.waitpid(holder, 0)
    return True
