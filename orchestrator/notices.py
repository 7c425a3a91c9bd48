"""Lines said while a run is being prepared."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pairsweep.workers.spec.text import one_line, printable

_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


def notice(text: str) -> None:
    if (held := _held.get()) is None:
        print(printable(text), file=sys.stderr, flush=True)
    else:
        held.append(printable(text))
        _show_for_now(text)


@contextmanager
def holding_notices() -> Iterator[None]:
    """Keep notices back, so that a run's header is its first line. A terminal shows the latest meanwhile."""
    _held.set([])
    try:
        yield
    finally:
        sys.stderr.write(release_notices())


def release_notices() -> str:
    """The lines kept back, which the caller must now print."""
    held = _held.get() or []
    _held.set(None)
    if held:
        _show_for_now("")
    return "".join(f"{line}\n" for line in held)


def _show_for_now(text: str) -> None:
    if sys.stderr.isatty():
        print(
            f"\r\x1b[K{one_line(text)[: shutil.get_terminal_size().columns - 1]}\r", end="", file=sys.stderr, flush=True
        )
