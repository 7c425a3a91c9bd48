"""A bot's runner: a fork of its policy's host, which plays one side of each game that the slot seats it at."""

import os
import random
from contextlib import closing
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

import numpy as np

from pairsweep.workers.host.clock_signs import mentions_clock
from pairsweep.workers.host.messages import (
    Fault,
    Played,
    Ready,
    Sit,
    receive_descriptors,
)
from pairsweep.workers.host.presence import Presence
from pairsweep.workers.host.redraws import Redraws
from pairsweep.workers.host.roster import Roster
from pairsweep.workers.players.matches.bot import Bot
from pairsweep.workers.players.matches.line import Line
from pairsweep.workers.players.matches.seeds import seeds_for
from pairsweep.workers.players.matches.table import STAYING
from pairsweep.workers.players.sb3.inputs import refuse_raw_inputs
from pairsweep.workers.rows.answer import record_failure
from pairsweep.workers.rows.board import (
    CURRENT,
    ELAPSED,
    PEAK_MEMORY,
    STATUS,
    Board,
    take_seat,
)
from pairsweep.workers.spec.faults import SetupFault, oversized
from pairsweep.workers.spec.layout import TOO_SHORT
from pairsweep.workers.spec.matches import stuck
from pairsweep.workers.system.processes import children_cpu_time, own_peak_memory

if TYPE_CHECKING:
    from pairsweep.workers.host.trace import Tracer


def seed_globals(roster: Roster, seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    roster.torch.begin_game(seed)


class BotRunner:
    def __init__(self, board: Board, roster: Roster, lane: int, tracer: "Tracer | None") -> None:
        self._board = board
        self._roster = roster
        self._tracer = tracer
        self._policy = roster.job.lanes[lane].policy
        roster.become_runner(lane)
        seed_globals(roster, 0)
        bot = roster.load(lane)
        assert isinstance(bot, Bot)
        self._bot = bot
        roster.leftovers.settle()
        self._presence = Presence()
        self._loaded_peak = own_peak_memory()
        self._reaped = children_cpu_time()
        sources = roster.sources.frozen.loaded.values()
        self._redraws = Redraws() if mentions_clock(roster.job.lanes[lane], sources) else None
        self._latest_seed: int | None = None

    def sit(self, request: Sit, descriptor: int) -> Played:
        board = self._board
        seats = [self._roster.job.lanes[lane].seat or 0 for lane in board.tasks[0, request.rows].tolist()]
        redraws = None
        with closing(Line(descriptor, request.referee, self._presence)) as line:
            for index, seat, seed in zip(request.rows, seats, seeds_for(board, request.rows, seats), strict=True):
                if not line.receive():
                    break
                may_stay = self._play(index, seat, seed, line)
                redraws = self._redraws_due(index)
                if not may_stay or redraws or self._left_behind()[1]:
                    break
                line.send(STAYING)
        refuse_raw_inputs(self._policy)
        busy, bloated = self._left_behind()
        if len(busy) > 1 or children_cpu_time() > self._reaped:
            self._roster.verify_sources()
        self._roster.catch_up()
        if redraws:
            redraws.redraw()
        self._reaped = children_cpu_time()
        return Played(0, bloated, own_peak_memory(), None, busy)

    def _play(self, index: int, seat: int, seed: int, line: Line) -> bool:
        """Returns whether the game came to its end with no forfeit."""
        take_seat(self._board.row(index))
        try:
            seed_globals(self._roster, seed)
            return self._bot.sit(index, seat, seed, line, self._running)
        except SetupFault:
            raise
        except BaseException as error:
            self._roster.watch.failed(error)
            self._board.row(index)[STATUS] = record_failure(self._board, index, self._explained(error, index))
            return False
        finally:
            if self._roster.leftovers.pending:
                self._roster.leftovers.clear()

    def _redraws_due(self, index: int) -> Redraws | None:
        """A bot that watches the clock moves after each pair of games, so that no luck in speed outlasts a seed."""
        if not self._redraws:
            return None
        seed = int(self._board.tasks[1, index])
        ends_pair = seed == self._latest_seed
        self._latest_seed = seed
        return self._redraws if ends_pair and self._board.row(index)[ELAPSED] >= TOO_SHORT / 2 else None

    def _left_behind(self) -> tuple[list[int], bool]:
        """What is still running, and whether so much has leaked that the next game must not be charged for it."""
        busy, piled_up = self._presence.left_running()
        limit = self._roster.job.memory_limit
        leaked = limit is not None and own_peak_memory() > min(self._loaded_peak + limit // 10, limit)
        return busy, piled_up or leaked

    def _explained(self, error: BaseException, index: int) -> BaseException:
        """In a replay, show where it failed. An interruption is named by the limit that was passed."""
        if not self._tracer:
            return error
        lane = self._roster.job.lanes[self._board.tasks[0, index]]
        explained = self._tracer.explain(error, self._bot)
        return stuck(lane) if explained is not error and self._board.row(index)[ELAPSED] < lane.deadline else explained

    def _running(self) -> list[int]:
        """Hold the bot to its memory limit, and return the processes to stop until its next move."""
        if (limit := self._roster.job.memory_limit) and own_peak_memory() > limit:
            self._board.row(int(self._board.header[CURRENT]))[PEAK_MEMORY] = own_peak_memory()
            raise oversized(limit)
        return self._presence.left_running()[0]


def serve_bot(slot: Connection, board: Board, roster: Roster, lane: int, tracer: "Tracer | None") -> None:
    """Answer the slot's requests, until it asks for a flush."""
    try:
        runner = BotRunner(board, roster, lane, tracer)
        slot.send(Ready(os.getpid()))
        while isinstance(request := slot.recv(), Sit):
            slot.send(runner.sit(request, *receive_descriptors(slot, 1)))
    except SetupFault as fault:
        slot.send(Fault(str(fault)))
        slot.recv()
