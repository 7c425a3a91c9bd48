"""Finding the lanes that watch the clock although their rollouts are short, by playing a few seeds twice."""

from collections import Counter
from math import inf

from pairsweep.workers.rows.board import ELAPSED, REPEAT_ROW, SCORE, STATUS, Board
from pairsweep.workers.slot.crew import Crew
from pairsweep.workers.slot.turns import Turn
from pairsweep.workers.spec.layout import TOO_SHORT

# A lane is cleared once this many of its scores have repeated.
_REPEATS = 4


class ClockWatchers:
    def __init__(self, board: Board, crew: Crew, turn: Turn, suspects: set[int]) -> None:
        """`suspects` is kept as the runners that show a sign of a clock, and are not cleared."""
        self._board = board
        self._crew = crew
        self._turn = turn
        self._repeated: Counter[int] = Counter()
        self._suspects = suspects

    def turn(self, runner: int, start: int, stop: int, pause_at: float) -> int:
        """Play a turn, and then a suspect's last rollout again, off the record."""
        reached = self._turn(runner, start, stop, pause_at)
        if self._repeated[runner] >= _REPEATS or runner in self._crew.clock_watchers:
            return reached
        link = self._crew.living(runner)
        if link and not link.may_watch_clock:
            self._repeated[runner] = _REPEATS
        elif link and link.has_written:  # a repeat would show in the user's log, so the doubt stands
            self._suspects.add(runner)
            self._crew.clock_watchers.add(runner)
        elif link:
            self._suspects.add(runner)
            if played := self._board.rows_of(runner, start, reached):
                self._repeat(runner, played[-1])
        return reached

    def _repeat(self, runner: int, index: int) -> None:
        board = self._board
        row = board.row(index)
        if row[STATUS] != 0 or row[ELAPSED] >= TOO_SHORT:
            return
        board.post_warm_up(runner, int(board.tasks[1, index]), REPEAT_ROW)
        self._turn(runner, REPEAT_ROW, REPEAT_ROW + 1, inf)
        if board.row(REPEAT_ROW)[SCORE] != row[SCORE]:
            self._crew.clock_watchers.add(runner)
            return
        self._repeated[runner] += 1
        if self._repeated[runner] == _REPEATS:
            self._suspects.remove(runner)
