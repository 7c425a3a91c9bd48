"""What one rollout leaves in its process, which must not reach the next one, or be lost at the end."""

import gc
import io
import os
import signal
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import wraps
from typing import Any

from pairsweep.workers.system.patches import patch

_FILES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


class Leftovers:
    """Notes calls that change the working directory or set a timer, so that most rollouts need no system call."""

    def __init__(self) -> None:
        self.pending = False
        for module, name in ((os, "chdir"), (signal, "alarm"), (signal, "setitimer")):
            patch(module, name, self._noted(getattr(module, name)))
        self.settle()

    def settle(self) -> None:
        """The working directory is now the one that every rollout starts in."""
        self._folder = os.getcwd()

    def clear(self) -> None:
        for timer in (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF):
            signal.setitimer(timer, 0)
        os.chdir(self._folder)
        self.pending = False

    def _noted(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def noting(*args: Any, **kwargs: Any) -> Any:
            self.pending = True
            return function(*args, **kwargs)

        return noting


def flush_files(known: Iterable[Any] = ()) -> list[Any]:
    """Flush and return the files that the user's code holds open. Objects frozen by `gc` must be `known`."""
    files = [*known, *(thing for thing in gc.get_objects() if type(thing) in _FILES)]
    for file in files:
        with suppress(OSError, ValueError):
            file.flush()
    return files
