"""Calling a function beside the user's code, in a fresh process that is set up as a host is but keeps the terminal."""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any

from pairsweep.workers.host.roster import Roster
from pairsweep.workers.rows.board import Board
from pairsweep.workers.slot.link import host_environment
from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.targets import host_key
from pairsweep.workers.system.machine import default_memory_limit, tree_memory
from pairsweep.workers.system.processes import adopt_orphans, die_with_parent, ending, kill_descendants


@dataclass(frozen=True)
class Ending:
    """The function's `value`, or else the `fault` that it raised, or else how its process ended."""

    value: Any = None
    fault: str | None = None
    death: str | None = None
    # The memory limit, if that is what it was killed for.
    outgrew: int | None = None
    interrupted: bool = False


def call_in_foreground(
    job: Job, lane: int, board: Board, function: Callable[[Roster, Board], Any], quiet_for: float | None = None
) -> Ending:
    """With `quiet_for`, the process has no terminal, and that many seconds."""
    source = host_key(job.lanes[lane].policy)
    lanes = [index for index, other in enumerate(job.lanes) if host_key(other.policy) == source]
    interrupts: list[int] = []
    adopt_orphans()
    with tempfile.TemporaryDirectory(prefix="pairsweep-") as folder:
        Path(folder, "call").write_bytes(pickle.dumps((job, lanes, board.descriptors, function)))
        stream = subprocess.DEVNULL if quiet_for else None
        sys.stdout.flush()
        # Ctrl-C reaches the child too, where a debugger may want it.
        handler = signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
        try:
            process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", __name__, folder],
                env=host_environment(os.environ, job.lanes[lane].policy.cpus),
                stdin=stream,
                stdout=stream,
                stderr=stream,
                pass_fds=board.descriptors,
            )
            killed = _supervise(process, job, job.lanes[lane].policy.kind == "command", quiet_for or inf)
        finally:
            kill_descendants()
            signal.signal(signal.SIGINT, handler)
        if (answer := Path(folder, "answer")).exists():
            return Ending(**pickle.loads(answer.read_bytes()), interrupted=bool(interrupts))
    return killed or Ending(death=ending(process.returncode), interrupted=bool(interrupts))


def _supervise(process: "subprocess.Popen[bytes]", job: Job, command: bool, seconds: float) -> Ending | None:
    limit, ends_at = job.memory_limit or default_memory_limit(), monotonic() + seconds
    while True:
        try:
            process.wait(0.05)
            return None
        except subprocess.TimeoutExpired:
            outgrew = tree_memory(process.pid, from_generation=command, descendants=True, limit=limit) > limit
            if outgrew or monotonic() > ends_at:
                process.kill()
                process.wait()
                death = "ran out of memory" if outgrew else f"was still running after {seconds:g} s"
                return Ending(death=death, outgrew=limit if outgrew else None)


def _serve(folder: Path) -> None:
    die_with_parent()
    faulthandler.enable(all_threads=False)
    job, lanes, descriptors, function = pickle.loads((folder / "call").read_bytes())
    board = Board(descriptors)
    (folder / "scratch").mkdir()
    try:
        answer = {"value": function(Roster(job, lanes, board, folder / "scratch"), board)}
    except SetupFault as fault:
        answer = {"fault": str(fault)}
    (folder / "answer").write_bytes(pickle.dumps(answer))
    os._exit(0)  # whatever threads the user's code left


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
