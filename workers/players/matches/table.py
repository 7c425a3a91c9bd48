"""Running a game between two bots, each at the other end of a line. This is the referee's side."""

import os
import pickle
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import blake2b
from math import inf
from time import monotonic
from typing import Any

from pairsweep.workers.players.agents.referee import STEP_GUARD
from pairsweep.workers.players.agents.values import shown
from pairsweep.workers.players.agents.world import Broken, world_fault
from pairsweep.workers.players.base import Workplace
from pairsweep.workers.players.matches.game import Legal
from pairsweep.workers.players.matches.line import Line
from pairsweep.workers.players.matches.loading import load_game
from pairsweep.workers.players.matches.openings import Openings
from pairsweep.workers.rows.board import CURRENT, ELAPSED, KILL_AT, REFEREEING, Board, is_warm_up
from pairsweep.workers.spec.job import Lane, Problem
from pairsweep.workers.spec.matches import DIGEST_BYTES, Outcome, move_limit, patience, sealed
from pairsweep.workers.spec.targets import target_file
from pairsweep.workers.spec.text import one_line

# What a bot is sent before the first move, and after the last of a game that was played to its end. It answers both.
BEGIN = b"begin"
OVER = b"over"
STAYING = pickle.dumps((None, []))
# The seconds that a warm-up may take beyond the deadline.
_WARM_UP_LEEWAY = 10.0


def reply_with(answer: Any, running: list[int]) -> bytes:
    """What a bot sends. Most often that is only a move's place among the legal ones, which needs no pickler."""
    if type(answer) is int and answer >= 0 and not running:
        return b"%d" % answer
    return pickle.dumps((answer, running))


class _Left(Exception):
    """A bot has forfeited."""


class _Chair:
    """One seat of one game."""

    def __init__(self, board: Board, index: int, lane: Lane, line: Line) -> None:
        self._header = board.header
        self._index = index
        self._row = board.row(index)
        leeway = _WARM_UP_LEEWAY if is_warm_up(index) else 0.0
        self._deadline = lane.deadline + leeway
        self._move_limit = move_limit(lane) + leeway
        self._patience = patience(lane)
        self._line = line
        self._stopped: list[int] = []
        self.name = lane.policy.name

    def begin(self) -> None:
        self._ask(BEGIN, self._patience)

    def move(self, situation: bytes) -> Any:
        return self._ask(situation, min(self._deadline - self._row[ELAPSED], self._move_limit))

    def _ask(self, message: bytes, seconds: float) -> Any:
        header = self._header
        if header[KILL_AT] != inf:  # a debugger lifts the deadline
            header[KILL_AT] = monotonic() + seconds
        header[CURRENT] = self._index
        if self._stopped:
            self._signal(signal.SIGCONT)
        self._line.send(message)
        reply = self._line.receive()
        if header[KILL_AT] != inf:
            header[KILL_AT] = monotonic() + self._patience
        header[CURRENT] = REFEREEING
        if reply is None:
            raise _Left
        if reply.isdigit():
            self._stopped = []
            return int(reply)
        # Whatever it has left running must not think on its opponent's time.
        answer, self._stopped = pickle.loads(reply)
        if self._stopped:
            self._signal(signal.SIGSTOP)
        return answer

    def finish(self) -> bool:
        """Tell the bot that the game is over. Returns whether it stays for another."""
        try:
            self._ask(OVER, self._patience)
        except _Left:
            return False
        return True

    def release(self) -> None:
        self._signal(signal.SIGCONT)
        self._stopped = []

    def _signal(self, number: int) -> None:
        for pid in self._stopped:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)


class Table:
    def __init__(self, problem: Problem, workplace: Workplace, *, show_moves: bool) -> None:
        self._problem = problem
        self._workplace = workplace
        self._game = load_game(problem, workplace.sources).game
        self._openings = Openings(problem, workplace.job.home, workplace.sources)
        self._show_moves = show_moves
        self._dumps: Callable[[Any, int], bytes] = pickle.dumps
        if (target_file(problem.declaration[0]) or "").endswith(".pickle"):
            import cloudpickle

            self._dumps = cloudpickle.dumps  # the classes of a script or a notebook cannot be found by name

    def play(self, rows: Sequence[int], lines: Sequence[Line]) -> tuple[Outcome, bool]:
        """Play the game whose seats have these rows. Also returns whether both bots stay for another."""
        board = self._workplace.board
        lanes = [self._workplace.job.lanes[board.tasks[0, index]] for index in rows]
        chairs = [_Chair(board, *seat) for seat in zip(rows, lanes, lines, strict=True)]
        seed = int(board.tasks[1, rows[0]])
        self._digest = blake2b(digest_size=DIGEST_BYTES)
        self._moves = 0
        points = None
        staying = [False]
        try:
            self._play(chairs, seed)
            points = self._game.points[0], self._game.points[1]
            staying = [chair.finish() for chair in chairs]
        except _Left:
            pass
        except (Exception, SystemExit) as error:
            if not is_warm_up(rows[0]):  # a game need not know that seed
                raise world_fault(self._problem, f"on seed {seed} at move {self._moves}", error) from error
        finally:
            for chair in chairs:
                chair.release()
        # Each seed's luck is a new draw, even where a small game's dice or cards fall as they did before.
        self._digest.update(repr(seed if self._game.lucky else None).encode())
        return Outcome(points, sealed(self._digest.digest(), points)), all(staying)

    def _play(self, chairs: list[_Chair], seed: int) -> None:
        game = self._game
        opening = self._openings.begin(game, seed)
        if self._show_moves and (shown_opening := " ".join(opening) or self._openings.line(seed)):
            print(one_line(f"opening: {shown_opening}"))
        for chair in chairs:
            chair.begin()
        while self._moves != self._problem.max_steps and (seats := game.seats()):
            if self._moves == STEP_GUARD and not self._problem.max_steps:
                raise Broken(f"it has not ended. Set max_steps in [{self._problem.place}].")
            game.play([self._decide(chairs[seat], seat, game.legal(seat)) for seat in seats])
            self._moves += 1

    def _decide(self, chair: _Chair, seat: int, legal: Legal) -> Any:
        observation, info = self._game.view(seat)
        try:
            situation = self._dumps((observation, info, legal, self._moves), pickle.HIGHEST_PROTOCOL)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise Broken(f"what a bot sees must be picklable, since it has its own process: {error}.") from None
        self._digest.update(situation)
        answer = chair.move(situation)
        self._digest.update(b"%d" % answer if legal is not None else pickle.dumps(answer))
        action = answer if legal is None else legal[answer]
        if self._show_moves:
            if not self._moves and seat == self._game.seats()[0]:
                print(f"{'move':>5}  {'bot':<12} {'played':<12} after seeing")
            name = self._game.names(seat, action)[0]
            print(one_line(f"{self._moves:>5}  {chair.name:<12} {name:<12} {shown(observation)}"))
        return action
