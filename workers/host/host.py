"""The host: imports one code source, then forks runners, so that a kill does not cost the import again."""

import faulthandler
import gc
import os
import resource
import shutil
import signal
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

import psutil

from pairsweep.workers.host.leftovers import flush_files
from pairsweep.workers.host.messages import Died, Fault, Flush, Flushed, Play, Probe, Probed, Ready, Start
from pairsweep.workers.host.roster import Roster
from pairsweep.workers.host.runner import Runner
from pairsweep.workers.host.survey import survey
from pairsweep.workers.rows.board import Board
from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.system.processes import (
    adopt_orphans,
    die_with_parent,
    has_children,
    kill_descendants,
    kill_group,
)


def serve(slot: Connection, descriptors: tuple[int, int, int], scratch: str) -> None:
    gc.freeze()
    gc.enable()
    board = Board(descriptors)
    faulthandler.enable(board.crash_log, all_threads=False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    start: Start = slot.recv()
    try:
        roster = Roster(start.job, start.lanes, board, Path(scratch))
        if start.surveying:
            slot.send(survey(roster))
            slot.recv()
        roster.preload()
    except SetupFault as fault:
        slot.send(Fault(str(fault)))
        return
    # Every fork would write what is buffered again.
    files = flush_files()
    # Collecting what was imported would be charged to whichever rollout triggered it.
    gc.freeze()
    if _can_fork():
        _fork_until_runner(slot, scratch)
    tracer = None
    if start.trace:
        from pairsweep.workers.host.trace import Tracer

        tracer = Tracer(start.trace, board)
    _answer(slot, Runner(board, roster, tracer), roster)
    flush_files(files)
    slot.send(Flushed())
    slot.recv()


def _can_fork() -> bool:
    """A fork has none of its parent's threads, and would share its conversations with children."""
    return sys.platform == "linux" and psutil.Process().num_threads() == 1 and not has_children()


def _fork_until_runner(slot: Connection, scratch: str) -> None:
    """Returns in each new runner, and never in the host."""

    def clean_up(*_: object) -> NoReturn:
        kill_descendants()
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    adopt_orphans()
    users_handler = signal.signal(signal.SIGTERM, clean_up)
    die_with_parent(signal.SIGTERM)
    while True:
        runner = os.fork()
        if runner == 0:
            signal.signal(signal.SIGTERM, users_handler)
            os.setpgid(0, 0)
            die_with_parent()
            return
        pid = 0
        while pid != runner:
            pid, status, usage = os.wait4(-1, 0)
        kill_group(runner)
        slot.send(Died(status, usage.ru_utime + usage.ru_stime + kill_descendants(), with_host=False))


def _answer(slot: Connection, runner: Runner, roster: Roster) -> None:
    """Answer the slot's requests, until it asks for a flush."""
    slot.send(Ready(os.getpid()))
    while True:
        request: Play | Probe | Flush = slot.recv()
        if isinstance(request, Flush):
            return
        try:
            if isinstance(request, Play):
                slot.send(runner.run(request))
            else:
                from pairsweep.workers.host.probe import probe

                slot.send(Probed(probe(roster.job.lanes[request.lane], request.seeds, roster.sources)))
        except SetupFault as fault:
            slot.send(Fault(str(fault)))
