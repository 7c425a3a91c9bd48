"""Moving a process to fresh physical memory, while its addresses and their contents stay as they are."""

import ctypes
import mmap
import os
import posix
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from random import Random

import numpy as np

_DONT_FORK = 10
_DO_FORK = 11
_POPULATE_WRITE = 23
# In /proc/PID/pagemap: the page is in memory, and no other process has it.
_OWN = np.uint64(1 << 63 | 1 << 56)
_PAGE = os.sysconf("SC_PAGE_SIZE")
_HUGE_PAGE = 2 * 2**20
# The bytes that are held twice at any moment.
_AT_ONCE = 32 * 2**20
# A larger mapping is a table, whose many pages even out each other's luck.
_LARGEST_MAPPING = 256 * 2**20
_HOLDER_STACK = 2**14
# A holder ends by itself, in case this process and all that would clean up after it are killed together.
_HOLDER_SECONDS = 30
_WRITABLE = re.compile(rb"^(\w+)-(\w+) rw-p", re.MULTILINE)
_WRITABLE_WITH_FLAGS = re.compile(rb"^(\w+)-(\w+) rw-p.*?^VmFlags:(.*?)$", re.MULTILINE | re.DOTALL)

# An address and a length.
Span = tuple[int, int]


def _record(name: str) -> bytes:
    with open(posix.open(f"/proc/self/{name}", os.O_RDONLY), "rb") as file:
        return file.read()


def _own_spans(bounds: list[tuple[bytes, bytes]]) -> list[Span]:
    """The runs of pages in these mappings that this process has written since it was forked."""
    mappings = [(int(start, 16), int(stop, 16)) for start, stop in bounds]
    mappings = [(start, stop) for start, stop in mappings if stop - start <= _LARGEST_MAPPING]
    table = posix.open("/proc/self/pagemap", os.O_RDONLY)
    try:
        entries = [os.pread(table, (stop - start) // _PAGE * 8, start // _PAGE * 8) for start, stop in mappings]
    finally:
        os.close(table)
    own = np.frombuffer(b"".join(entries), np.uint64) & _OWN == _OWN
    pages = np.concatenate([np.arange(start, stop, _PAGE) for start, stop in mappings])[own]
    runs = np.flatnonzero((np.diff(pages, prepend=0) != _PAGE) | (pages % _HUGE_PAGE == 0))
    return list(zip(pages[runs].tolist(), (np.diff(runs, append=len(pages)) * _PAGE).tolist(), strict=True))


def _moving_and_staying(with_bulk: bool) -> tuple[list[Span], list[Span]]:
    """Mappings that asked for huge pages, as numpy's large arrays do, never move. A copy would split them for good."""
    spans = _own_spans(_WRITABLE.findall(_record("maps")))
    bulk = [span for span in spans if span[1] == _HUGE_PAGE]
    if not (bulk and with_bulk):
        return [span for span in spans if span[1] < _HUGE_PAGE], bulk
    mappings = _WRITABLE_WITH_FLAGS.findall(_record("smaps"))
    return _own_spans([(start, stop) for start, stop, flags in mappings if b"hg" not in flags]), []


def _loads(spans: list[Span]) -> Iterator[list[Span]]:
    load: list[Span] = []
    size = 0
    for span in spans:
        if size + span[1] > _AT_ONCE:
            yield load
            load = []
            size = 0
        load.append(span)
        size += span[1]
    yield load


def _write(libc: ctypes.PyDLL, spans: list[Span]) -> None:
    """Take the faults that writing would, so that they do not fall on the policy's clock."""
    for address, length in spans:
        libc.madvise(address, length, _POPULATE_WRITE)


def _copy(libc: ctypes.PyDLL, spans: list[Span]) -> bool:
    """While a fork holds the old pages, writing copies them."""
    # The fork runs `sleep` alone. If it ran Python, it would be first to write the interpreter's busiest pages, and
    # this process would keep those. `clone` also skips the handlers with which libraries end their threads.
    stack = ctypes.c_char.from_buffer(mmap.mmap(-1, _HOLDER_STACK))
    top = ctypes.c_void_p(ctypes.addressof(stack) + _HOLDER_STACK)
    holder = libc.clone(libc.sleep, top, int(signal.SIGCHLD), _HOLDER_SECONDS)
    if holder < 0:
        return False
    _write(libc, spans)
    with suppress(ProcessLookupError, ChildProcessError):  # the policy may ignore its children
        os.kill(holder, signal.SIGKILL)
        os.waitpid(holder, 0)
    return True


@contextmanager
def _kept_from_forks(libc: ctypes.PyDLL, spans: list[Span]) -> Iterator[None]:
    """A fork then costs these pages nothing: they are neither copied nor made read-only."""
    try:
        for address, length in spans:
            libc.madvise(address, length, _DONT_FORK)
        yield
    finally:
        for address, length in spans:
            libc.madvise(address, length, _DO_FORK)


@contextmanager
def _on_this_core(libc: ctypes.PyDLL) -> Iterator[None]:
    """A fork would else begin and end on another core, in the middle of another worker's rollout."""
    cores = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, (libc.sched_getcpu(),))
        yield
    finally:
        os.sched_setaffinity(0, cores)


def move_pages(draws: Random, *, with_bulk: bool) -> bool:
    """Copy this process's own pages to others. Returns False where the system does not allow it.

    Its bulk is the runs of 2 MiB, which hold its data. The interpreter's own busy pages lie in shorter ones.
    """
    spans: list[Span] = []
    if sys.platform == "linux":
        with suppress(OSError, IndexError):
            spans, staying = _moving_and_staying(with_bulk)
    libc = ctypes.PyDLL(None)
    libc.madvise.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)
    # A length of 0 only asks whether the kernel knows the request.
    if not spans or libc.madvise(spans[0][0], 0, _POPULATE_WRITE):
        return False
    # The kernel hands out the pages that were freed last. In a fixed order, a few layouts would go round and round.
    draws.shuffle(spans)
    loads = list(_loads(spans))
    with _on_this_core(libc), _kept_from_forks(libc, staying):
        moved = all(_copy(libc, load) for load in loads)
    if len(loads) > 1:  # each fork made the earlier loads read-only again
        _write(libc, spans)
    return moved
