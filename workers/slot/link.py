"""The slot's end of a host and of a runner: starting them, talking to them, and ending them."""

import os
import select
import signal
import socket
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

from pairsweep.workers.host.messages import (
    Died,
    Flush,
    Hire,
    Played,
    Reply,
    Request,
    Start,
    send_descriptors,
    send_hire,
)
from pairsweep.workers.rows.board import Board
from pairsweep.workers.slot.fork_servers import FORK_SERVERS, host_environment
from pairsweep.workers.spec.faults import Lost, Untraceable
from pairsweep.workers.system.processes import kill_group, socket_pair

_KEEPER_KILLED = "its host's keeper was killed"


class HostLink:
    def __init__(self, start: Start, board: Board, environment: Mapping[str, str]) -> None:
        # Unknown until it has imported.
        self.forks: bool | None = None
        self._lifeline, keepers_end = socket_pair()
        ours, hosts_end = socket_pair()
        environment = host_environment(environment, start.job.lanes[start.lanes[0]].policy.cpus)
        # A CPU predicts branches by address, so a referee's Python at the bots' addresses slows theirs down.
        apart = start.refereeing and start.job.lanes[0].problem.traits.has_world
        with keepers_end, hosts_end:
            descriptors = (keepers_end.fileno(), hosts_end.fileno(), *board.descriptors)
            FORK_SERVERS.fork_keeper(environment, descriptors, traced=bool(start.trace), apart=apart)
        self._lock = threading.Lock()
        self.connection = Connection(ours.detach())
        self._poll = select.poll()
        self._poll.register(self.connection, select.POLLIN)
        try:
            self.connection.send(start)
        except OSError:
            self.close()
            raise Lost(_KEEPER_KILLED) from None
        except BaseException:  # such as Ctrl+C. Nobody else has this link yet, and the fork server waits for its keeper
            self.close()
            raise

    def receive(self, seconds: float) -> Reply | None:
        try:
            is_ready = self._poll.poll(max(seconds, 0) * 1e3)
            reply: Reply | Untraceable | None = self.connection.recv() if is_ready else None
        except (EOFError, OSError):
            raise Lost(_KEEPER_KILLED) from None
        if isinstance(reply, Untraceable):
            raise reply
        return reply

    def keeper_dies_within(self, seconds: float) -> bool:
        """Whether the keeper is being ended from outside. It writes to the lifeline only after reporting a death."""
        poll = select.poll()
        poll.register(self._lifeline, select.POLLIN)
        return bool(poll.poll(seconds * 1e3)) and not self._lifeline.recv(1, socket.MSG_PEEK)

    def cut(self) -> None:
        """Have the keeper end everything. Any thread may call this."""
        with self._lock, suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.cut()
        self.connection.close()
        while self._lifeline.recv(1):  # until the keeper has gone
            pass
        with self._lock:
            self._lifeline.close()


class RunnerLink:
    def __init__(self, host: HostLink, lanes: list[int]) -> None:
        self.host = host
        self.lanes = lanes
        # Known once it has said that it is ready.
        self.pid = 0
        self.may_watch_clock = False
        self.peak = 0
        self.turns = 0
        self.has_written = False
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
                send_descriptors(self._connection, [one.fileno() for one in sockets])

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
        self.has_written = played.has_written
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
