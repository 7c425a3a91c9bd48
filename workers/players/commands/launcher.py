"""The solver under a judge: starting it, and learning how it ended and what it cost."""

import os
import re
import shlex
import signal
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import psutil

from pairsweep.workers.players.commands.program import Program
from pairsweep.workers.system.processes import children

# The launcher holds the solver's pipes, so a judge learns of its end only after the log has. A solver may fail
# because its judge is leaving, and has killed it or closed one of its pipes. Then it has failed only if the judge
# goes on waiting for it. `dd` succeeds if nobody can write to the solver any more, and `echo` if somebody can read.
_SCRIPT = """#!/bin/sh
exec 8>>{log} 9<&0 2>/dev/null
echo "begin $$" >&8
cd {folder}
{line} "$@" <&9 2>>{stderr} 8>&- 9<&- &
echo "solver $$ $!" >&8
wait $!
code=$?
times >&8
echo "ended $$" >&8
[ $code = 0 ] && exit
trap '' PIPE
case $code in 129|130|137|143) sleep 0.2;; esac
if [ -p /dev/fd/9 ] || [ -S /dev/fd/9 ]; then
    dd iflag=nonblock of=/dev/null <&9 && sleep 0.2
fi
echo "failed $$ $code" >&8
echo && echo "heard $$" >&8 && exit $code
echo "unheard $$" >&8
sleep 0.5
echo "awaited $$" >&8
exit $code
"""
# What `times` prints: the shell's own user and system time, and then its children's.
_TIMES = re.compile(rb"(?:\d+m[\d.,]+s\s+){2}(\d+)m([\d.,]+)s\s+(\d+)m([\d.,]+)s")
_LINE = re.compile(rb"(?m)^([a-z]+) (\d+)(?: (\d+))?\n")
# Both `times` and /proc count user and system time in hundredths of a second.
ROUNDING = 0.02
# A shell reports a signal as this status plus its number.
_SIGNALLED = 128
# The seconds that a launcher gets to log whether a failure was heard. Its judge may have killed it first.
_PATIENCE = 1.0


@dataclass
class Launch:
    """One start of the solver. A judge may start it several times."""

    pid: int | None = None
    ended: bool = False
    # Negative for a signal, and 0 unless it failed.
    code: int = 0
    # Whether the judge was still reading when it failed. If not, whether the judge waited for its end.
    heard: bool | None = None
    awaited: bool = False

    def has_failed(self, judge_has_failed: bool) -> bool:
        """Whether its failure is its own. A judge that stops reading and then fails has failed first."""
        if self.code in (0, -signal.SIGPIPE):
            return False
        return self.heard is not False or (self.awaited and not judge_has_failed)


class Launcher:
    """A script that stands for the solver on a judge's command line.

    It is one word, however the judge splits its arguments. It keeps the solver's stderr, where a debug line may
    look like a score, apart from the judge's. It logs the solver's own status and CPU time.
    """

    def __init__(self, solver: Program, scratch: Path) -> None:
        self._solver = solver
        self.path = scratch / "solver"
        self._log = scratch / "solver.log"
        # The CPU seconds of solvers that were still running when the judge was done with them.
        self._dismissed: dict[int, float] = {}

    def write(self, values: Mapping[str, Any]) -> None:
        solver = self._solver
        variables = [f"{name}={value}" for name, value in solver.variables.items() if not name.startswith("PAIRSWEEP_")]
        script = _SCRIPT.format(
            log=shlex.quote(str(self._log)),
            folder=shlex.quote(solver.workdir),
            line=shlex.join([*(["env", *variables] if variables else []), *solver.arguments(values)]),
            stderr=shlex.quote(solver.stderr.path),
        )
        self._dismissed.clear()
        self._log.unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)
        self.path.write_bytes(os.fsencode(script))
        self.path.chmod(0o755)

    def launches(self) -> dict[int, Launch]:
        """What the log says so far, by the launcher's pid."""
        launches: dict[int, Launch] = {}
        for event, pid, number in _LINE.findall(self._logged()):
            launch = launches.setdefault(int(pid), Launch())
            if event == b"solver":
                launch.pid = int(number)
            elif event == b"ended":
                launch.ended = True
            elif event == b"failed":
                is_signal = int(number) - _SIGNALLED in range(1, 32)
                launch.code = _SIGNALLED - int(number) if is_signal else int(number)
            elif event in (b"heard", b"unheard"):
                launch.heard = event == b"heard"
            elif event == b"awaited":
                launch.awaited = True
        return launches

    def running(self) -> list[int]:
        """The solvers that run now. One whose launcher the judge has killed is killed too, as the judge meant."""
        pids = []
        for launcher, launch in self.launches().items():
            if launch.pid and not launch.ended and launch.pid not in self._dismissed:
                if _parent(launch.pid) in (launcher, None):
                    pids.append(launch.pid)
                else:
                    self._dismiss(launch.pid)
            elif not launch.pid:
                self._dismiss_orphans()
        return pids

    def _dismiss_orphans(self) -> None:
        """End a solver whose launcher was killed before it could log the pid. This process has adopted it."""
        for pid in children(os.getpid()):
            with suppress(OSError):
                if os.path.samefile(f"/proc/{pid}/fd/2", self._solver.stderr.path) and pid not in self._dismissed:
                    self._dismiss(pid)

    def has_ended(self) -> bool:
        launches = self.launches().values()
        return bool(launches) and all(launch.ended or launch.pid in self._dismissed for launch in launches)

    def close(self) -> list[Launch]:
        """Once the judge has ended, end the solver too. How it ends from now on is not its own doing."""
        launches = self.launches()
        give_up = monotonic() + _PATIENCE
        while any(launch.code and launch.heard is None for launch in launches.values()) and monotonic() < give_up:
            sleep(0.002)
            launches = self.launches()
        for launch in launches.values():
            if launch.pid and not launch.ended and launch.pid not in self._dismissed:
                self._dismiss(launch.pid)
        return list(launches.values())

    def cpu_seconds(self) -> float:
        """The solver's CPU time, rounded down by up to `ROUNDING` for each launch."""
        times = [[float(text.replace(b",", b".")) for text in found] for found in _TIMES.findall(self._logged())]
        logged = sum(60 * user_m + user_s + 60 * system_m + system_s for user_m, user_s, system_m, system_s in times)
        ended = {launch.pid for launch in self.launches().values() if launch.ended}
        return logged + sum(seconds for pid, seconds in self._dismissed.items() if pid not in ended)

    def _dismiss(self, pid: int) -> None:
        self._dismissed[pid] = 0.0
        with suppress(psutil.Error, ProcessLookupError):
            solver = psutil.Process(pid)
            for process in (solver, *solver.children(recursive=True)):
                with suppress(psutil.Error):
                    self._dismissed[pid] += sum(process.cpu_times()[:4])
            os.kill(pid, signal.SIGKILL)

    def _logged(self) -> bytes:
        with suppress(FileNotFoundError):
            return self._log.read_bytes()
        return b""


def _parent(pid: int) -> int | None:
    with suppress(psutil.Error):
        return int(psutil.Process(pid).ppid())
    return None
