"""Writing a file so that it is whole or absent, whatever happens."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path, *, durable: bool = True, mode: int | None = None) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` when the block ends. If `durable`, it survives a power cut."""
    # The leading dot hides a half-written file from readers of the Arrow dataset.
    partial = path.with_name(f".{path.name}.partial")
    try:
        with open(partial, "wb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, path)
    except BaseException:
        with suppress(OSError):
            partial.unlink()
        raise
    if durable:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def replace_file(path: Path, data: bytes | memoryview, *, durable: bool = True, mode: int | None = None) -> None:
    with replacing(path, durable=durable, mode=mode) as file:
        file.write(data)
