"""Keeping a signal that ends a run for the driver, which then ends Ray itself."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENDING = (signal.SIGTERM, signal.SIGHUP)


@contextmanager
def shielding_ray() -> Iterator[None]:
    """Surround `ray.init`, which would take over SIGTERM, and whose processes inherit the signals that are blocked.

    A terminal or a batch system signals them too. A driver whose raylet has died is ended by Ray, without a word.
    """
    handler = signal.getsignal(signal.SIGTERM)
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
