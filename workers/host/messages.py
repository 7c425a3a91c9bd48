"""What a slot and its host say to each other. The keeper imports this, so it imports nothing heavy."""

import os
import pickle
import signal
import socket
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Literal, NamedTuple

from pairsweep.workers.system.processes import socket_pair

if TYPE_CHECKING:
    from pairsweep.workers.spec.job import Job, Policy, Problem
    from pairsweep.workers.spec.matches import Outcome

# At a traced rollout's deadline the slot sends this first, so that the runner can show where it is.
INTERRUPT = signal.SIGUSR2


class Trace(NamedTuple):
    """How to replay. A traced host keeps the terminal."""

    show_steps: bool
    debug: bool
    # Where a command's files are kept.
    folder: str
    # An agent's moves go to this file as JSON lines, so that they survive a kill.
    moves_file: str
    # Where a picture of each step goes, for a video.
    frames_folder: str | None = None


# From the slot.


class Start(NamedTuple):
    """The first message. The host imports for these lanes, and answers `Imported`, or `Survey` if it is `surveying`."""

    job: "Job"
    lanes: list[int]
    surveying: bool
    trace: Trace | None
    # It loads no policy, and runs the games of these lanes.
    refereeing: bool = False
    # Its keeper is to hear which files it and its descendants open, where the system allows.
    heard: bool = False


class Hire(NamedTuple):
    """Make a runner for these lanes. A socket comes with it, on which the runner says `Ready`, and all else."""

    lanes: list[int]


class Play(NamedTuple):
    """Play this runner's rows from `start` to `stop`, or until the clock passes `pause_at`. `Played` follows."""

    start: int
    stop: int
    pause_at: float
    # A row whose runner was killed, to be salvaged first.
    killed: int | None
    # Its scores depend on the clock, however short its rollouts are.
    watches_clock: bool


class Sit(NamedTuple):
    """Play these rows' sides of their games, until the referee hangs up. `Played` follows.

    A socket comes with it: the line to the referee.
    """

    rows: list[int]
    # The pid of the referee's runner.
    referee: int


class Officiate(NamedTuple):
    """Run these games, until one has a forfeit or the clock passes the board's `PAUSE_AT`. `Refereed` follows.

    The lines to the bots' runners come with it, in the first game's order of seats.
    """

    # Each game's rows, in seat order.
    games: list[list[int]]
    # The pids of those runners.
    bots: list[int]


class Probe(NamedTuple):
    """Hold this lane's world to its contract under random play. `Probed` follows."""

    lane: int
    seeds: list[int]


class Flush(NamedTuple):
    """Write out what policies have buffered, since the end is near. `Flushed` follows."""


# From the host.


class Survey(NamedTuple):
    """The user's files that loading took, by absolute path."""

    sources: dict[str, bytes]
    # The sources and data that each policy and each problem uses, by name.
    policies: dict[str, set[str]]
    problems: dict[str | None, set[str]]
    # The folders that only an editable install or PYTHONPATH makes importable.
    search_path: set[str]
    # The variables that each policy asked for or spells out, by its name.
    variables: dict[str, set[str]]
    # The files that loading wrote.
    outputs: set[str]
    # By name, the policy that was loaded. One checkpoint stands for its family.
    loaded: dict[str, "Policy"]


class Imported(NamedTuple):
    """The host awaits `Hire`. Unless it `forks`, it will become that one runner itself."""

    forks: bool
    # Its keeper hears it.
    heard: bool


class Ready(NamedTuple):
    """A new runner is waiting."""

    pid: int
    # Its budget or its sources suggest that even a short rollout may depend on the clock.
    may_watch_clock: bool = False


class Played(NamedTuple):
    next_row: int
    # The runner has gathered so much memory, or so many threads and processes, that it should be replaced.
    bloated: bool
    # The most bytes that it has held.
    peak: int
    # The core that it ended on, where that is known.
    core: int | None
    # Itself and its descendants, if any thread or process is still running beside it.
    busy: list[int]
    # Its policy has written a file, such as a log.
    has_written: bool = False


# The text of a finding that the orchestrator acts on.
HAS_VALUE = "the simulator has value(state)"


class Finding(NamedTuple):
    """A line of `pairsweep check`. `subject` is a table of the sweep file. Only a fault fails the check."""

    level: Literal["ok", "warning", "fault"]
    subject: str
    text: str


class Refereed(NamedTuple):
    # Of the first few games, and at least one.
    outcomes: list["Outcome"]


class Probed(NamedTuple):
    findings: list[Finding]


class Flushed(NamedTuple):
    pass


class Fault(NamedTuple):
    """The text of a `SetupFault`."""

    text: str


class Died(NamedTuple):
    """The runner has ended. `status` is as `os.wait` gives it, `cpu` is in seconds and `peak` in bytes."""

    status: int
    cpu: float
    peak: int
    # The host has gone too, so nothing will fork another runner.
    with_host: bool

    @property
    def code(self) -> int:
        """The exit status, or the negative of the signal."""
        return os.waitstatus_to_exitcode(self.status)


# From the host to its keeper.


class Brief(NamedTuple):
    """What the keeper needs to know to hear this host. The descriptor on which calls wait comes before it."""

    home: str
    site: str | None
    journal: str | None
    refereeing: bool
    runs_commands: bool
    # A judge or a referee runs beside the policies' commands.
    has_judge: bool
    # Those whose inputs are files, which are compared seed by seed.
    problems: list["Problem"]
    # The files that no write makes an output.
    guarded: frozenset[str]


Request = Start | Hire | Play | Sit | Officiate | Probe | Flush
Reply = Survey | Imported | Ready | Played | Refereed | Probed | Flushed | Fault | Died


class RunnerConnection(Connection):
    """The line between a slot and a runner. Each turn costs two messages, and the usual pickler is slow to make."""

    def send(self, message: object) -> None:
        self.send_bytes(pickle.dumps(message))


def send_hire(host: Connection, hire: Hire) -> Connection:
    """Ask for a runner, and return the line to it."""
    ours, theirs = socket_pair()
    with theirs:
        send_descriptors(host, [theirs.fileno()])
    host.send(hire)
    return RunnerConnection(ours.detach())


def receive_hire(slot: Connection) -> tuple[Hire, Connection]:
    (descriptor,) = receive_descriptors(slot, 1)
    return slot.recv(), RunnerConnection(descriptor)


def send_descriptors(connection: Connection, descriptors: Sequence[int]) -> None:
    with socket.socket(fileno=os.dup(connection.fileno())) as carrier:
        carrier.setblocking(True)
        socket.send_fds(carrier, [b"."], descriptors)


def receive_descriptors(connection: Connection, count: int) -> list[int]:
    with socket.socket(fileno=os.dup(connection.fileno())) as carrier:
        carrier.setblocking(True)  # whatever default timeout the user's code has set
        _, descriptors, _, _ = socket.recv_fds(carrier, 1, count)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors
