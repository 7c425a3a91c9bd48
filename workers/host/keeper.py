"""The parent of each host. It runs no user code, so it can always clean up. It also hears which files are opened.

The slot holds the other end of the lifeline. However the slot ends, the lifeline closes.
"""

import os
import shutil
import signal
import tempfile
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

from pairsweep.workers.host.ear import Ear
from pairsweep.workers.host.messages import Died, Fault
from pairsweep.workers.spec.faults import SetupFault, Untraceable
from pairsweep.workers.system.processes import (
    adopt_orphans,
    die_with_parent,
    kill_descendants,
    kill_group,
    peak_memory,
    socket_pair,
)


def keep(lifeline: int, line: int, *board: int) -> NoReturn:
    """Fork a host, and end all its descendants when it dies or the lifeline closes."""
    try:
        os.setsid()
        for descriptor in (lifeline, line, *board):
            os.set_inheritable(descriptor, False)
        slot = Connection(line)
        scratch = tempfile.mkdtemp(prefix="pairsweep-")
        adopt_orphans()
        ours, hosts_end = (Connection(end.detach()) for end in socket_pair())
        host = os.fork()
        if host == 0:
            os.close(lifeline)
            ours.close()
            _become_host(slot, hosts_end, board, scratch)
        hosts_end.close()
        try:
            _watch(host, slot, lifeline, Ear(ours, board, scratch).wait)
        except Untraceable as reason:
            slot.send(reason)
        except SetupFault as fault:
            slot.send(Fault(str(fault)))
        finally:
            kill_group(host)
            kill_descendants()
            shutil.rmtree(scratch, ignore_errors=True)
    finally:
        os._exit(1)


def _become_host(slot: Connection, keeper: Connection, board: tuple[int, ...], scratch: str) -> NoReturn:
    try:
        os.setpgid(0, 0)
        die_with_parent()
        from pairsweep.workers.host.host import serve

        serve(slot, keeper, (board[0], board[1], board[2]), scratch)
    finally:
        os._exit(1)


def _watch(host: int, slot: Connection, lifeline: int, wait: Callable[[list[int]], list[int]]) -> None:
    """Wait until the lifeline closes, a signal comes, or the host dies. Only that death is told to the slot."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    while True:
        pid, status, usage = os.wait4(-1, os.WNOHANG)
        if pid == host:
            with suppress(OSError):
                slot.send(Died(status, usage.ru_utime + usage.ru_stime, peak_memory(usage), with_host=True))
                os.write(lifeline, b".")
            return
        if pid:
            continue
        readable = wait([lifeline, woken])
        if lifeline in readable or set(os.read(woken, 256)) != {signal.SIGCHLD}:
            return
