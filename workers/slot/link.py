"""The slot's end of a host and of a runner: starting them, talking to them, and ending them."""

import os
import select
import signal
import socket
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

from pairsweep.workers.host.messages import Died, Flush, Hire, Played, Reply, Request, Start, send_hire, send_sockets
from pairsweep.workers.rows.board import Board
from pairsweep.workers.spec.faults import Lost
from pairsweep.workers.system.processes import kill_group, python_module, randomise_addresses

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


_KEEPER_KILLED = "its host's keeper was killed"


class HostLink:
    def __init__(self, start: Start, board: Board, environment: Mapping[str, str]) -> None:
        # Unknown until it has imported.
        self.forks: bool | None = None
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
        # Hosts all get one memory layout, since a lucky one would speed up its policy for the whole run.
        randomise_addresses(False)
        try:
            self._keeper = subprocess.Popen(
                [*python_module("pairsweep.workers.host.keeper"), *map(str, descriptors)],
                env=environment,
                stdin=streams,
                stdout=streams,
                stderr=streams,
                pass_fds=descriptors,
                start_new_session=True,
            )
        finally:
            randomise_addresses(True)
        theirs.close()
        os.close(lifeline)
        self.connection = Connection(ours.detach())
        self._poll = select.poll()
        self._poll.register(self.connection, select.POLLIN)
        try:
            self.connection.send(start)
        except OSError:
            raise Lost(_KEEPER_KILLED) from None

    def receive(self, seconds: float) -> Reply | None:
        try:
            return self.connection.recv() if self._poll.poll(max(seconds, 0) * 1e3) else None
        except (EOFError, OSError):
            raise Lost(_KEEPER_KILLED) from None

    def keeper_dies_within(self, seconds: float) -> bool:
        """Whether the keeper is being ended from outside. It leaves with 0 only after reporting a death."""
        try:
            return self._keeper.wait(seconds) != 0
        except subprocess.TimeoutExpired:
            return False

    def cut(self) -> None:
        """Have the keeper end everything. Any thread may call this."""
        with self._lock:
            if self._held is not None:
                os.close(self._held)
                self._held = None

    def close(self) -> None:
        self.cut()
        self._keeper.wait()
        self.connection.close()


class RunnerLink:
    def __init__(self, host: HostLink, lanes: list[int]) -> None:
        self.host = host
        self.lanes = lanes
        # Known once it has said that it is ready.
        self.pid = 0
        self.peak = 0
        self.turns = 0
        self._stopped: list[int] = []
        try:
            self._connection = send_hire(host.connection, Hire(lanes))
        except OSError:
            raise Lost(_KEEPER_KILLED) from None
        self._descriptor = self._connection.fileno()
        # Only its keeper can report a host's death.
        self._poll = select.poll()
        self._poll.register(self._connection, select.POLLIN)
        self._poll.register(host.connection, select.POLLIN)

    def send(self, message: Request, core: int | None = None, sockets: Sequence[socket.socket] = ()) -> None:
        """Continue whatever was stopped, and wake the runner: on `core`, if that is given."""
        if self._stopped:
            self._signal(signal.SIGCONT)
            self._stopped = []
        # If it has died, `receive` will say so.
        if core is not None:
            with suppress(OSError):
                os.sched_setaffinity(self.pid, (core,))
        with suppress(OSError):
            self._connection.send(message)
            if sockets:
                send_sockets(self._connection, sockets)

    def receive(self, seconds: float) -> Reply | None:
        events = self._poll.poll(max(seconds, 0) * 1e3)
        if not events:
            return None
        if len(events) > 1 or events[0][0] == self._descriptor:
            try:
                reply: Reply = self._connection.recv()
                return reply
            except (EOFError, OSError):
                self._poll.unregister(self._descriptor)
        return self.host.receive(seconds)

    def rest(self, played: Played) -> None:
        """Stop whatever the runner left running, so that it takes no CPU during another's turn."""
        self.turns += 1
        self.peak = played.peak
        if played.busy:
            self._stopped = played.busy
            self._signal(signal.SIGSTOP)

    def flush(self) -> Died | None:
        """Give an idle runner a moment to write out what its policy has buffered. Returns its death, if it has died."""
        self.send(Flush())
        reply = self.receive(2)
        return reply if isinstance(reply, Died) else None

    def kill(self) -> Died:
        kill_group(self.pid)
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)  # in case it left its group
        while True:
            reply = self.receive(1.0)
            if isinstance(reply, Died):
                return reply

    def close(self) -> None:
        self._connection.close()

    def _signal(self, number: int) -> None:
        # The group has any child that was born since the list was made, and the list has those that left the group.
        for pid in (-self.pid, *self._stopped):
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)
