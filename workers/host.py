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

from pairsweep.workers.board import Board
from pairsweep.workers.faults import SetupFault
from pairsweep.workers.players import Players
from pairsweep.workers.processes import adopt_orphans, die_with_parent, kill_descendants, kill_group
from pairsweep.workers.runner import Runner
from pairsweep.workers.survey import survey


def serve(slot: Connection, descriptors: tuple[int, int, int], scratch: str) -> None:
    gc.freeze()
    gc.enable()
    board = Board(descriptors)
    faulthandler.enable(board.crash_log, all_threads=False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    job, lanes, surveying = slot.recv()
    try:
        players = Players(job, lanes, board, Path(scratch))
        if surveying:
            slot.send(("surveyed", survey(players)))
            slot.recv()
        players.preload()
    except SetupFault as fault:
        slot.send(("fault", str(fault)))
        return
    # Collecting what was imported would be charged to whichever rollout triggered it.
    gc.freeze()
    if _can_fork():
        _fork_runners(slot, board, players, scratch)
    _run(slot, board, players)


def _can_fork() -> bool:
    """A fork has none of its parent's threads, and would share its conversations with children."""
    this = psutil.Process()
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return sys.platform == "linux" and this.num_threads() == 1
    return False


def _fork_runners(slot: Connection, board: Board, players: Players, scratch: str) -> NoReturn:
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
            _run(slot, board, players)
        pid = 0
        while pid != runner:
            pid, status, usage = os.wait4(-1, 0)
        kill_group(runner)
        slot.send(("died", status, usage.ru_utime + usage.ru_stime + kill_descendants()))


def _run(slot: Connection, board: Board, players: Players) -> NoReturn:
    try:
        runner = Runner(board, players)
        slot.send(("ready", os.getpid()))
        while True:
            try:
                slot.send(("done", *runner.run(*slot.recv())))
            except SetupFault as fault:
                slot.send(("fault", str(fault)))
    finally:
        os._exit(1)
