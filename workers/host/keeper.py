"""The process that a slot starts for each host. It runs no user code, so it can always clean up.

    slot -> keeper -> host (imports user code) -> runners (a fork for each lane)

The slot holds the other end of the lifeline. However the slot ends, the lifeline closes.
"""

import gc
import os
import select
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from multiprocessing.connection import Connection

from pairsweep.workers.host.messages import Died
from pairsweep.workers.system.processes import (
    adopt_orphans,
    die_with_parent,
    kill_descendants,
    kill_group,
    peak_memory,
    randomise_addresses,
)


def main() -> None:
    lifeline, socket, *board = map(int, sys.argv[1:])
    for descriptor in (lifeline, socket, *board):
        os.set_inheritable(descriptor, False)
    slot = Connection(socket)
    scratch = tempfile.mkdtemp(prefix="pairsweep-")
    adopt_orphans()
    randomise_addresses(True)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)

    host = os.fork()
    if host == 0:
        try:
            os.setpgid(0, 0)
            die_with_parent()
            gc.disable()  # until our own imports are done
            from pairsweep.workers.code.taps import install

            install()
            from pairsweep.workers.host.host import serve

            serve(slot, (board[0], board[1], board[2]), scratch)
        finally:
            os._exit(1)

    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    code = 1
    try:
        while True:
            pid, status, usage = os.wait4(-1, os.WNOHANG)
            if pid == host:
                with suppress(OSError):
                    slot.send(Died(status, usage.ru_utime + usage.ru_stime, peak_memory(usage), with_host=True))
                code = 0
                break
            if pid:
                continue
            readable, _, _ = select.select([lifeline, woken], [], [])
            if lifeline in readable or set(os.read(woken, 256)) != {signal.SIGCHLD}:
                break
    finally:
        kill_group(host)
        kill_descendants()
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(code)


if __name__ == "__main__":
    main()
