"""Writing a file so that it is whole or absent, whatever happens, and reading one that another machine replaces."""

import errno
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

T = TypeVar("T")

_STALE_PAUSES = (0, 0.05, 0.2, 0.5, 1, 2)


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


def retrying_stale(read: Callable[[], T]) -> T:
    """Call `read` again while a shared filesystem says that its file has been replaced. It must open the file anew."""
    for pause in _STALE_PAUSES:
        try:
            return read()
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
        time.sleep(pause)
    return read()


def changed_since(path: str, moment: float) -> bool:
    """Whether a file may have been otherwise at that time. One that is missing may."""
    try:
        return max(os.stat(path).st_ctime, os.lstat(path).st_ctime) > moment
    except OSError:
        return True
