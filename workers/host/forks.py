"""A host's forks: one runner for each lane, made when the slot asks and reported when it dies."""

import os
import select
import shutil
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

import psutil

from pairsweep.workers.host.ear import stand_in_for_keeper
from pairsweep.workers.host.messages import Died, Hire, receive_hire
from pairsweep.workers.system.processes import (
    adopt_orphans,
    children,
    die_with_parent,
    has_children,
    kill_descendants,
    kill_group,
    peak_memory,
)


def can_fork() -> bool:
    """A fork has none of its parent's threads, and would share its conversations with children."""
    return sys.platform == "linux" and psutil.Process().num_threads() == 1 and not has_children()


class Forks:
    def __init__(self, slot: Connection, scratch: str) -> None:
        self._slot = slot
        self._scratch = scratch
        # Each living runner's line to the slot, on which its death is reported.
        self._lines: dict[int, Connection] = {}
        self._woken, self._wake = os.pipe()
        os.set_blocking(self._wake, False)
        self._users_wakeup = signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        self._users_handlers = {
            signal.SIGTERM: signal.signal(signal.SIGTERM, self._clean_up),
            signal.SIGCHLD: signal.signal(signal.SIGCHLD, lambda *_: None),
        }
        signal.siginterrupt(signal.SIGCHLD, False)  # or a call that waits for the keeper could fail
        adopt_orphans()
        die_with_parent(signal.SIGTERM)

    def until_runner(self) -> tuple[Hire, Connection]:
        """Returns in each new runner, with its lanes and its line to the slot, and never in the host."""
        poll = select.poll()
        poll.register(self._slot, select.POLLIN)
        poll.register(self._woken, select.POLLIN)
        while True:
            if self._woken in dict(poll.poll()):
                os.read(self._woken, 4096)
                self._report_deaths()
                continue
            hire, line = receive_hire(self._slot)
            runner = os.fork()
            if runner == 0:
                self._leave()
                return hire, line
            self._lines[runner] = line

    def _leave(self) -> None:
        """Undo in a new runner all that belongs to the host."""
        signal.set_wakeup_fd(self._users_wakeup)
        for number, handler in self._users_handlers.items():
            signal.signal(number, handler)
        os.close(self._woken)
        os.close(self._wake)
        for line in (self._slot, *self._lines.values()):
            line.close()
        os.setpgid(0, 0)
        die_with_parent()

    def _report_deaths(self) -> None:
        for runner in list(self._lines):
            pid, status, usage = os.wait4(runner, os.WNOHANG)
            if pid:
                kill_group(runner)
                cpu = usage.ru_utime + usage.ru_stime + self._kill_orphans()
                with self._lines.pop(runner) as line, suppress(OSError):
                    line.send(Died(status, cpu, peak_memory(usage), with_host=False))

    def _kill_orphans(self) -> float:
        """End what a dead runner left, and return its CPU seconds. Living runners adopt their own orphans."""
        seconds = 0.0
        while orphans := set(children(os.getpid())) - self._lines.keys():
            for orphan in orphans:
                os.kill(orphan, signal.SIGKILL)
            for orphan in orphans:
                usage = os.wait4(orphan, 0)[2]
                seconds += usage.ru_utime + usage.ru_stime
        return seconds

    def _clean_up(self, *_: object) -> NoReturn:
        stand_in_for_keeper()
        kill_descendants()
        shutil.rmtree(self._scratch, ignore_errors=True)
        os._exit(1)
