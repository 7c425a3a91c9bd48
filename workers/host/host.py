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
from typing import Any, NoReturn

import psutil

from pairsweep.workers.host.leftovers import flush_files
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
    job, lanes, surveying = slot.recv()
    try:
        players = Roster(job, lanes, board, Path(scratch))
        if surveying:
            slot.send(("surveyed", survey(players)))
            slot.recv()
        players.preload()
    except SetupFault as fault:
        slot.send(("fault", str(fault)))
        return
    # Every fork would write what is buffered again.
    files = flush_files()
    # Collecting what was imported would be charged to whichever rollout triggered it.
    gc.freeze()
    if _can_fork():
        _fork_until_runner(slot, scratch)
    _run(slot, Runner(board, players), files)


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
        slot.send(("died", status, usage.ru_utime + usage.ru_stime + kill_descendants()))


def _run(slot: Connection, runner: Runner, files: list[Any]) -> None:
    slot.send(("ready", os.getpid()))
    while request := slot.recv():
        try:
            slot.send(("done", *runner.run(*request)))
        except SetupFault as fault:
            slot.send(("fault", str(fault)))
    flush_files(files)
    slot.send(("flushed",))
    slot.recv()
