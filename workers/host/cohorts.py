"""Playing a lane's rows a cohort at a time, and finding the rollout that made a cohort fail.

A cohort is always played whole, whichever of its rows are on the board, so scores follow from the plan alone.
A group that fails is halved until one rollout is left. One that ends its process is noted on the board, where
the next runner finds it.
"""

import random
from collections.abc import Callable
from functools import cached_property
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pairsweep.workers.host.company import CHECKED_COHORTS, agree, other_companies
from pairsweep.workers.host.roster import Roster
from pairsweep.workers.host.torch_seeds import SALT
from pairsweep.workers.players.batches.base import CohortPlayer, Sheet
from pairsweep.workers.rows.answer import record_failure
from pairsweep.workers.rows.board import (
    COHORT_ROW,
    CPU,
    CURRENT,
    ELAPSED,
    KILL_AT,
    PAUSE_AT,
    PEAK_MEMORY,
    SCORE,
    STARTED,
    STATUS,
    STEPS,
    TIED,
    WORLD_SINCE,
    Board,
)
from pairsweep.workers.spec.faults import FalseStart, SetupFault, Status, late, oversized
from pairsweep.workers.spec.layout import Integers, mixed, tied_size
from pairsweep.workers.system.processes import cpu_time

if TYPE_CHECKING:
    from pairsweep.workers.host.trace import Tracer

# A late group whose halves take less than this share of the deadline was not merely too much work.
_UNEXPLAINED = 0.25
_WITH_OTHERS = " (in a batch, and not again when that was halved)"


class Mishap(NamedTuple):
    """How a group failed: the cohort row as it ended, and its notes."""

    row: list[float]
    notes: dict[str, Any]


class Cohorts:
    def __init__(
        self, board: Board, roster: Roster, lane: int, tracer: "Tracer | None", peak: Callable[[], int]
    ) -> None:
        self._board = board
        self._roster = roster
        self._lane = lane
        self._tracer = tracer
        self._peak = peak
        player = roster.ready[lane]
        assert isinstance(player, CohortPlayer)
        self._player = player
        self._row = board.rows[COHORT_ROW]
        # The latest cohort, whose other rows may come in a later turn.
        self._sheet = Sheet(np.empty(0, np.int64))
        self._fatal = self._fatal_groups()
        # The group that gave each row of the sheet its result, for a replay.
        self._groups: list[range] = []
        self._checking = False

    def play(self, start: int, stop: int) -> tuple[int, bool]:
        """Returns the row to go on from, and whether this runner must be replaced."""
        board = self._board
        waiting = (board.tasks[0, start:stop] == self._lane) & np.isnan(board.rows[start:stop, STATUS])
        rows = start + np.flatnonzero(waiting)
        while len(rows):
            try:
                count = self._fill(rows)
            except FalseStart:
                return int(rows[0]), True
            if count < len(rows) and monotonic() > board.header[PAUSE_AT]:
                return int(rows[count - 1]) + 1, False
            rows = rows[count:]
        return stop, False

    def _fill(self, rows: Integers) -> int:
        """Finish the first of these rows, and those after it that share its cohort. Returns how many that is."""
        board = self._board
        seed = int(board.tasks[1, rows[0]])
        if seed not in self._sheet.seeds:
            self._play_cohort(seed)
        sheet = self._sheet
        first = int(np.argmax(sheet.seeds == seed))
        if self._tracer:
            self._show(first)
        rows = rows[: len(sheet.seeds) - first]
        same = board.tasks[1, rows] == sheet.seeds[first : first + len(rows)]
        count = len(rows) if same.all() else int(same.argmin())
        for index, note in sheet.notes.items():
            if first <= index < first + count:
                board.note(int(rows[index - first]), **note)
        in_a_row = rows[count - 1] - rows[0] == count - 1
        board.rows[slice(rows[0], rows[0] + count) if in_a_row else rows[:count]] = sheet.rows[first : first + count]
        return count

    def _play_cohort(self, seed: int) -> None:
        layout = self._roster.job.layout
        size = self._player.size
        checked = self._player.sample > 1 and seed in layout.planned[: size * CHECKED_COHORTS]
        self._groups = []
        try:
            # Only scores that are off the record may change the cohorts, or a bad draw could be drawn again.
            tied = checked and not self._checks
            if tied:
                size = tied_size(len(layout.planned), size)
            self._sheet = Sheet(layout.cohort(seed, size))
            self._solve(range(len(self._sheet.seeds)))
        except BaseException:
            self._sheet = Sheet(self._sheet.seeds[:0])  # or its unfinished rows would be taken for results
            raise
        if tied or (checked and not agree([self._sheet, *self._checks])):
            self._sheet.rows[:, TIED] = size

    @cached_property
    def _checks(self) -> list[Sheet]:
        """Seeds of the first cohorts, played in other company. Empty unless all of that ended, with equal scores."""
        planned = self._roster.job.layout.planned
        sheets = []
        self._checking = True
        try:
            for seeds in other_companies(planned, self._player.size, self._player.sample):
                self._sheet = Sheet(seeds)
                sheets.append(self._sheet)
                group = range(len(seeds))
                if self._name(group) in self._fatal or self._attempt(group) or not agree(sheets):
                    return []
        finally:
            self._checking = False
        return sheets

    def _solve(self, group: range) -> bool:
        """Give each of these rows of the sheet its result. Returns whether a failure of the group was charged."""
        mishap = self._fatal.get(self._name(group)) or self._attempt(group)
        if mishap is None or len(group) == 1:
            self._groups.append(group)
            if mishap:
                self._charge(group.start, mishap)
            return bool(mishap)
        middle = len(group) // 2
        found = [self._solve(half) for half in (group[:middle], group[middle:])]
        if any(found) or self._was_too_much(group, mishap):
            return any(found)
        # A failure that does not repeat still counts, once.
        reason = mishap.notes["fail_reason"] + _WITH_OTHERS
        self._charge(group.start, Mishap(mishap.row, mishap.notes | {"fail_reason": reason}))
        return True

    def _was_too_much(self, group: range, mishap: Mishap) -> bool:
        """Whether the group only passed a limit that is meant for one rollout."""
        if mishap.row[STATUS] == Status.timeout:
            return self._sheet.rows[group.start : group.stop, ELAPSED].sum() > self._player.deadline * _UNEXPLAINED
        return mishap.row[STATUS] == Status.memory

    def _charge(self, index: int, mishap: Mishap) -> None:
        self._sheet.clear(range(index, index + 1))
        self._sheet.rows[index] = mishap.row
        self._sheet.rows[index, SCORE] = np.nan
        self._sheet.note(index, **mishap.notes)

    def _attempt(self, group: range) -> Mishap | None:
        """Play a group under the deadline of one rollout."""
        player = self._player
        header = self._board.header
        policy_seed = self._begin(group)
        try:
            player.prepare_group(self._sheet, group, policy_seed)
            self._play_timed(group)
        except SetupFault:
            raise
        except BaseException as error:
            header[KILL_AT] = monotonic() + player.patience
            return self._mishap(error)
        finally:
            self._row[WORLD_SINCE] = np.nan
            if self._roster.leftovers.pending:
                self._roster.leftovers.clear()
        limit = self._roster.job.memory_limit
        if limit and self._peak() > limit:
            # Only a new process has a new peak, so this counts as a death.
            self._row[PEAK_MEMORY] = self._peak()
            mishap = self._mishap(oversized(limit))
            self._board.note(COHORT_ROW, **mishap.notes, fatal=mishap.row)
            raise FalseStart
        self._share_times(group)
        return None

    def _begin(self, group: range) -> int:
        """Tell the slot what is about to be played, and seed it. Every group of a cohort has the same seed."""
        board = self._board
        sheet = self._sheet
        sheet.clear(group)
        policy_seed = int(mixed(sheet.seeds[:1])[0])
        board.header[KILL_AT] = monotonic() + self._player.patience + len(group)
        board.note(COHORT_ROW, group=self._name(group))
        board.tasks[:, COHORT_ROW] = self._lane, sheet.seeds[group.start], policy_seed
        self._row[:] = np.nan
        board.header[CURRENT] = COHORT_ROW
        random.seed(policy_seed)
        np.random.seed(policy_seed)
        if self._roster.torch.seed:
            self._roster.torch.seed(policy_seed ^ SALT)
        return policy_seed

    def _play_timed(self, group: range) -> None:
        header = self._board.header
        row = self._row
        deadline = self._player.deadline
        row[CPU] = cpu = cpu_time()
        row[STARTED] = started = monotonic()
        header[KILL_AT] = started + deadline
        try:
            self._player.play_group(self._sheet, group)
        finally:
            now = monotonic()
            row[CPU] = cpu_time() - cpu
            row[ELAPSED] = now - started
        if now - started > deadline and header[KILL_AT] != inf:  # a debugger lifts the deadline
            raise late(deadline)
        header[KILL_AT] = now + self._player.patience

    def _mishap(self, error: BaseException) -> Mishap:
        self._roster.watch.failed(error)
        if self._tracer and self._player.traced is not None:
            error = self._tracer.explain(error, self._player)
        elif self._row[ELAPSED] > self._player.deadline:
            error = late(self._player.deadline)
        scratch = Sheet(self._sheet.seeds[:1])
        row = self._row.tolist()
        row[STATUS] = record_failure(scratch, 0, error)
        return Mishap(row, scratch.notes[0])

    def _share_times(self, group: range) -> None:
        """Divide the group's times among its rows: by their steps if all have some, and otherwise equally."""
        rows = self._sheet.rows[group.start : group.stop]
        steps = rows[:, STEPS]
        shares = steps / steps.sum() if (steps > 0).all() else 1 / len(group)
        rows[:, STARTED] = self._row[STARTED]
        rows[:, ELAPSED] = self._row[ELAPSED] * shares
        rows[:, CPU] = self._row[CPU] * shares

    def _show(self, index: int) -> None:
        """Play a row's group once more with its steps traced, now that it is known which group counts."""
        group = next(group for group in self._groups if index in group)
        if self._name(group) not in self._fatal:
            kept = self._sheet
            self._sheet = Sheet(kept.seeds)
            self._player.traced = index
            self._attempt(group)
            self._player.traced = None
            self._sheet = kept

    def _name(self, group: range) -> tuple[int, ...]:
        return self._lane, int(self._sheet.seeds[group.start]), len(group), self._checking

    def _fatal_groups(self) -> dict[tuple[int, ...], Mishap]:
        """The groups that have ended an earlier runner, since the board was posted."""
        fatal = {}
        latest: dict[str, Any] = {}
        for index, note in self._board.notes():
            if index == COHORT_ROW:
                latest = note if "group" in note else latest | note
            if index == COHORT_ROW and "fatal" in note:
                texts = {name: latest.get(name) for name in ("fail_reason", "traceback")}
                fatal[latest["group"]] = Mishap(note["fatal"], texts)
        return fatal
