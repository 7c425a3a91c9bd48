"""The `.pairsweep` folder beside a sweep, which holds builds, revisions and the history of versions."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.notices import notice


def cache_folder(home: Path) -> Path:
    """`.pairsweep` in the sweep's folder, which git ignores."""
    folder = home / ".pairsweep"
    try:
        folder.mkdir(exist_ok=True)
        if not (folder / ".gitignore").exists():
            (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise BadInput(f"builds and revisions need to write to {folder}: {error.strerror}.") from None
    return folder


@contextmanager
def exclusively(lock: Path) -> Iterator[None]:
    """Keep two drivers from building in one place at once."""
    with open(lock, "ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            notice("Waiting for another pairsweep's build")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield
