"""The host: imports one policy file, then forks a runner for each lane, so that the import is paid once."""

import faulthandler
import gc
import os
import resource
from collections.abc import Iterable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from pairsweep.workers.code.hearing import Hearing
from pairsweep.workers.host.ear import be_heard
from pairsweep.workers.host.forks import Forks, can_fork
from pairsweep.workers.host.leftovers import flush_files
from pairsweep.workers.host.messages import (
    Fault,
    Flush,
    Flushed,
    Imported,
    Play,
    Probe,
    Probed,
    Ready,
    Start,
    receive_hire,
)
from pairsweep.workers.host.roster import Roster
from pairsweep.workers.host.runner import Runner
from pairsweep.workers.host.survey import survey
from pairsweep.workers.players.sb3.inputs import note_loads
from pairsweep.workers.rows.board import Board
from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.system.stopwatch import excuse_waits_for


def serve(slot: Connection, keeper: Connection, descriptors: tuple[int, int, int], scratch: str) -> None:
    gc.freeze()
    gc.enable()
    board = Board(descriptors)
    faulthandler.enable(board.crash_log, all_threads=False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    start: Start = slot.recv()
    hearing = Hearing()
    if be_heard(keeper, start):
        hearing = Hearing(keeper)
        hearing.begin(f"{scratch}/heard")
        excuse_waits_for(os.getppid())
    try:
        if start.refereeing:
            from pairsweep.workers.host.refereeing import serve_referee

            _leave(serve_referee(slot, board, start, Path(scratch), hearing))
            return
        roster = Roster(start.job, start.lanes, board, Path(scratch), hearing)
        if start.surveying:
            found = survey(roster)
            if start.job.is_match and 0 in start.lanes and start.job.lanes[0].problem.traits.has_world:
                from pairsweep.workers.host.refereeing import survey_openings

                survey_openings(roster, found)
            slot.send(found)
            return
        note_loads()
        roster.load_shared()
    except SetupFault as fault:
        slot.send(Fault(str(fault)))
        return
    # Every fork would write what is buffered again.
    files = flush_files()
    # Collecting what was imported would be charged to whichever rollout triggered it.
    gc.freeze()
    forks = can_fork()
    slot.send(Imported(forks, heard=hearing.hears))
    hire, slot = Forks(slot, scratch).until_runner() if forks else receive_hire(slot)
    tracer = None
    if start.trace:
        from pairsweep.workers.host.trace import Tracer

        tracer = Tracer(start.trace, board)
    if start.job.is_match:
        from pairsweep.workers.host.bots import serve_bot

        serve_bot(slot, board, roster, hire.lanes[0], tracer)
    else:
        _answer(slot, Runner(board, roster, hire.lanes, tracer), roster)
    _leave(slot, files)


def _leave(slot: Connection, files: Iterable[Any] = ()) -> None:
    flush_files(files)
    slot.send(Flushed())
    slot.recv()


def _answer(slot: Connection, runner: Runner, roster: Roster) -> None:
    """Answer the slot's requests, until it asks for a flush."""
    slot.send(Ready(os.getpid(), runner.may_watch_clock))
    while True:
        request: Play | Probe | Flush = slot.recv()
        if isinstance(request, Flush):
            return
        try:
            if isinstance(request, Play):
                played = runner.run(request)
                roster.catch_up()
                slot.send(played)
            else:
                from pairsweep.workers.host.probe import probe

                slot.send(Probed(probe(roster.job.lanes[request.lane], request.seeds, roster.sources)))
        except SetupFault as fault:
            slot.send(Fault(str(fault)))
