"""What the scheduler needs from a pool. A pool starts slots, hands them batches and reports their loss."""

import traceback
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass
from queue import SimpleQueue
from typing import TYPE_CHECKING

from pairsweep.workers.slot.slot import BatchResult, Slot
from pairsweep.workers.spec.faults import Lost, OutOfMemory, SetupFault
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.layout import Batch

if TYPE_CHECKING:
    from pairsweep.orchestrator.plan.model import Plan


@dataclass(frozen=True)
class Joined:
    """The slot is ready for its first batch."""

    slot: int
    node: str


@dataclass(frozen=True)
class Finished:
    slot: int
    result: BatchResult


@dataclass(frozen=True)
class Shortened:
    """The slot will return at most the first `count` tasks of this batch."""

    slot: int
    batch: Batch
    count: int


@dataclass(frozen=True)
class Voided:
    """The slot's batch will not count. Unless it is still `usable`, the slot is gone too."""

    slot: int
    reason: str
    usable: bool = False
    # Its node ran out of memory.
    crowded: bool = False


@dataclass(frozen=True)
class Halted:
    """The run cannot go on, through no fault of a policy."""

    slot: int
    reason: str


Event = Joined | Finished | Shortened | Voided | Halted


def perform(number: int, slot: Slot, batch: Batch | None) -> Event:
    """Run a batch on a slot, or without one start the slot, and say what came of it."""
    try:
        if batch:
            return Finished(number, slot.run(batch))
        slot.start()
        return Joined(number, slot.node)
    except Lost as lost:
        return Voided(number, str(lost), usable=batch is not None, crowded=isinstance(lost, OutOfMemory))
    except (SetupFault, OSError) as fault:
        return Halted(number, str(fault))
    except Exception:
        return Halted(number, traceback.format_exc())


class Pool(ABC):
    def __init__(self) -> None:
        # Any thread may put events here.
        self.events: SimpleQueue[Event] = SimpleQueue()
        # What the user should hear, such as that a node was lost.
        self.notices: deque[str] = deque()

    def prepare(self, plan: "Plan", job: Job) -> None:  # noqa: B027
        """Refuse what this pool cannot run, with `BadInput`. No run folder exists yet."""

    @abstractmethod
    def start(self, job: Job) -> None: ...

    def switch(self, job: Job) -> None:
        """From now on, batches are of this job, which differs from the first only in its lanes and layout."""
        raise NotImplementedError

    @abstractmethod
    def capacity(self, useful: int) -> int:
        """How many slots to hold now, given that the remaining work can use `useful`. Called often."""

    @abstractmethod
    def add(self, slot: int) -> None:
        """Start a slot. `Joined`, `Voided` or `Halted` follows."""

    @abstractmethod
    def submit(self, slot: int, batch: Batch) -> None:
        """`Finished`, `Voided` or `Halted` follows. A slot has one batch at a time."""

    def ask_back(self, slot: int, batch: Batch) -> None:  # noqa: B027
        """Ask for the blocks of an overdue batch that are not begun. `Shortened` may follow."""

    @abstractmethod
    def remove(self, slot: int) -> None:
        """End a slot without waiting. Whatever it still reports is ignored."""

    @abstractmethod
    def close(self) -> None:
        """End every slot, and wait until nothing of them is left."""
