"""A game under a referee that is a command, between bots that are commands."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import monotonic

from pairsweep.workers.players.base import Workplace
from pairsweep.workers.players.commands.disk import require_room, scratch_fault
from pairsweep.workers.players.commands.program import Program
from pairsweep.workers.players.commands.tools import broken
from pairsweep.workers.players.commands.uses import Uses
from pairsweep.workers.players.commands.view.view import View
from pairsweep.workers.players.matches.contestant import Contestant
from pairsweep.workers.players.matches.openings import Openings
from pairsweep.workers.players.matches.relay import StandIn
from pairsweep.workers.players.matches.results import Result, read_result
from pairsweep.workers.players.matches.seeds import seeds_for
from pairsweep.workers.players.matches.sitting import Sitting
from pairsweep.workers.players.matches.transcript import game_digest
from pairsweep.workers.rows.answer import record_failure
from pairsweep.workers.rows.board import KILL_AT, STATUS
from pairsweep.workers.spec.faults import LOAD_LIMIT, Failure, FalseStart, SetupFault, Status
from pairsweep.workers.spec.job import Lane
from pairsweep.workers.spec.matches import Outcome, rival
from pairsweep.workers.spec.text import one_line
from pairsweep.workers.system.machine import default_memory_limit
from pairsweep.workers.system.processes import ending, kill_descendants

_KEPT_BYTES = {"failures": 32 * 2**10, "all": 2**20}
_MEND = "It must print a number for each seat, where the higher wins, or JSON with ranks."


def _generosity(lane: Lane) -> tuple[float, int, float]:
    budget = lane.budget
    return (budget and budget.seconds) or 0, (budget and budget.simulations) or 0, lane.deadline


class RefereeCommands:
    """Plays every game of a slot. `replay` is a folder for one game's files, whose dialogue is then shown too."""

    def __init__(self, workplace: Workplace, replay: Path | None) -> None:
        self._workplace = workplace
        self._job = job = workplace.job
        self._board = workplace.board
        self._scratch = scratch = workplace.scratch
        self._replay = replay
        self._memory_limit = job.memory_limit or default_memory_limit()
        try:
            self._view = View(job, scratch)
            self._stand_ins = [StandIn(scratch / f"seat{seat}") for seat in (0, 1)]
        except OSError as error:
            raise scratch_fault(scratch, f"cannot hold a copy of the project ({error.strerror})") from None
        problems = {lane.problem.name: lane.problem for lane in job.lanes}
        self._openings = {name: Openings(problem, job.home, workplace.sources) for name, problem in problems.items()}
        # By the lane of a game's first seat: its referee and its two bots, and what records the files that they use.
        self._casts: dict[int, tuple[list[Program], Uses]] = {}

    def play(self, rows: Sequence[int]) -> Outcome:
        """Play the game whose seats have these rows."""
        while True:
            try:
                return self._play(rows)
            except FalseStart:
                for index in rows:
                    self._board.forget(index)

    def _cast(self, first: int) -> tuple[list[Program], Uses]:
        if first not in self._casts:
            lanes = self._job.lanes[first], self._job.lanes[rival(first)]
            generous = max(lanes, key=_generosity)
            programs = [Program("referee", lanes[0].problem.declaration[0], generous, self._view, self._scratch)]
            for lane, stand_in in zip(lanes, self._stand_ins, strict=True):
                programs.append(Program("command", lane.policy.target, lane, self._view, stand_in.folder))
            self._casts[first] = programs, Uses(self._workplace, lanes[0], self._view)
        return self._casts[first]

    def _play(self, rows: Sequence[int]) -> Outcome:
        first, seed = self._board.tasks[:2, rows[0]].tolist()
        (referee, *programs), uses = self._cast(first)
        opening = self._openings[self._job.lanes[first].problem.name].line(seed)
        uses.begin_rollout()
        try:
            self._view.put_back()
            referee.expect(seed)
            referee.clear()
            bots = self._seat(rows, programs)
        except OSError as error:
            raise scratch_fault(self._scratch, f"cannot be made ready for a game ({error})") from None
        sitting = Sitting(referee, bots, self._memory_limit)
        values = {"seed": seed, "opening": opening, "p1": str(bots[0].stand_in.path), "p2": str(bots[1].stand_in.path)}
        try:
            referee.start(values, os.devnull)
            sitting.wait(partial(self._on_tick, referee))
            result = self._hear(referee, sitting, bots)
        finally:
            for bot in bots:
                bot.dismiss()
            kill_descendants()
        self._on_tick(referee)
        lanes = self._board.tasks[0, list(rows)].tolist()
        uses.note_game({pid: lane for bot, lane in zip(bots, lanes, strict=True) for pid in bot.pids}, referee.pid)
        self._keep_files(referee, bots)
        failures = _forfeits(result, bots, referee, seed)
        for index, bot, failure in zip(rows, bots, failures, strict=True):
            self._record(index, bot, failure, referee)
        points = result.points if isinstance(result, Result) else None
        return Outcome(points, game_digest(opening, [bot.transcript for bot in bots], points))

    def _seat(self, rows: Sequence[int], programs: list[Program]) -> list[Contestant]:
        board = self._board
        seeds = seeds_for(board, rows, (0, 1))
        bots = []
        for seat, (index, program, stand_in) in enumerate(zip(rows, programs, self._stand_ins, strict=True)):
            program.stderr.clear()
            stand_in.forget_calls()
            lane = self._job.lanes[board.tasks[0, index]]
            bots.append(Contestant(lane, program, stand_in, board.row(index), seeds[seat] >> 1))
            if self._replay:
                bots[seat].on_bytes = partial(_show, lane.policy.name)
        bots[0].rival = bots[1]
        bots[1].rival = bots[0]
        return bots

    def _on_tick(self, referee: Program) -> None:
        self._board.header[KILL_AT] = monotonic() + LOAD_LIMIT
        referee.stdout.bound()
        referee.stderr.bound()
        require_room(self._scratch)
        if self._view.misses():
            raise FalseStart

    def _hear(self, referee: Program, sitting: Sitting, bots: list[Contestant]) -> Result | str:
        """The referee's result, or what it did instead."""
        if sitting.code is None:
            return "hung, while no bot kept it waiting,"
        sitting.see_off()
        instead = ending(sitting.code)
        if not sitting.code:
            try:
                return read_result(next(iter(referee.stdout.blocks()), ""), bots[0].lane.problem.invalid_scores)
            except ValueError as error:
                instead = str(error)
        sitting.let_bots_leave()
        return instead

    def _record(self, index: int, bot: Contestant, failure: Failure | None, referee: Program) -> None:
        keep = bot.lane.problem.keep_output
        if keep == "all" or (failure and keep == "failures"):
            limit = _KEPT_BYTES[keep]
            said = referee.stdout.excerpt(limit // 2) + referee.stderr.excerpt(limit // 2)
            self._board.note(index, output=said, stderr=bot.program.stderr.excerpt(limit))
        if failure:
            bot.row[STATUS] = record_failure(self._board, index, failure)

    def _keep_files(self, referee: Program, bots: list[Contestant]) -> None:
        if not self._replay:
            return
        streams = {"referee.txt": [referee.stdout, referee.stderr]}
        streams |= {f"seat{seat}.stderr.txt": [bot.program.stderr] for seat, bot in enumerate(bots)}
        try:
            self._replay.mkdir(parents=True, exist_ok=True)
            for name, parts in streams.items():
                (self._replay / name).write_bytes(b"".join(stream.excerpt(2**24) for stream in parts))
            for path in self._view.written(referee.folder):
                (self._replay / os.path.basename(path)).write_bytes(Path(path).read_bytes())
        except OSError as error:
            raise SetupFault(f"cannot keep the game's files in {self._replay}: {error}") from None


def _show(name: str, arrow: str, chunk: bytes) -> None:
    for line in chunk.decode(errors="replace").splitlines()[:100]:
        print(one_line(f"{name:>12} {arrow} {line[:200]}"))


def _forfeits(result: Result | str, bots: list[Contestant], referee: Program, seed: int) -> list[Failure | None]:
    """Why each bot forfeits, if it does. Raises the referee's fault."""
    if any(bot.conviction for bot in bots):
        return [bot.conviction for bot in bots]
    if not any(bot.flows for bot in bots):
        what = result if isinstance(result, str) else "gave a result"
        raise broken(referee, seed, f"{what} without starting a bot", "It must run {p1} and {p2}.")
    if isinstance(result, Result):
        failures = [_marked(result, seat, bot, referee) for seat, bot in enumerate(bots)]
        return failures if any(failures) else [bot.overspending() for bot in bots]
    if not (leaver := _first_to_leave(bots)):
        raise broken(referee, seed, result, _MEND)
    return [bot.early_failure() if bot is leaver else None for bot in bots]


def _first_to_leave(bots: list[Contestant]) -> Contestant | None:
    """The bot whose end explains the referee's. If both left in good order, the referee told them to."""
    if crashed := [bot for bot in bots if bot.early_code]:
        return min(crashed, key=lambda bot: bot.ended_at)
    left = [bot for bot in bots if bot.early_code == 0]
    return left[0] if len(left) == 1 else None


def _marked(result: Result, seat: int, bot: Contestant, referee: Program) -> Failure | None:
    """A bot has forfeited if the referee says so, or if it crashed in a game that it lost."""
    if not (result.marked[seat] or (bot.crashed_when_asked and result.points[seat] < result.points[1 - seat])):
        return None
    if failure := bot.early_failure():
        return failure
    reason = f"the referee marked it as failed{', while it owed an answer' if bot.owes else ''}"
    with suppress(IndexError):
        reason += f": {referee.stderr.last_lines(1)[0]}"
    return Failure(Status.timeout if bot.owes else Status.invalid, reason)
