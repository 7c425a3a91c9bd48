"""Keeping one-time costs, such as JIT compilation and lazy loading, off whichever seed comes first."""

from collections.abc import Sequence
from itertools import count
from math import inf

import numpy as np

from pairsweep.workers.rows.board import ELAPSED, STATUS, WARM_UP_ROW, Board
from pairsweep.workers.slot.crew import Crew
from pairsweep.workers.slot.supervisor import Supervisor
from pairsweep.workers.spec.cases import borrowed_seed
from pairsweep.workers.spec.faults import Status
from pairsweep.workers.spec.job import Job

# The largest seed that every library accepts.
_SEED = 2**31 - 1


def spare_seed(seeds: Sequence[int]) -> int:
    """A seed that is not among these."""
    first = max(_SEED, seeds[-1]) if isinstance(seeds, range) and _SEED in seeds else _SEED
    return next(seed for seed in count(first) if seed not in seeds)


class WarmUps:
    """A Python lane's runner first plays a seed outside the run, if it has a time budget or has shown the need."""

    def __init__(self, job: Job, board: Board, crew: Crew, supervisor: Supervisor) -> None:
        self._job = job
        self._board = board
        self._crew = crew
        self._supervisor = supervisor
        self._seed = spare_seed(job.layout.seeds)
        # The seed of the case that each lane's runner has warmed up on.
        self._rehearsed: dict[int, int] = {}
        python = {index for index, lane in enumerate(job.lanes) if lane.policy.traits.imports_python}
        self._wanted = {index for index in python if job.lanes[index].timed}
        self._untried = {index for index in python - self._wanted if not job.lanes[index].batch}

    def turn(self, runner: int, start: int, stop: int, pause_at: float) -> int:
        """As `Supervisor.turn`, but a new runner may warm up first."""
        if runner in self._rehearsed and self._seeds(runner, start, stop)[:1] == [self._rehearsed[runner]]:
            self._supervisor.retire(runner)  # it may remember the answer, which it found off the clock
            del self._rehearsed[runner]
        if runner in self._wanted and not self._crew.living(runner):
            self._warm_up(runner, start, stop)
        if runner in self._rehearsed:
            stop = self._before_rehearsed(runner, start, stop)
        reached = self._supervisor.turn(runner, start, stop, pause_at)
        if runner in self._untried and (played := self._board.rows_of(runner, start, reached)):
            self._untried.remove(runner)
            self._review(runner, played[0])
        return reached

    def _seeds(self, lane: int, start: int, stop: int) -> list[int]:
        return list(self._board.tasks[1, self._board.rows_of(lane, start, stop)])

    def _before_rehearsed(self, lane: int, start: int, stop: int) -> int:
        """The row at which a turn must end, so that another runner plays the case that this one has seen."""
        lanes, seeds = self._board.tasks[:2, start:stop]
        rows = np.flatnonzero((lanes == lane) & (seeds == self._rehearsed[lane]))
        return start + int(rows[0]) if len(rows) else stop

    def _warm_up(self, lane: int, start: int, stop: int) -> None:
        """Warm up a new runner that is to play these rows, and not on the first one's case."""
        seed = self._seed
        if len(cases := self._job.cases) > 1:
            if self._seeds(lane, start, stop)[:1] == [borrowed_seed(cases, seed)]:
                seed -= 1
            self._rehearsed[lane] = borrowed_seed(cases, seed)
        self._board.post_warm_up(lane, seed)
        self._supervisor.turn(lane, WARM_UP_ROW, WARM_UP_ROW + 1, inf)
        self._wanted.discard(lane)
        # One that hangs or crashes would do so again.
        if self._crew.living(lane):
            self._wanted.add(lane)

    def _review(self, lane: int, index: int) -> None:
        """Play a lane's very first rollout again if it was late, and so is a new runner's first on another seed."""
        if not self._is_late(lane, index):
            return
        self._supervisor.retire(lane)
        self._warm_up(lane, index, index + 1)
        if lane in self._wanted and self._board.row(WARM_UP_ROW)[ELAPSED] > self._job.lanes[lane].deadline:
            self._board.forget(index)
            while self._supervisor.turn(lane, index, index + 1, inf) == index:
                pass
            if not self._is_late(lane, index):
                return
        self._wanted.discard(lane)

    def _is_late(self, lane: int, index: int) -> bool:
        row = self._board.row(index)
        return row[STATUS] == Status.timeout and row[ELAPSED] >= self._job.lanes[lane].deadline
