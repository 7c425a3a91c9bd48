"""Writing a file so that it is whole or absent, whatever happens."""

import os
from pathlib import Path


def replace_file(path: Path, data: bytes | memoryview, *, durable: bool = True) -> None:
    # The leading dot hides a half-written file from readers of the Arrow dataset.
    partial = path.with_name(f".{path.name}.partial")
    try:
        with open(partial, "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, path)
    except OSError:
        partial.unlink(missing_ok=True)
        raise
    if durable:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
