"""The loop that seeds, times and records rollouts. It runs in a fork of the host, beside the user's code."""

import _random
import random
from functools import cached_property
from math import inf
from time import monotonic, process_time
from typing import TYPE_CHECKING, Any

import numpy as np

from pairsweep.workers.host.clock_signs import may_watch_briefly, mentions_clock
from pairsweep.workers.host.hurry import hurried
from pairsweep.workers.host.messages import Play, Played
from pairsweep.workers.host.presence import Presence
from pairsweep.workers.host.redraws import Redraws
from pairsweep.workers.host.roster import Roster
from pairsweep.workers.host.torch_seeds import SALT
from pairsweep.workers.players.base import Player
from pairsweep.workers.players.sb3.inputs import refuse_raw_inputs
from pairsweep.workers.rows.answer import record_answer, record_failure
from pairsweep.workers.rows.board import (
    CPU,
    CURRENT,
    ELAPSED,
    KILL_AT,
    LOADING,
    PAUSE_AT,
    PEAK_MEMORY,
    REPEAT_ROW,
    SCORE,
    STARTED,
    STATUS,
    WARM_UP_ROW,
    WIDTH,
    Board,
)
from pairsweep.workers.spec.faults import (
    LOAD_LIMIT,
    FalseStart,
    ProblemFault,
    SetupFault,
    late,
    oversized,
)
from pairsweep.workers.spec.layout import TOO_SHORT
from pairsweep.workers.system.processes import children_cpu_time, cpu_time, own_peak_memory

if TYPE_CHECKING:
    from pairsweep.workers.host.cohorts import Cohorts
    from pairsweep.workers.host.trace import Tracer

# The seconds that a warm-up or a repeat may take beyond the deadline.
_WARM_UP_LEEWAY = 10.0


class Runner:
    def __init__(self, board: Board, roster: Roster, lanes: list[int], tracer: "Tracer | None" = None) -> None:
        self._tracer = tracer
        self._board = board
        self._roster = roster
        roster.torch.playing = True
        # A command's memory is not this process's.
        commands = roster.job.lanes[lanes[0]].policy.traits.runs_in_child
        self._memory_limit = None if commands else roster.job.memory_limit
        self._loaded_peak = own_peak_memory()
        roster.leftovers.settle()
        self._reaped = children_cpu_time()
        self._commands = commands
        self._lane = lanes[0]
        self._mine = np.zeros(len(roster.job.lanes), dtype=bool)
        self._mine[lanes] = True
        roster.become_runner(lanes[0])
        self._presence = Presence()
        # Redrawing takes milliseconds, so it is kept for policies that show some sign of a clock.
        sources = roster.sources.frozen.loaded.values()
        lane = roster.job.lanes[lanes[0]]
        lasting = not (commands or lane.batch)
        self._redraws = Redraws() if lasting and mentions_clock(lane, sources) else None
        self.may_watch_clock = lasting and may_watch_briefly(lane, sources)
        if tracer:
            for player in roster.ready.values():
                tracer.follow(player)

    def run(self, request: Play) -> Played:
        self._board.header[PAUSE_AT] = request.pause_at
        self._presence.begin_turn()
        try:
            if self._roster.job.lanes[self._lane].batch:
                next_row, bloated = self._cohorts.play(request.start, request.stop)
            elif request.start == REPEAT_ROW:
                with hurried(self._board.row(REPEAT_ROW)):
                    next_row, bloated = self._play(request.start, request.stop, request.killed)
            else:
                next_row, bloated = self._play(request.start, request.stop, request.killed)
        except SetupFault as fault:
            if self._tracer:
                self._tracer.explain_fault(fault)
            raise
        core = self._presence.end_turn()
        refuse_raw_inputs(self._roster.job.lanes[self._lane].policy)
        if self._commands:
            return Played(next_row, bloated, own_peak_memory(), core, [])
        busy, piled_up = self._presence.left_running()
        if len(busy) > 1 or children_cpu_time() > self._reaped:
            self._roster.verify_sources()
        if self._redraws:
            self._redraw(self._redraws, request.watches_clock)
        return Played(next_row, bloated or piled_up, own_peak_memory(), core, busy, self._roster.watch.has_written)

    @cached_property
    def _cohorts(self) -> "Cohorts":
        from pairsweep.workers.host.cohorts import Cohorts

        self._load(self._lane)
        return Cohorts(self._board, self._roster, self._lane, self._tracer, own_peak_memory)

    def _redraw(self, redraws: Redraws, watches_clock: bool) -> None:
        """Move to fresh memory, if the last rollout may have watched the clock."""
        header = self._board.header
        index = int(header[CURRENT])
        if index >= 0 and (watches_clock or self._board.row(index)[ELAPSED] >= TOO_SHORT):
            header[KILL_AT] = monotonic() + LOAD_LIMIT
            before = children_cpu_time()
            redraws.redraw()
            self._reaped += children_cpu_time() - before + 1e-9

    def _play(self, start: int, stop: int, killed: int | None) -> tuple[int, bool]:  # noqa: C901 (the hot loop)
        """Returns the row to go on from, and whether this runner is bloated."""
        board = self._board
        ready = self._roster.ready
        leftovers = self._roster.leftovers
        header = board.header
        cells = board.cells
        if killed is not None:
            self._load(int(board.tasks[0, killed])).salvage(killed)
        rows = start + np.flatnonzero(self._mine[board.tasks[0, start:stop]])
        # A private name: if it goes, this raises. `random.seed` would add a Python call to every rollout.
        python_generator: Any = random._inst
        seed_python = _random.Random.seed  # the C part of random.seed
        seed_numpy = np.random.seed
        torch = self._roster.torch
        commands = self._commands
        memory_limit = self._memory_limit
        warming = start == WARM_UP_ROW
        leeway = _WARM_UP_LEEWAY if warming or start == REPEAT_ROW else 0.0

        for index, lane, seed, policy_seed in zip(rows.tolist(), *board.tasks[:, rows].tolist(), strict=True):
            player = ready.get(lane)
            if player is None:
                player = self._load(lane)
            at = index * WIDTH
            if not commands:
                seed_python(python_generator, policy_seed)
                python_generator.gauss_next = None
                # The two are the same algorithm, but expand a seed differently, so their streams differ.
                seed_numpy(policy_seed)
                if torch.seed:
                    torch.seed(policy_seed ^ SALT)
            bare = player.bare
            deadline = player.deadline + leeway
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
                    if leftovers.pending and not commands:
                        leftovers.clear()
                if elapsed > deadline and header[KILL_AT] != inf:  # a debugger lifts the deadline
                    raise late(deadline)
                if not bare:
                    header[KILL_AT] = now + player.patience
                    answer = player.finish(answer)
                if memory_limit and own_peak_memory() > memory_limit:
                    cells[at + PEAK_MEMORY] = own_peak_memory()
                    raise oversized(memory_limit)
                if type(answer) is float and answer - answer == 0:
                    cells[at + SCORE] = answer
                else:
                    record_answer(board, index, answer)
                cells[at + STATUS] = 0.0
            except SetupFault as fault:
                if not (warming and isinstance(fault, ProblemFault)):  # a world need not know that seed
                    raise
                now = monotonic()
                self._fail(player, index, fault)
            except FalseStart:
                board.forget(index)
                return index, False
            except BaseException as error:
                now = monotonic()
                header[KILL_AT] = now + player.patience
                self._fail(player, index, error)
            if warming:
                self._loaded_peak = own_peak_memory()
            # What one rollout leaks must not be charged to the next.
            if memory_limit and own_peak_memory() > min(self._loaded_peak + memory_limit // 10, memory_limit):
                return index + 1, True
            if now > header[PAUSE_AT]:
                return index + 1, False
        return stop, False

    def _load(self, lane: int) -> Player:
        self._board.header[KILL_AT] = monotonic() + LOAD_LIMIT
        self._board.header[CURRENT] = LOADING
        if lane in self._roster.ready:
            return self._roster.ready[lane]
        # Whatever loading draws is the same in every runner.
        random.seed(0)
        np.random.seed(0)
        if self._roster.torch.seed:
            self._roster.torch.seed(0)
        player = self._roster.load(lane)
        self._roster.leftovers.settle()
        self._loaded_peak = own_peak_memory()
        if self._tracer:
            self._tracer.follow(player)
        return player

    def _fail(self, player: Player, index: int, error: BaseException) -> None:
        self._roster.watch.failed(error)
        if self._tracer:
            error = self._tracer.explain(error, player)
        status = record_failure(self._board, index, error)
        player.salvage(index)
        self._board.row(index)[STATUS] = status
