"""What a slot and its host say to each other. The keeper imports this, so it imports nothing heavy."""

import os
import signal
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from pairsweep.workers.spec.job import Job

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


# From the slot.


class Start(NamedTuple):
    """The first message. The host loads these lanes, and answers `Ready`, or `Survey` if it is `surveying`."""

    job: "Job"
    lanes: list[int]
    surveying: bool
    trace: Trace | None


class Play(NamedTuple):
    """Play this host's rows from `start` to `stop`, or until the clock passes `pause_at`. `Played` follows."""

    start: int
    stop: int
    pause_at: float
    # A row whose runner was killed, to be salvaged first.
    killed: int | None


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


class Ready(NamedTuple):
    """A new runner is waiting."""

    pid: int


class Played(NamedTuple):
    next_row: int
    # The runner holds so much memory that it should be replaced.
    bloated: bool


class Finding(NamedTuple):
    """A line of `pairsweep check`. `subject` is a table of the sweep file. Only a fault fails the check."""

    level: Literal["ok", "warning", "fault"]
    subject: str
    text: str


class Probed(NamedTuple):
    findings: list[Finding]


class Flushed(NamedTuple):
    pass


class Fault(NamedTuple):
    """The text of a `SetupFault`."""

    text: str


class Died(NamedTuple):
    """The runner has ended. `status` is as `os.wait` gives it, and `cpu` is in seconds."""

    status: int
    cpu: float
    # The host has gone too, so nothing will fork another runner.
    with_host: bool

    @property
    def code(self) -> int:
        """The exit status, or the negative of the signal."""
        return os.waitstatus_to_exitcode(self.status)


Request = Start | Play | Probe | Flush
Reply = Survey | Ready | Played | Probed | Flushed | Fault | Died
