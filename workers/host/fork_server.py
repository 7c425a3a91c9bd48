"""The process that forks a node's keepers, so that Python, numpy and pairsweep are loaded once for all hosts.

    slot -> fork server -> keeper -> host (imports user code) -> runners (a fork for each lane)

It runs no user code, and ends once its line has closed and its keepers have gone.
"""

import gc
import os
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module

from pairsweep.workers.code.taps import install
from pairsweep.workers.host.keeper import keep
from pairsweep.workers.system.processes import randomise_addresses
from pairsweep.workers.system.seccomp import can_trace

# A keeper's lifeline, its host's line to the slot, and the board's three.
_DESCRIPTORS = 5


def main() -> None:
    gc.disable()  # until a host has done our own imports
    randomise_addresses(True)
    # Ray's workers have signals blocked, which policies would inherit.
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    can_trace()  # once for all hosts, and while this process is small
    install()
    # On macOS a fork cannot safely use the system libraries that numpy has loaded.
    if sys.platform == "linux":
        with suppress(Exception):  # each host then meets the error, and its slot hears of it
            import_module("pairsweep.workers.host.host")
            import_module("pairsweep.workers.host.scribe")
            import_module("numpy.random")
    slots = socket.socket(fileno=int(sys.argv[1]))
    try:
        while descriptors := socket.recv_fds(slots, 1, _DESCRIPTORS)[1]:
            _reap(os.WNOHANG)
            # Without room for a process, the slot finds its line closed.
            with suppress(OSError):
                if os.fork() == 0:
                    slots.close()
                    keep(*descriptors)
            for descriptor in descriptors:
                os.close(descriptor)
    finally:
        slots.close()
        _reap(0)
        os._exit(0)


def _reap(options: int) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


if __name__ == "__main__":
    main()
