"""Whose fault it is that memory ran out: a rollout's that passed its limit, and otherwise nobody's."""

import os
import re
from math import isnan

import numpy as np

from pairsweep.workers.rows.board import ELAPSED, PEAK_MEMORY, SOLVER, STARTED, STATUS, Board
from pairsweep.workers.spec.faults import OutOfMemory, Status, oversized
from pairsweep.workers.spec.job import Job
from pairsweep.workers.system.machine import default_memory_limit, tree_memory
from pairsweep.workers.system.processes import read_record


def _kernel_kills() -> list[bytes]:
    return re.findall(rb"oom_kill (\d+)", read_record("/proc/vmstat"))


class Memory:
    def __init__(self, job: Job, board: Board) -> None:
        self._job = job
        self._board = board
        machine = default_memory_limit()
        self.limit = job.memory_limit or machine
        # Whatever kills for memory picks a large process: one with half of a core's share at the least.
        self._large = machine / 2 / (os.cpu_count() or 1)
        self.begin_batch()

    def begin_batch(self) -> None:
        self._kills = _kernel_kills()

    def held(self, runner: int, index: int, *, thorough: bool) -> int:
        """The bytes that the rollout in row `index` holds, or 0 if it is not being played."""
        if index < 0:
            return 0
        row = self._board.row(index)
        if isnan(row[STARTED]) or not isnan(row[ELAPSED]):
            return 0
        lane = self._job.lanes[self._board.tasks[0, index]]
        is_command = lane.policy.traits.runs_in_child
        thorough = thorough or (is_command and bool(self._job.memory_limit))
        # A solver is not charged for the runner that started it, nor for a judge and its other children.
        if is_command and lane.problem.judge:
            solver = int(self._board.header[SOLVER])
            return solver and tree_memory(solver, itself=True, descendants=thorough, limit=self.limit)
        return tree_memory(runner, itself=not is_command, descendants=thorough, limit=self.limit)

    def of_bot(self, runner: int) -> int:
        """The bytes that a bot's runner holds. Listing its children is slow, so that takes a `memory_limit`."""
        return tree_memory(runner, itself=True, descendants=bool(self._job.memory_limit), limit=self.limit)

    def kernel_has_killed(self) -> bool:
        """Whether the kernel has killed any process for memory during this batch."""
        return _kernel_kills() != self._kills

    def check_killed(self, peak: float) -> None:
        """Raise `OutOfMemory` if that explains a SIGKILL of a process that held `peak` bytes."""
        if peak > self._large or self.kernel_has_killed():
            raise OutOfMemory

    def check_failures(self, count: int) -> None:
        """Raise `OutOfMemory` if that may explain a failure in the first `count` rows, short of passing the limit."""
        board = self._board
        rows = board.rows[:count]
        failed = np.flatnonzero(rows[:, STATUS] > Status.ok).tolist()
        if not failed:
            return
        reasons = {index: note["fail_reason"] for index, note in board.notes() if "fail_reason" in note}
        for index in failed:
            killed = rows[index, STATUS] == Status.crash and "SIGKILL" in (reasons.get(index) or "")
            if killed and rows[index, PEAK_MEMORY] > self.limit:
                rows[index, STATUS] = Status.memory
                board.note(index, fail_reason=str(oversized(self.limit)))
            elif killed:
                self.check_killed(rows[index, PEAK_MEMORY])
        # It may have picked one of a rollout's children.
        if not (rows[:, STATUS] == Status.memory).any() and self.kernel_has_killed():
            raise OutOfMemory
