"""What programs print. It goes straight to files, so a program never waits for a reader."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from pairsweep.workers.spec.text import LEFT_OUT

SIZE_LIMIT = 64 * 2**20
_BLOCK = 2**20
_SMALL = 2**14


class Stream:
    """One program's stdout or stderr. The file stays open from one rollout to the next."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._descriptor: int | None = None
        # The end that the file had when it was last cut.
        self._rescued = b""
        # Its text, once `blocks` has found it short.
        self._text: tuple[str, ...] | None = None

    @property
    def descriptor(self) -> int:
        if self._descriptor is None:
            self._descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o644)
        return self._descriptor

    def clear(self) -> None:
        self._rescued = b""
        self._text = None
        # Truncating costs a journal entry, even when the file is empty.
        if os.lseek(self.descriptor, 0, os.SEEK_END):
            os.ftruncate(self.descriptor, 0)

    def remove(self) -> None:
        """Instead of `clear`, for a file that programs open by name: closing a truncated file waits for the disk."""
        self._rescued = b""
        self.close()
        with suppress(FileNotFoundError):
            os.unlink(self.path)

    def close(self) -> None:
        self._text = None
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def size(self) -> int:
        return os.fstat(self.descriptor).st_size

    def bound(self) -> None:
        """Drop the middle of a file that has grown too large. Its writer appends, and so goes on unharmed."""
        if (size := self.size()) > SIZE_LIMIT + 8 * _BLOCK:
            self._rescued = self._read(size - _BLOCK, 2 * _BLOCK)
            os.ftruncate(self.descriptor, SIZE_LIMIT + 1)

    def _read(self, start: int, length: int) -> bytes:
        return os.pread(self.descriptor, length, start)

    def blocks(self) -> Iterable[str]:
        """Its text in pieces of whole lines, the last piece first. Its writers must have ended."""
        if self._text is None:
            if len(start := self._read(0, _SMALL)) == _SMALL:
                return self._large_blocks()
            self._text = (start.decode(errors="replace"),) if start else ()
        return self._text

    def _large_blocks(self) -> Iterator[str]:
        size = self.size()
        if self._rescued:
            yield from self._backwards(SIZE_LIMIT + 1, size, self._rescued)
            size = SIZE_LIMIT
        yield from self._backwards(0, size)

    def _backwards(self, start: int, stop: int, before: bytes = b"") -> Iterator[str]:
        while stop - start > _BLOCK:
            block = self._read(stop - _BLOCK, _BLOCK)
            block = block[block.find(b"\n", 0, _BLOCK // 2) + 1 :]
            stop -= len(block) or _BLOCK
            yield block.decode(errors="replace")
        if stop > start or before:
            yield (before + self._read(start, max(stop - start, 0))).decode(errors="replace")

    def excerpt(self, limit: int) -> bytes:
        """All of it, or `limit` bytes from its beginning and its end."""
        if (size := self.size()) <= limit:
            return self._read(0, size)
        head = limit // 4
        tail = limit - limit // 4
        start = max(size - tail, SIZE_LIMIT + 1 if self._rescued else 0)
        end = (self._rescued + self._read(start, tail))[-tail:]
        return self._read(0, head) + LEFT_OUT + end

    def last_lines(self, count: int) -> list[str]:
        lines = next(iter(self.blocks()), "")[-8000:].splitlines()
        return [line.strip()[:300] for line in lines if line.strip()][-count:]


@cache
def stream_at(path: str, *, is_opened_by_name: bool = True) -> Stream:
    """All of a host's lanes take turns with the same few files. One in memory is quicker to write and to clear."""
    if sys.platform == "linux" and not is_opened_by_name:
        return Stream(f"/proc/self/fd/{os.memfd_create(os.path.basename(path))}")
    return Stream(path)
