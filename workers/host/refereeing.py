"""The referee's runner: it runs all of a slot's games, and loads no bot."""

import os
from contextlib import ExitStack, closing
from dataclasses import replace
from math import isnan
from multiprocessing.connection import Connection
from pathlib import Path
from time import monotonic

from pairsweep.workers.code.hearing import Hearing
from pairsweep.workers.host.bots import seed_globals
from pairsweep.workers.host.messages import (
    Fault,
    Finding,
    Flush,
    Imported,
    Officiate,
    Probe,
    Probed,
    Ready,
    Refereed,
    Start,
    Survey,
    receive_descriptors,
    receive_hire,
)
from pairsweep.workers.host.presence import Follower
from pairsweep.workers.host.roster import Roster
from pairsweep.workers.players.agents.world import world_fault
from pairsweep.workers.players.matches.checks import check_game
from pairsweep.workers.players.matches.line import Line
from pairsweep.workers.players.matches.loading import load_game
from pairsweep.workers.players.matches.openings import Openings
from pairsweep.workers.players.matches.seeds import REFEREE_PARTY, seeds_for
from pairsweep.workers.players.matches.table import Table
from pairsweep.workers.rows.board import (
    CURRENT,
    GAME_ROW,
    KILL_AT,
    PAUSE_AT,
    REFEREEING,
    STATUS,
    Board,
)
from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.matches import DRAW, LOSS, WIN, Outcome, other_seat, patience
from pairsweep.workers.system.processes import adopt_orphans

_TRIED_OPENINGS = 5000


class RefereeRunner:
    def __init__(self, board: Board, start: Start, scratch: Path, hearing: Hearing) -> None:
        self._board = board
        adopt_orphans()
        self._roster = roster = Roster(_at_home(start.job), start.lanes, board, scratch, hearing)
        workplace = roster.workplace
        problems = {lane.problem.name: lane.problem for lane in start.job.lanes}
        self._tables: dict[str | None, Table] = {}
        if start.job.lanes[0].problem.traits.has_world:
            for name, problem in problems.items():
                self._tables[name] = Table(problem, workplace, show_moves=bool(start.trace))
        else:
            from pairsweep.workers.players.matches.programs import RefereeCommands

            self._commands = RefereeCommands(workplace, Path(start.trace.folder) if start.trace else None)

    def answer(self, request: Officiate | Probe, slot: Connection) -> Probed | Refereed:
        if isinstance(request, Probe):
            return Probed([_probe(self._roster, request)])
        board = self._board
        seeds = seeds_for(board, [rows[0] for rows in request.games], REFEREE_PARTY)
        outcomes = []
        with ExitStack() as held:
            lines = self._lines(request, slot, held)
            for rows, seed in zip(request.games, seeds, strict=True):
                outcome, may_go_on = self._play(rows, seed, lines)
                outcomes.append(outcome)
                if not may_go_on or monotonic() > board.header[PAUSE_AT]:
                    break
        self._roster.catch_up()
        return Refereed(outcomes)

    def _lines(self, request: Officiate, slot: Connection, held: ExitStack) -> dict[int, Line]:
        """The line to the bot of each lane. Bots that are commands have none."""
        lines: dict[int, Line] = {}
        if request.bots:
            lanes = self._board.tasks[0, request.games[0]].tolist()
            follower = held.enter_context(Follower())
            for lane, descriptor, bot in zip(lanes, receive_descriptors(slot, 2), request.bots, strict=True):
                lines[lane] = lines[other_seat(lane)] = held.enter_context(closing(Line(descriptor, bot, follower)))
        return lines

    def _play(self, rows: list[int], seed: int, lines: dict[int, Line]) -> tuple[Outcome, bool]:
        """Also returns whether the next game may follow without the slot."""
        board = self._board
        lanes = [int(board.tasks[0, index]) for index in rows]
        lane = self._roster.job.lanes[lanes[0]]
        board.header[KILL_AT] = monotonic() + patience(lane)
        board.header[CURRENT] = REFEREEING
        board.header[GAME_ROW] = rows[0]
        if not self._tables:
            outcome = self._commands.play(rows)
            return outcome, bool(outcome.points) and all(isnan(board.row(index)[STATUS]) for index in rows)
        seed_globals(self._roster, seed)
        return self._tables[lane.problem.name].play(rows, [lines[number] for number in lanes])


def serve_referee(slot: Connection, board: Board, start: Start, scratch: Path, hearing: Hearing) -> Connection:
    """Run games until the slot asks for a flush. Returns the line to the slot."""
    runner = RefereeRunner(board, start, scratch, hearing)
    slot.send(Imported(forks=False, heard=hearing.hears))
    _, slot = receive_hire(slot)
    slot.send(Ready(os.getpid()))
    while not isinstance(request := slot.recv(), Flush):
        try:
            slot.send(runner.answer(request, slot))
        except SetupFault as fault:
            slot.send(Fault(str(fault)))
    return slot


def _at_home(job: Job) -> Job:
    """A host works in the folder of its first lane's policy, and a game belongs to no revision."""
    first, *others = job.lanes
    if not first.problem.traits.has_world:
        return job
    return replace(job, lanes=(replace(first, policy=replace(first.policy, folder=".", commit=None)), *others))


def _probe(roster: Roster, request: Probe) -> Finding:

    problem = roster.job.lanes[request.lane].problem
    openings = Openings(problem, roster.job.home, roster.sources)
    results = check_game(load_game(problem, roster.sources).game, openings, request.seeds)
    counts = f"won {results.count(WIN)}, drew {results.count(DRAW)} and lost {results.count(LOSS)}"
    return Finding("ok", problem.place, f"keeps its contract. In random games, the first seat {counts}")


def survey_openings(roster: Roster, found: Survey) -> None:
    """Make each openings file its problem's, and play the first seeds' openings, to refuse a bad one before a run."""
    job = roster.job
    for problem in {lane.problem.name: lane.problem for lane in job.lanes}.values():
        if problem.openings:
            found.problems[problem.name].add(os.path.normpath(job.home / problem.openings))
        openings = Openings(problem, job.home, roster.sources)
        game = load_game(problem, roster.sources).game
        for seed in job.layout.seeds[: min(len(openings.lines), _TRIED_OPENINGS) or int(problem.opening_moves > 0)]:
            try:
                openings.begin(game, seed)
            except (Exception, SystemExit) as error:
                raise world_fault(problem, f"to start seed {seed}", error) from error
