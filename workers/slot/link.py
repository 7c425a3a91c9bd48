"""The slot's end of one host: starting it, talking to it, and ending it."""

import os
import select
import socket
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection

from pairsweep.workers.host.messages import Flush, Reply, Request, Start
from pairsweep.workers.rows.board import Board
from pairsweep.workers.spec.faults import Lost
from pairsweep.workers.system.processes import python_module

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
)


def host_environment(base: Mapping[str, str], cpus: int) -> dict[str, str]:
    environment = {name: value for name, value in base.items() if not name.startswith("RAY_AUTH_")}
    if search := environment.get("PYTHONPATH"):
        # Hosts work in the sweep's folder, where a relative entry would mean something else.
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, search.split(os.pathsep)))
    return environment | dict.fromkeys(_THREAD_VARIABLES, str(cpus)) | {"PYTHONHASHSEED": "0"}


class HostLink:
    def __init__(self, start: Start, board: Board, environment: Mapping[str, str]) -> None:
        # The runner's process id, once it has said that it is ready.
        self.runner: int | None = None
        ours, theirs = socket.socketpair()
        lifeline, held = os.pipe()
        self._held: int | None = held
        self._lock = threading.Lock()
        descriptors = (lifeline, theirs.fileno(), *board.descriptors)
        environment = host_environment(environment, start.job.lanes[start.lanes[0]].policy.cpus)
        streams: int | None = subprocess.DEVNULL
        if start.trace:
            streams = None
            environment["PYTHONUNBUFFERED"] = "1"
        self._keeper = subprocess.Popen(
            [*python_module("pairsweep.workers.host.keeper"), *map(str, descriptors)],
            env=environment,
            stdin=streams,
            stdout=streams,
            stderr=streams,
            pass_fds=descriptors,
            start_new_session=True,
        )
        theirs.close()
        os.close(lifeline)
        self._connection = Connection(ours.detach())
        self._poll = select.poll()
        self._poll.register(self._connection, select.POLLIN)
        self.send(start)

    def send(self, message: Request) -> None:
        try:
            self._connection.send(message)
        except OSError:
            raise Lost("its host's keeper was killed") from None

    def receive(self, seconds: float) -> Reply | None:
        try:
            return self._connection.recv() if self._poll.poll(max(seconds, 0) * 1e3) else None
        except (EOFError, OSError):
            raise Lost("its host's keeper was killed") from None

    def keeper_dies_within(self, seconds: float) -> bool:
        """Whether the keeper is being ended from outside. It leaves with 0 only after reporting a death."""
        try:
            return self._keeper.wait(seconds) != 0
        except subprocess.TimeoutExpired:
            return False

    def flush(self) -> None:
        """Give an idle runner a moment to write out what its policies have buffered."""
        if self.runner:
            with suppress(Lost):
                self.send(Flush())
                self.receive(2)

    def cut(self) -> None:
        """Have the keeper end everything. Any thread may call this."""
        with self._lock:
            if self._held is not None:
                os.close(self._held)
                self._held = None

    def close(self) -> None:
        self.cut()
        self._keeper.wait()
        self._connection.close()
