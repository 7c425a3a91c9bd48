"""One bot's side of a game under a referee command: its process, its clock and its faults."""

import fcntl
import os
import signal
import termios
from collections.abc import Callable
from contextlib import suppress
from resource import struct_rusage
from time import monotonic

import psutil

from pairsweep.workers.players.commands.program import Program
from pairsweep.workers.players.commands.streams import SIZE_LIMIT
from pairsweep.workers.players.commands.tools import check_exit
from pairsweep.workers.players.matches.relay import Flow, StandIn
from pairsweep.workers.players.matches.transcript import Transcript
from pairsweep.workers.players.meter import Meter
from pairsweep.workers.rows.board import CPU, ELAPSED, PEAK_MEMORY, SLOWEST_DECISION, STARTED, STEPS, Row
from pairsweep.workers.spec.faults import Failure, Status, late, oversized
from pairsweep.workers.spec.job import Lane
from pairsweep.workers.system.machine import tree_memory
from pairsweep.workers.system.pauses import Withheld
from pairsweep.workers.system.processes import family

# A bot that has taken no CPU time for this long is only waiting.
_RESTING_SECONDS = 0.2


class Contestant:
    """Its clock runs from the last thing that the referee sent it to the end of its answer's line."""

    rival: "Contestant"

    def __init__(self, lane: Lane, program: Program, stand_in: StandIn, row: Row, seed: int) -> None:
        self.lane = lane
        self.program = program
        self.stand_in = stand_in
        self.row = row
        self._seed = seed
        row[ELAPSED] = row[CPU] = row[STEPS] = 0
        row[STARTED] = monotonic()
        self.transcript = Transcript()
        self.on_bytes: Callable[[str, bytes], None] | None = None
        self.flows: tuple[Flow, ...] = ()
        self.pid = 0
        # A referee may start it several times.
        self.pids: list[int] = []
        # Whether it has been spoken to since its last whole line.
        self.owes = False
        self.asked_at = self.answered_at = 0.0
        # What it forfeits the game for, whatever the referee would say.
        self.conviction: Failure | None = None
        # How its latest process ended, and whether the referee was still speaking with it.
        self._code: int | None = None
        self._was_spoken_with = False
        self._launched_at = 0.0
        # When it last wrote part of a line.
        self._wrote_at = 0.0
        self.ended_at = 0.0
        self._is_alone = False
        self._written = 0
        self._start_up_cpu = 0.0
        self._withheld = Withheld() if lane.timed else None
        self._seen_cpu = self._looked_at = 0.0
        # It was last seen to work some time after this.
        self._worked_at = 0.0
        self._ponders = self._is_stopped = False

    def launch(self) -> None:
        """Start the bot, if the referee has started its stand-in."""
        if not (call := self.stand_in.answer()):
            return
        self.dismiss()
        stdin, to_bot = os.pipe()
        from_bot, stdout = os.pipe()
        self.flows = (
            Flow(call.from_referee, to_bot, self._hear),
            Flow(from_bot, call.to_referee, self._say, call.tether),
        )
        try:
            self.program.start_piped({"seed": self._seed}, stdin, stdout, call.arguments)
        finally:
            os.close(stdin)
            os.close(stdout)
        self.pid = self.program.pid
        self.pids.append(self.pid)
        self.owes = True
        self._launched_at = self.asked_at = monotonic()
        rival = self.rival
        self._is_alone = not rival.flows or not (rival.flows[1].is_open or rival.early_code is not None or rival.owes)
        rival._is_alone = False
        self._code = None

    def _hear(self, chunk: bytes) -> None:
        self.transcript.heard.update(chunk)
        self.owes = True
        self.asked_at = monotonic()
        self._resume()
        if self.rival._ponders:
            self.rival._pause()
        if self.on_bytes:
            self.on_bytes("<", chunk)

    def _say(self, chunk: bytes) -> None:
        self.transcript.say(chunk)
        self._wrote_at = 0.0 if b"\n" in chunk else monotonic()
        self._written += len(chunk)
        if self._written > SIZE_LIMIT:
            self.conviction = Failure(Status.invalid, f"wrote over {SIZE_LIMIT >> 20} MiB in one game")
        if self.on_bytes:
            self.on_bytes(">", chunk)
        if b"\n" in chunk:
            self._answer()

    def _answer(self) -> None:
        now = monotonic()
        row = self.row
        # Further lines are of the same answer, until the referee turns to the other bot.
        if self.owes or self.rival.asked_at < self.answered_at:
            row[ELAPSED] += now - max(self.asked_at, self.answered_at)
            if not row[SLOWEST_DECISION] >= now - self.asked_at:
                row[SLOWEST_DECISION] = now - self.asked_at
        if self.lane.timed and not row[STEPS]:
            self._start_up_cpu = self._cpu()
        row[STEPS] += self.owes
        self.owes = False
        self.answered_at = now
        if row[ELAPSED] > self.lane.deadline:
            self.conviction = late(self.lane.deadline)

    def ended(self, status: int, usage: struct_rusage) -> None:
        code = os.waitstatus_to_exitcode(status)
        self.row[CPU] += usage.ru_utime + usage.ru_stime
        self._signal(signal.SIGKILL)
        self.pid = 0
        self.flows[1].pump()
        if code == 0 and self._wrote_at > self.asked_at:  # its last line needs no newline
            self._answer()
        self._code = code
        self._was_spoken_with = self.flows[0].is_open or self.hung_up
        self.ended_at = monotonic()

    @property
    def hung_up(self) -> bool:
        """Whether it closed its output before the referee closed its input."""
        return bool(self.flows) and self.flows[1].closed_at < self.flows[0].closed_at

    @property
    def early_code(self) -> int | None:
        """Its exit status, if it has crashed or has left a question unanswered. The referee may yet say otherwise."""
        if self._was_spoken_with:
            return self._code if self._code or self.owes else None
        # Many bots end with an error once their input is closed, which is after the game. But one that is started
        # for a single move, between two of its rival's, has its input closed with the question.
        is_asked = self.owes and self.asked_at > self._launched_at
        return self._code if self._code and self._is_alone and is_asked else None

    @property
    def crashed_when_asked(self) -> bool:
        return bool(self.early_code) and self.owes

    @property
    def crashed_in_dialogue(self) -> bool:
        return self._was_spoken_with and bool(self._code)

    def dismiss(self) -> None:
        """End the bot. How it ends from now on is not its own doing."""
        if self.pid:
            descendants = self._cpu(family(self.pid)[1:])
            self._signal(signal.SIGKILL)
            os.kill(self.pid, signal.SIGKILL)
            usage = os.wait4(self.pid, 0)[2]
            self.row[CPU] += usage.ru_utime + usage.ru_stime + descendants
            self.pid = 0
        for flow in self.flows:
            flow.close()

    def inspect(self, now: float, memory_limit: int) -> None:
        """Look at its memory, and at whether it has used the CPU since the last look."""
        self.program.stderr.bound()
        if not self.pid:
            return
        cpu = self._cpu()
        if cpu > self._seen_cpu:
            self._worked_at = self._looked_at
        self._seen_cpu = cpu
        self._looked_at = now
        memory = tree_memory(self.pid, itself=True, descendants=len(family(self.pid)) > 1, limit=memory_limit)
        if memory and not self.row[PEAK_MEMORY] >= memory:
            self.row[PEAK_MEMORY] = memory
        if memory > memory_limit:
            self.conviction = oversized(memory_limit)

    def yield_to_rival(self) -> None:
        """Stop a bot that thinks on its rival's time. It goes on once the rival rests, so nobody waits for ever."""
        rival = self.rival
        if not rival.owes or self._looked_at - max(rival._worked_at, rival.asked_at) > _RESTING_SECONDS:
            self._resume()
        elif min(self._worked_at, rival._worked_at) > rival.asked_at and self._pause():
            self._ponders = True

    def _pause(self) -> bool:
        if not self.owes and self.rival.asked_at > self.answered_at:
            self._signal(signal.SIGSTOP)
            self._is_stopped = True
        return self._is_stopped

    def _resume(self) -> None:
        if self._is_stopped:
            self._signal(signal.SIGCONT)
            self._is_stopped = False

    def _signal(self, number: int) -> None:
        if self.pid:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def _cpu(self, pids: list[int] | None = None) -> float:
        seconds = 0.0
        for pid in family(self.pid) if pids is None and self.pid else pids or ():
            with suppress(psutil.Error):
                seconds += sum(psutil.Process(pid).cpu_times()[:4])
        return seconds

    def nudge(self) -> None:
        """Once the game is lost to somebody, send an empty line, to see whether the bot still reads."""
        if self.flows[0].is_open:
            with suppress(OSError):
                os.write(self.flows[0].sink, b"\n")

    def is_deaf(self) -> bool:
        hears = self.flows[0]
        return not hears.is_open or any(fcntl.ioctl(hears.sink, termios.FIONREAD, bytes(4)))

    def early_failure(self) -> Failure | None:
        if self.early_code is None:
            return None
        try:
            check_exit(self.program, self.early_code, "bot")
        except Failure as failure:
            return failure
        return Failure(Status.error, "the bot ended while the referee was still talking to it")

    def overspending(self) -> Failure | None:
        """Its CPU time against its budget. Under one for each step, starting up and the first answer are free."""
        if not self._withheld:
            return None
        meter = Meter(self.lane, self.row)
        charge = self.row[CPU] - (self._start_up_cpu if meter.budget.per_step else 0)
        try:
            meter.judge(charge / meter.cpus - self._withheld.paused(), max(self.row[STEPS], 1))
        except Failure as failure:
            return failure
        return None
