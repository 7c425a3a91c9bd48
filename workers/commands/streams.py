"""What programs print. It goes straight to files, so a program never waits for a reader."""

import os
from collections.abc import Iterator
from contextlib import suppress

SIZE_LIMIT = 64 * 2**20
_BLOCK = 2**20


class Stream:
    """One program's stdout or stderr, in one rollout."""

    def __init__(self, path: str) -> None:
        self.path = path
        # The end that the file had when it was last cut.
        self._rescued = b""

    def clear(self) -> None:
        self._rescued = b""
        with suppress(FileNotFoundError):
            os.unlink(self.path)

    def size(self) -> int:
        try:
            return os.stat(self.path).st_size
        except FileNotFoundError:
            return 0

    def bound(self) -> None:
        """Drop the middle of a file that has grown too large. Its writer appends, and so goes on unharmed."""
        if (size := self.size()) > SIZE_LIMIT + 8 * _BLOCK:
            with open(self.path, "r+b", buffering=0) as file:
                file.seek(size - _BLOCK)
                self._rescued = file.readall()
                file.truncate(SIZE_LIMIT + 1)

    def _read(self, start: int, length: int) -> bytes:
        try:
            descriptor = os.open(self.path, os.O_RDONLY)
        except FileNotFoundError:
            return b""
        try:
            return os.pread(descriptor, length, start)
        finally:
            os.close(descriptor)

    def blocks(self) -> Iterator[str]:
        """Its text in pieces of whole lines, the last piece first."""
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
        head, tail = limit // 4, limit - limit // 4
        start = max(size - tail, SIZE_LIMIT + 1 if self._rescued else 0)
        end = (self._rescued + self._read(start, tail))[-tail:]
        return self._read(0, head) + b"\n[... the middle is left out ...]\n" + end

    def last_lines(self, count: int) -> list[str]:
        lines = next(self.blocks(), "")[-8000:].splitlines()
        return [line.strip()[:300] for line in lines if line.strip()][-count:]
