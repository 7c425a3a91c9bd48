"""The referee's runner: it runs all of a slot's games, and loads no bot."""

import os
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from time import monotonic
from typing import Any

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
from pairsweep.workers.host.roster import Roster
from pairsweep.workers.players.agents.world import world_fault
from pairsweep.workers.players.base import Workplace
from pairsweep.workers.players.matches.checks import check_game
from pairsweep.workers.players.matches.line import Line
from pairsweep.workers.players.matches.loading import load_game
from pairsweep.workers.players.matches.openings import Openings
from pairsweep.workers.players.matches.seeds import seed_for
from pairsweep.workers.players.matches.table import Table
from pairsweep.workers.rows.board import (
    CURRENT,
    KILL_AT,
    REFEREEING,
    Board,
)
from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.matches import DRAW, LOSS, WIN, patience
from pairsweep.workers.system.processes import adopt_orphans

_TRIED_OPENINGS = 5000


def serve_referee(slot: Connection, board: Board, start: Start, scratch: Path) -> Connection:
    """Run games until the slot asks for a flush. Returns the line to the slot."""
    adopt_orphans()
    roster = Roster(_at_home(start.job), start.lanes, board, scratch)
    referees = _load_referees(Workplace(roster.job, board, roster.sources, scratch), start)
    slot.send(Imported(forks=False))
    _, slot = receive_hire(slot)
    slot.send(Ready(os.getpid()))
    while not isinstance(request := slot.recv(), Flush):
        try:
            slot.send(_officiate(slot, board, roster, referees, request))
        except SetupFault as fault:
            slot.send(Fault(str(fault)))
    return slot


def _at_home(job: Job) -> Job:
    """A host works in the folder of its first lane's policy, and a game belongs to no revision."""
    first, *others = job.lanes
    if not first.problem.traits.has_world:
        return job
    return replace(job, lanes=(replace(first, policy=replace(first.policy, folder=".", commit=None)), *others))


def _load_referees(workplace: Workplace, start: Start) -> dict[str | None, Any]:
    problems = {lane.problem.name: lane.problem for lane in start.job.lanes}
    if start.job.lanes[0].problem.traits.has_world:
        show = bool(start.trace and start.trace.show_steps)
        return {name: Table(problem, workplace, show_moves=show) for name, problem in problems.items()}
    from pairsweep.workers.players.matches.programs import RefereeCommands

    folder = Path(start.trace.folder) if start.trace else None
    return dict.fromkeys(problems, RefereeCommands(workplace, folder))


def _officiate(
    slot: Connection, board: Board, roster: Roster, referees: dict[str | None, Any], request: Officiate | Probe
) -> Probed | Refereed:
    if isinstance(request, Probe):
        return Probed([_probe(roster, request)])
    first = request.rows[0]
    lane = roster.job.lanes[board.tasks[0, first]]
    board.header[KILL_AT] = monotonic() + patience(lane)
    board.header[CURRENT] = REFEREEING
    if not lane.problem.traits.has_world:
        return Refereed(referees[lane.problem.name].play(request.rows))
    lines = [Line(descriptor) for descriptor in receive_descriptors(slot, 2)]
    seed_globals(roster, seed_for(board, first, 2))
    return Refereed(referees[lane.problem.name].play(request.rows, lines))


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
