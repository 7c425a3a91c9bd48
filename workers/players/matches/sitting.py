"""Passing one game's bytes on until its referee ends, and finding who holds it up if it does not."""

import os
import select
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from time import monotonic, sleep

from pairsweep.workers.players.commands.program import Program
from pairsweep.workers.players.matches.contestant import Contestant
from pairsweep.workers.players.matches.relay import Flow
from pairsweep.workers.rows.board import ELAPSED
from pairsweep.workers.spec.faults import late
from pairsweep.workers.spec.matches import patience

_TICK = 0.02
# What a referee has to give its result after a bot has crashed.
_AFTER_CRASH_SECONDS = 10.0
# What a process that is only waiting has to show that it is.
_WAKING_SECONDS = 2.0
_LEAVING_SECONDS = 0.5


@cache
def _children_ended() -> int:
    """A pipe that can be read whenever a child has ended."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    return woken


class Sitting:
    def __init__(self, referee: Program, bots: list[Contestant], memory_limit: int) -> None:
        self._referee = referee
        self._bots = bots
        self._memory_limit = memory_limit
        self._woken = _children_ended()
        self._began = self._looked_at = monotonic()
        # The referee's exit status, once it has ended.
        self.code: int | None = None

    def wait(self, on_tick: Callable[[], None]) -> None:
        """Until the referee ends or is stuck, or a bot is convicted."""
        while self.code is None and not any(bot.conviction for bot in self._bots):
            self._relay()
            if (now := monotonic()) > self._looked_at + _TICK:
                on_tick()
                self._look(now)
                if self.code is None and self._is_stuck(now):
                    self._find_culprit(now)
                    return

    def see_off(self) -> None:
        """Learn how the bots ended that have hung up."""
        self._reap_while(lambda: any(bot.pid and bot.hung_up for bot in self._bots))

    def let_bots_leave(self) -> None:
        """After a referee's failure, give the bots a moment to start or end, as both do if it told them to."""
        self._reap_while(lambda: not any(bot.crashed_in_dialogue for bot in self._bots))
        for bot in self._bots:
            bot.launch()

    def _reap_while(self, condition: Callable[[], bool]) -> None:
        give_up = monotonic() + _LEAVING_SECONDS
        while condition() and monotonic() < give_up:
            sleep(_TICK / 10)
            self._reap()

    def _relay(self) -> None:
        flows = [flow for bot in self._bots for flow in bot.flows if flow.is_open]
        knocks = [bot.stand_in.from_referee for bot in self._bots]
        pulses = [flow.tether.pulse for flow in flows if flow.tether]
        readable, writable = self._pass_moves_on(flows, [self._woken, *knocks, *pulses])
        for flow in flows:
            if flow.tether and flow.tether.pulse in readable:
                flow.untether()
            if flow.source in readable or flow.sink in writable:
                flow.pump()
        for bot, knock in zip(self._bots, knocks, strict=True):
            if knock in readable:
                bot.launch()
        if self._woken in readable:
            os.read(self._woken, 4096)
            self._reap()

    def _pass_moves_on(self, flows: list[Flow], others: list[int]) -> tuple[list[int], list[int]]:
        """Pump one flow at a time while nothing else happens. Returns what is then ready to be read and written."""
        sources = {flow.source: flow for flow in flows if not flow.pending}
        sinks = [flow.sink for flow in flows if flow.pending]
        watched = [*others, *sources]
        first, second = self._bots
        while True:
            readable, writable, _ = select.select(watched, sinks, (), _TICK)
            if sinks or len(readable) != 1 or not (flow := sources.get(readable[0])):
                return readable, writable
            if not flow.pump() or first.conviction or second.conviction or monotonic() > self._looked_at + _TICK:
                return [], []

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = ended
                if pid == self._referee.pid:
                    self.code = os.waitstatus_to_exitcode(status)
                for bot in self._bots:
                    if pid == bot.pid:
                        bot.ended(status, usage)

    def _look(self, now: float) -> None:
        for bot in self._bots:
            bot.inspect(now, self._memory_limit)
        for bot in self._bots:
            bot.yield_to_rival()
        self._looked_at = now

    def _last_word(self) -> float:
        return max(self._began, *(max(bot.asked_at, bot.answered_at) for bot in self._bots))

    def _owing(self) -> list[Contestant]:
        """The bots that the referee may be waiting for, the last that it spoke to first."""
        return sorted((bot for bot in self._bots if bot.owes and bot.pid), key=lambda bot: -bot.asked_at)

    def _is_stuck(self, now: float) -> bool:
        silence = now - self._last_word()
        if any(bot.crashed_when_asked and now - bot.ended_at > _AFTER_CRASH_SECONDS for bot in self._bots):
            return silence > _AFTER_CRASH_SECONDS
        if owing := self._owing():
            return all(bot.row[ELAPSED] + silence > bot.lane.deadline for bot in owing)
        return silence > max(patience(bot.lane) for bot in self._bots)

    def _find_culprit(self, now: float) -> None:
        """A bot that was only told something owes no answer. So one is late if it is deaf, or else if it is awaited."""
        if any(bot.crashed_when_asked for bot in self._bots):
            return
        silence = now - self._last_word()
        suspects = self._owing()
        for bot in suspects:
            bot.nudge()
        give_up = monotonic() + _WAKING_SECONDS
        while any(bot.is_deaf() for bot in suspects) and monotonic() < give_up:
            sleep(_TICK)
        culprits = [bot for bot in suspects if bot.is_deaf()]
        for bot in suspects:
            if not culprits and self._is_awaited(bot):
                culprits = [bot]
        for bot in culprits:
            bot.conviction = late(bot.lane.deadline)
            bot.row[ELAPSED] += silence

    def _is_awaited(self, bot: Contestant) -> bool:
        """Hang up on the referee in this bot's name, and see whether that wakes it."""
        bot.flows[1].close()
        sources = [flow.source for other in self._bots if (flow := next(iter(other.flows), None)) and flow.is_open]
        give_up = monotonic() + _WAKING_SECONDS
        while monotonic() < give_up:
            if select.select(sources, [], [], _TICK)[0]:
                return True
            if os.waitpid(self._referee.pid, os.WNOHANG)[0]:
                return True
        return False
