"""What the runner needs from a policy that plays cohorts."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from pairsweep.workers.players.base import Player
from pairsweep.workers.rows.answer import record_answer
from pairsweep.workers.rows.board import STATUS, WIDTH
from pairsweep.workers.spec.faults import Failure, Status
from pairsweep.workers.spec.job import Lane
from pairsweep.workers.spec.layout import Integers


class Sheet:
    """A cohort's rows and notes, until they are copied to the board."""

    def __init__(self, seeds: Integers) -> None:
        self.seeds = seeds
        self.rows = np.full((len(seeds), WIDTH), np.nan)
        self.cells: Any = self.rows.reshape(-1).data
        self.notes: dict[int, dict[str, Any]] = {}

    def note(self, index: int, **columns: Any) -> None:
        self.notes.setdefault(index, {}).update(columns)

    def record(self, index: int, answer: Any) -> None:
        try:
            record_answer(self, index, answer)
            self.cells[index * WIDTH + STATUS] = Status.ok
        except Failure as failure:
            self.fail(index, failure)

    def fail(self, index: int, failure: Failure) -> None:
        self.cells[index * WIDTH + STATUS] = failure.status
        self.note(index, fail_reason=str(failure))

    def clear(self, group: range) -> None:
        self.rows[group.start : group.stop] = np.nan
        for index in self.notes.keys() & group:
            del self.notes[index]


class CohortPlayer(Player, ABC):
    """Plays a group, which is a range of a sheet's rows. An exception fails the group, which is then halved."""

    def __init__(self, lane: Lane) -> None:
        super().__init__(lane)
        # The most seeds that it plays together.
        self.size = lane.batch or 1
        # How many seeds are played to see whether a score depends on its company. 0 if it is known not to.
        self.sample = self.size if lane.checked else 0
        # The row of the sheet whose steps a replay shows.
        self.traced: int | None = None

    def prepare_group(self, sheet: Sheet, group: range, policy_seed: int) -> None:
        """Get ready, off the clock."""

    @abstractmethod
    def play_group(self, sheet: Sheet, group: range) -> None:
        """Give each of these rows its status, and all else but its times."""
