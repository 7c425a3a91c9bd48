"""Watching games between two runners, killing the bot that must be, and writing each result into both rows."""

import os
import signal
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, takewhile
from math import inf, isnan
from time import monotonic
from weakref import WeakSet

import numpy as np

from pairsweep.workers.host.messages import Died, Officiate, Played, Refereed, Sit
from pairsweep.workers.rows.board import (
    CURRENT,
    DECIDING_SINCE,
    ELAPSED,
    GAME_ROW,
    IDLE,
    KILL_AT,
    PAUSE_AT,
    PEAK_MEMORY,
    SCORE,
    SLOWEST_DECISION,
    STARTED,
    STATUS,
    WARM_UP_ROW,
    Board,
    take_seat,
)
from pairsweep.workers.slot.crew import REFEREE, SHUTDOWN_SIGNALS, Crew
from pairsweep.workers.slot.link import RunnerLink
from pairsweep.workers.slot.memory import Memory
from pairsweep.workers.slot.supervisor import Culprit, Supervisor
from pairsweep.workers.slot.turns import Turns
from pairsweep.workers.slot.warm_ups import spare_seed
from pairsweep.workers.spec import matches
from pairsweep.workers.spec.faults import LOAD_LIMIT, Failure, Lost, SetupFault, Status, late, oversized
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.matches import Outcome, move_limit, other_seat, patience, rival
from pairsweep.workers.system.processes import ending, socket_pair

# The games of one round trip to the referee.
_MOST_GAMES = 64

# How a bot's runner was lost: its death, and why the slot killed it, if it did.
_Loss = tuple[Died, Culprit | None]


class GameSupervisor(Supervisor):
    """A block's four rows are two games. Bots that are commands have no runners: the referee's runner starts them."""

    def __init__(self, job: Job, board: Board, crew: Crew, memory: Memory, tracing: bool) -> None:
        super().__init__(job, board, crew, memory, tracing)
        self._has_runners = job.lanes[0].problem.traits.has_world
        self._spare_seed = spare_seed(job.layout.seeds)
        # The runners that died in a warm-up, and would do so again.
        self._unwarmable: set[int] = set()
        self._warm: WeakSet[RunnerLink] = WeakSet()

    def play(self, turns: Turns, pause_at: float) -> None:
        waiting = deque(self._games(turns.count))
        while waiting and turns.begin_block(waiting[0][0]) > waiting[0][0]:
            self._warm_up(waiting[0])
            games = self._next_games(waiting, turns.count)
            began = monotonic()
            outcomes = self._attempt(games, pause_at)
            for outcome in outcomes:
                self._settle(waiting.popleft(), outcome)
            if outcomes:
                rows = games[len(outcomes) - 1]
                turns.begin_block(rows[0])
                self._check_stalls(rows, began)
            if monotonic() > pause_at:
                turns.cut_short()

    def _games(self, count: int) -> Iterator[list[int]]:
        """The rows of each game of the batch, in the order of their seats."""
        tasks = [(lane, seed) for lane, seed in self._board.tasks[:2, :count].T.tolist()]
        row_of = {task: index for index, task in enumerate(tasks)}
        for index, (lane, seed) in enumerate(tasks):
            if not self._job.lanes[lane].seat:
                yield [index, row_of[rival(lane), seed]]

    def _next_games(self, waiting: deque[list[int]], count: int) -> list[list[int]]:
        """The games for one round trip: those up to a change of runners. A new runner first shows that it works."""
        runners = set(self._runners(waiting[0]))
        if not all((link := self._crew.living(runner)) and link.turns for runner in runners):
            return [waiting[0]]
        next_few = islice(waiting, _MOST_GAMES)
        return list(takewhile(lambda rows: rows[0] < count and set(self._runners(rows)) == runners, next_few))

    def _check_stalls(self, rows: list[int], began: float) -> None:
        if any(self._board.row(index)[STATUS] == Status.timeout for index in rows):
            # A row's own time is only its bot's, and a stall may have come at any moment of the game.
            spans = self._board.rows[rows]
            spans[:, STARTED] = began
            spans[:, ELAPSED] = monotonic() - began
            self._stalls.check_timeouts(spans)

    def _runners(self, rows: Sequence[int]) -> list[int]:
        return [int(self._crew.runner_of[self._board.tasks[0, index]]) for index in rows] if self._has_runners else []

    def _warm_up(self, rows: list[int]) -> None:
        """Have a new runner with a time budget first play a seed outside the run, as in warm_ups.py.

        If its opponent forfeits that game before it has moved, it gets another from the other seat.
        """
        runners = self._runners(rows)
        if self._tracing or not any(map(self._is_cold, runners)):
            return
        first, second = self._board.tasks[0, rows].tolist()
        spare = [WARM_UP_ROW - 1, WARM_UP_ROW]
        for lanes, is_last in (((first, second), False), ((other_seat(second), other_seat(first)), True)):
            for lane, index in zip(lanes, spare, strict=True):
                self._board.post_warm_up(lane, self._spare_seed, index)
            self._attempt([spare], inf)
            for runner, index in zip(self._runners(spare), spare, strict=True):
                if not (link := self._crew.living(runner)):
                    self._unwarmable.add(runner)
                elif is_last or not isnan(self._board.row(index)[SLOWEST_DECISION]):
                    self._warm.add(link)
            if not any(map(self._is_cold, runners)):
                return

    def _is_cold(self, runner: int) -> bool:
        is_wanted = self._job.lanes[runner].timed and runner not in self._unwarmable
        return is_wanted and self._crew.living(runner) not in self._warm

    def _attempt(self, games: list[list[int]], pause_at: float) -> list[Outcome]:
        """Have the first few games played. Only the last can have a forfeit, or be left out to be played again."""
        runners = self._runners(games[0])
        party = [REFEREE, *runners]
        referee, *links = [self._crew.living(runner) or self._crew.hire(runner, beside=party) for runner in party]
        self._stalls.look_away()
        link_of = dict(zip(runners, links, strict=True))
        bots = {index: link_of[runner] for rows in games for index, runner in self._seated(rows)}
        self._seat(referee, bots, games, pause_at)
        losses: dict[RunnerLink, _Loss] = {}
        outcomes = self._watch(referee, bots, games, losses)
        last = games[len(outcomes) - 1]
        stands = True
        for index, runner in self._seated(last):
            if loss := losses.get(bots[index]) or self._hear_out(bots[index], runner, index):
                stands &= self._bury(bots[index], runner, index, *loss)
        if stands:
            return outcomes
        for index in last:
            self._board.forget(index)
        return outcomes[:-1]

    def _seated(self, rows: list[int]) -> Iterator[tuple[int, int]]:
        """Each row of a game with its runner, if it has one."""
        return zip(rows, self._runners(rows), strict=False)

    def _seat(self, referee: RunnerLink, bots: dict[int, RunnerLink], games: list[list[int]], pause_at: float) -> None:
        header = self._board.header
        header[CURRENT] = IDLE
        header[GAME_ROW] = games[0][0]
        header[KILL_AT] = monotonic() + LOAD_LIMIT
        header[PAUSE_AT] = pause_at
        links = list(dict.fromkeys(bots.values()))
        lines = [socket_pair() for _ in links]
        for link, (theirs, _) in zip(links, lines, strict=True):
            link.send(Sit([index for index in bots if bots[index] is link], referee.pid), sockets=[theirs])
        referee.send(Officiate(games, [link.pid for link in links]), sockets=[referees for _, referees in lines])
        for ends in lines:
            for end in ends:
                end.close()

    def _watch(
        self, referee: RunnerLink, bots: dict[int, RunnerLink], games: list[list[int]], losses: dict[RunnerLink, _Loss]
    ) -> list[Outcome]:
        """Wait for the referee. A bot that is killed meanwhile goes into `losses`, and the referee finds it gone."""
        header = self._board.header
        while True:
            reply = self._listen(referee, min(header[KILL_AT] - monotonic(), self._tick, self._shortest))
            if isinstance(reply, Refereed):
                return reply.outcomes
            # In this order, since the referee writes the time before the row.
            index = int(header[CURRENT])
            is_late = monotonic() > header[KILL_AT]
            mover = bots.get(index) if bots.get(index) not in losses else None
            if isinstance(reply, Died) or (is_late and not mover):
                rows = next(rows for rows in games if rows[0] == header[GAME_ROW])
                raise self._referee_fault(referee, rows, reply if isinstance(reply, Died) else None)
            if mover and (loss := self._inspect(mover, index, is_late)):
                losses[mover] = loss
                header[KILL_AT] = monotonic() + LOAD_LIMIT

    def _inspect(self, link: RunnerLink, index: int, is_late: bool) -> _Loss | None:
        """Kill the bot whose move it is, if it is late or too large."""
        now = monotonic()
        if not is_late:
            memory = self._memory.of_bot(link.pid)
            return (link.kill(), Culprit(index, now, memory)) if memory > self._memory.limit else None
        reply = self._interrupt(link) if self._tracing else None
        return reply if isinstance(reply, Died) else link.kill(), Culprit(index, now)

    def _hear_out(self, link: RunnerLink, runner: int, index: int) -> _Loss | None:
        """Wait for a bot to leave the table."""
        give_up = monotonic() + patience(self._lane(index))
        while not (reply := self._listen(link, self._tick)):
            if monotonic() > give_up and self._board.header[KILL_AT] != inf:
                return link.kill(), Culprit(index, monotonic())
        if isinstance(reply, Died):
            self._excuse(link, reply)
            return reply, None
        assert isinstance(reply, Played)
        link.rest(reply)
        if reply.bloated:
            self.retire(runner)
        return None

    def _bury(self, link: RunnerLink, runner: int, index: int, death: Died, culprit: Culprit | None) -> bool:
        """Write a dead bot's forfeit. Returns False if it had not taken its seat, or was killed for an earlier game."""
        self._crew.bury(runner, death)
        self._stalls.look_away()
        row = self._board.row(index)
        if isnan(row[STARTED]):
            if not link.turns:
                raise Lost(f"an idle runner {ending(death.code)}")
            return False
        if culprit and culprit.index != index:
            return False
        crash_log = self._board.take_crash_log()
        if isnan(row[STATUS]):
            failure = self._failure(index, death, culprit)
            self._board.note(index, fail_reason=str(failure), traceback=crash_log or None)
            row[STATUS] = failure.status
        return True

    def _failure(self, index: int, death: Died, culprit: Culprit | None) -> Failure:
        row = self._board.row(index)
        lane = self._lane(index)
        thought = 0.0
        if not isnan(row[DECIDING_SINCE]):
            thought = (culprit.at if culprit else monotonic()) - row[DECIDING_SINCE]
            row[ELAPSED] += thought
            row[SLOWEST_DECISION] = np.fmax(row[SLOWEST_DECISION], thought)
        if culprit and not culprit.memory:
            return (
                matches.stuck(lane)
                if move_limit(lane) < lane.deadline - row[ELAPSED] + thought
                else late(lane.deadline)
            )
        if culprit or (death.code == -signal.SIGKILL and death.peak > self._memory.limit):
            row[PEAK_MEMORY] = culprit.memory if culprit else death.peak
            return oversized(self._memory.limit)
        return Failure(Status.crash, f"the process {ending(death.code)}")

    def _referee_fault(self, referee: RunnerLink, rows: list[int], death: Died | None) -> BaseException:
        if death and -death.code in SHUTDOWN_SIGNALS:
            return Lost(f"the process of its referee {ending(death.code)}")
        lane = self._lane(rows[0])
        what = f"crashed (the process {ending(death.code)})" if death else f"hung for {patience(lane):g} s"
        if not death:
            with suppress(ProcessLookupError):
                os.kill(referee.pid, signal.SIGABRT)  # so that its crash log shows the place
            referee.receive(1.0)
        text = (
            f"{lane.problem.place}: {lane.problem.declaration[0]} {what} on seed {self._board.tasks[1, rows[0]]}, "
            f"between {lane.policy.name} and {self._lane(rows[1]).policy.name}. This is not counted against a bot."
        )
        return SetupFault(f"{text}\n{self._board.take_crash_log()}".strip())

    def _settle(self, rows: list[int], outcome: Outcome) -> None:
        board = self._board
        forfeited = [not isnan(board.row(index)[STATUS]) for index in rows]
        if not (outcome.points or any(forfeited)):
            raise Lost("a game was broken off, and neither bot had failed")
        for seat, index in enumerate(rows):
            if isnan(board.row(index)[STARTED]):  # its opponent forfeited before it was called
                take_seat(board.row(index))
            metrics = {matches.SEAT: float(seat)}
            score = matches.WIN
            if outcome.points:
                metrics[matches.POINTS] = outcome.points[seat]
                if not forfeited[1 - seat]:
                    score = matches.result(outcome.points[seat], outcome.points[1 - seat])
            labels = {matches.OPPONENT: self._lane(rows[1 - seat]).policy.name, matches.GAME: outcome.digest}
            board.note(index, metrics=metrics, labels=labels)
            if not forfeited[seat]:
                board.row(index)[SCORE] = score
                board.row(index)[STATUS] = Status.ok
