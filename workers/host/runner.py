"""The loop that seeds, times and records rollouts. It runs inside a host, beside the user's code."""

import _random
import random
import resource
import sys
from collections.abc import Callable
from hashlib import sha256
from math import inf
from time import monotonic, process_time
from typing import Any

import numpy as np

from pairsweep.workers.code.unchanged import Unchanged
from pairsweep.workers.host.roster import Roster
from pairsweep.workers.players.base import Player
from pairsweep.workers.rows.answer import record_answer
from pairsweep.workers.rows.board import (
    CPU,
    CURRENT,
    ELAPSED,
    KILL_AT,
    LOADING,
    PAUSE_AT,
    PEAK_MEMORY,
    SCORE,
    STARTED,
    STATUS,
    WIDTH,
    Board,
)
from pairsweep.workers.spec.faults import (
    LOAD_LIMIT,
    Failure,
    SetupFault,
    Status,
    headline,
    late,
    oversized,
    user_traceback,
)
from pairsweep.workers.system.processes import children_cpu_time, cpu_time, has_children, peak_memory


def _peak() -> int:
    return peak_memory(resource.getrusage(resource.RUSAGE_SELF))


class Runner:
    def __init__(self, board: Board, players: Roster) -> None:
        self._board = board
        self._players = players
        # A command's memory is not this process's.
        commands = players.job.lanes[players.lanes[0]].policy.kind == "command"
        self._memory_limit = None if commands else players.job.memory_limit
        self._loaded_peak = _peak()
        players.leftovers.settle()
        self._sources: Unchanged | None = None
        self._reaped = children_cpu_time()
        self._commands = commands
        self._mine = np.zeros(len(players.job.lanes), dtype=bool)
        self._mine[players.lanes] = True

    def run(self, start: int, stop: int, pause_at: float = inf, killed: int | None = None) -> tuple[int, bool]:
        """Run this host's rows from `start` to `stop`, or until the clock passes `pause_at`.

        `killed` is a row whose runner was killed. Returns the row to go on from, and whether this
        runner holds so much memory that it should be replaced first.
        """
        self._board.header[PAUSE_AT] = pause_at
        outcome = self._play(start, stop, killed)
        # Another interpreter imports from the disk, so for it the sources must still be as they were frozen.
        if not self._commands and (has_children() or children_cpu_time() > self._reaped):
            job = self._players.job
            self._sources = self._sources or Unchanged(
                job, {n: sha256(text).hexdigest() for n, text in job.frozen.items()}
            )
            for path in list(self._players.sources.frozen.loaded):
                self._sources.verify(path)
        return outcome

    def _play(self, start: int, stop: int, killed: int | None) -> tuple[int, bool]:
        board, ready, leftovers = self._board, self._players.ready, self._players.leftovers
        header, cells = board.header, board.cells
        if killed is not None:
            self._load(int(board.tasks[0, killed])).salvage(killed)
        rows = start + np.flatnonzero(self._mine[board.tasks[0, start:stop]])
        python_generator: Any = random._inst
        seed_python = _random.Random.seed  # the C part of random.seed
        seed_numpy, seed_torch = np.random.seed, _torch_seeder()
        memory_limit = self._memory_limit

        for index, lane, seed, policy_seed in zip(rows.tolist(), *board.tasks[:, rows].tolist(), strict=True):
            player = ready.get(lane)
            if player is None:
                player = self._load(lane)
                seed_torch = _torch_seeder()
            at = index * WIDTH
            seed_python(python_generator, policy_seed)
            python_generator.gauss_next = None
            # The two are the same algorithm, but expand a seed differently, so their streams differ.
            seed_numpy(policy_seed)
            if seed_torch:
                seed_torch(policy_seed ^ 0x5BD1E995)
            bare, deadline = player.bare, player.deadline
            cpu_clock = process_time if bare else cpu_time
            try:
                if not bare:
                    header[KILL_AT] = monotonic() + player.patience
                    header[CURRENT] = index
                    player.prepare(index, seed, policy_seed)
                cells[at + CPU] = cpu = cpu_clock()
                cells[at + STARTED] = started = monotonic()
                header[KILL_AT] = started + deadline
                header[CURRENT] = index
                try:
                    answer = player.play(seed)
                finally:
                    now = monotonic()
                    cells[at + CPU] = cpu_clock() - cpu
                    cells[at + ELAPSED] = elapsed = now - started
                    if leftovers.pending and not self._commands:
                        leftovers.clear()
                if elapsed > deadline:
                    raise late(deadline)
                if not bare:
                    header[KILL_AT] = now + player.patience
                    answer = player.finish(answer)
                if memory_limit and _peak() > memory_limit:
                    cells[at + PEAK_MEMORY] = _peak()
                    raise oversized(memory_limit)
                if type(answer) is float and answer - answer == 0:
                    cells[at + SCORE] = answer
                else:
                    record_answer(board, index, answer)
                cells[at + STATUS] = 0.0
            except SetupFault:
                raise
            except BaseException as error:
                now = monotonic()
                header[KILL_AT] = now + player.patience
                self._fail(player, index, error)
            # What one rollout leaks must not be charged to the next, which may be the other policy's.
            if memory_limit and _peak() > min(self._loaded_peak + memory_limit // 10, memory_limit):
                return index + 1, True
            if now > header[PAUSE_AT]:
                return index + 1, False
        return stop, False

    def _load(self, lane: int) -> Player:
        self._board.header[KILL_AT] = monotonic() + LOAD_LIMIT
        self._board.header[CURRENT] = LOADING
        if lane in self._players.ready:
            return self._players.ready[lane]
        player = self._players.load(lane)
        self._loaded_peak = _peak()
        return player

    def _fail(self, player: Player, index: int, error: BaseException) -> None:
        if isinstance(error, Failure):
            status = error.status
            self._board.note(index, fail_reason=str(error))
        else:
            status = Status.memory if isinstance(error, MemoryError) else Status.error
            self._board.note(index, fail_reason=headline(error), traceback=user_traceback(error))
        player.salvage(index)
        self._board.row(index)[STATUS] = status


def _torch_seeder() -> Callable[[int], Any] | None:
    generator = getattr(sys.modules.get("torch"), "default_generator", None)
    return generator.manual_seed if generator else None
