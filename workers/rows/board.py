"""The shared memory through which a slot gives out a batch and sees its progress, even after a kill."""

import marshal
import mmap
import os
import tempfile
from collections.abc import Iterator
from time import monotonic
from typing import Any, TypeAlias

import numpy as np

from pairsweep.workers.spec.layout import BatchTasks, mixed

CAPACITY = 32768
# No batch reaches this row, so what is played in it is never recorded.
WARM_UP_ROW = CAPACITY - 1
# Nor this one, which stands for the rollouts that a runner is playing together.
COHORT_ROW = CAPACITY - 3
# Nor this one, in which a rollout is played again to see whether its score repeats.
REPEAT_ROW = CAPACITY - 4

# The header: when the slot must kill the runner, the row that it is on (or LOADING, or IDLE), and when it
# should begin no more rows. Under a judge, also the solver's pid, or 0. In a match, the first seat's row of the game.
KILL_AT, CURRENT, PAUSE_AT, SOLVER, GAME_ROW, _NOTED = range(6)
IDLE = -1
LOADING = -2
# In a game, between the bots' moves.
REFEREEING = -3

# A row of results. NaN is "unknown", and a row is finished once it has a STATUS.
(
    STATUS,
    SCORE,
    REMAINDER,
    STARTED,
    ELAPSED,
    CPU,
    SIMULATIONS,
    TRANSITIONS,
    STEPS,
    INVALID_ACTIONS,
    SLOWEST_DECISION,
    LATE_DECISIONS,
    PEAK_MEMORY,
    SUCCESS,
    REWARD,
    DECIDING_SINCE,
    # When the world's code was entered, while it runs.
    WORLD_SINCE,
    # The size of its lane's cohorts, if their seeds were found to share luck.
    TIED,
) = range(18)
WIDTH = 18

_HEADER_BYTES = 64
_TASK_BYTES = CAPACITY * 3 * 8
_MOVES_AT = _HEADER_BYTES + _TASK_BYTES + CAPACITY * WIDTH * 8
# Pages take no memory until they are written.
_BYTES = _MOVES_AT + 2**24

Row: TypeAlias = "memoryview[float]"


def is_warm_up(index: int) -> bool:
    """A game's warm-up takes the row before `WARM_UP_ROW` too."""
    return index >= WARM_UP_ROW - 1


def take_seat(row: Row) -> None:
    """Begin a bot's row of a game."""
    row[ELAPSED] = row[CPU] = row[STEPS] = row[INVALID_ACTIONS] = 0
    row[STARTED] = monotonic()


def _anonymous_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("pairsweep")
    descriptor, path = tempfile.mkstemp()
    os.unlink(path)
    return descriptor


class Board:
    def __init__(self, descriptors: tuple[int, int, int] | None = None) -> None:
        """A new board, or the one that another process made."""
        self.descriptors = descriptors or (_anonymous_file(), _anonymous_file(), _anonymous_file())
        table, self._notes, self.crash_log = self.descriptors
        os.ftruncate(table, _BYTES)
        memory = memoryview(mmap.mmap(table, _BYTES))
        self.header = memory[:_HEADER_BYTES].cast("d")
        self.tasks = np.frombuffer(memory, np.int64, CAPACITY * 3, _HEADER_BYTES).reshape(3, CAPACITY)
        # The same results twice: a memoryview is fastest for one value, numpy for many.
        self.cells = memory[_HEADER_BYTES + _TASK_BYTES : _MOVES_AT].cast("d")
        self.rows = np.asarray(self.cells).reshape(CAPACITY, WIDTH)
        # The latest episode's steps, for measuring its luck.
        self.moves = memory[_MOVES_AT:].cast("d")

    def post(self, tasks: BatchTasks) -> None:
        count = len(tasks.lane)
        self.tasks[0, :count] = tasks.lane
        self.tasks[1, :count] = tasks.seed
        # Seeds for the policy's own randomness, so that it never shares the world's stream.
        self.tasks[2, :count] = mixed(tasks.seed)
        self.rows[:count] = np.nan
        self.header[_NOTED] = 0
        self.header[CURRENT] = self.header[GAME_ROW] = IDLE

    def post_warm_up(self, lane: int, seed: int, index: int = WARM_UP_ROW) -> None:
        self.tasks[:, index] = lane, seed, mixed(np.array([seed]))[0]
        self.rows[index] = np.nan

    def row(self, index: int) -> Row:
        return self.cells[index * WIDTH : (index + 1) * WIDTH]

    def rows_of(self, lane: int, start: int, stop: int) -> list[int]:
        """A lane's rows from `start` to `stop`."""
        rows: list[int] = (start + np.flatnonzero(self.tasks[0, start:stop] == lane)).tolist()
        return rows

    def forget(self, index: int) -> None:
        """Clear a row that is about to be run again."""
        self.rows[index] = np.nan
        self.note(index, **dict.fromkeys(("fail_reason", "traceback", "metrics", "labels")))

    def note(self, index: int, **columns: Any) -> None:
        """Record what has no fixed size: text columns, `metrics` and `labels`."""
        record = marshal.dumps((index, columns))
        start = int(self.header[_NOTED])
        # The length is advanced last, so a kill in between leaves no half note.
        self.header[_NOTED] = start + os.pwritev(self._notes, [len(record).to_bytes(4), record], start)

    def notes(self) -> Iterator[tuple[int, dict[str, Any]]]:
        written = os.pread(self._notes, int(self.header[_NOTED]), 0)
        at = 0
        while at < len(written):
            start = at + 4
            at = start + int.from_bytes(written[at:start])
            yield marshal.loads(written[start:at])

    def take_crash_log(self) -> str:
        """Where the user's code was when its process crashed."""
        text = os.pread(self.crash_log, 8000, 0).decode(errors="replace")
        os.ftruncate(self.crash_log, 0)
        os.lseek(self.crash_log, 0, os.SEEK_SET)
        foreign = (
            f'  File "{os.path.dirname(os.path.dirname(__file__))}',
            '  File "<frozen runpy>',
            "Extension modules:",
        )
        return "\n".join(line for line in text.splitlines() if not line.startswith(foreign)).strip()

    def close(self) -> None:
        for descriptor in self.descriptors:
            os.close(descriptor)
