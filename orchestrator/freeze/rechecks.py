"""Playing a few stored rollouts again. A policy that does not repeat them depends on the clock, or on chance."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.plan.positions import within
from pairsweep.orchestrator.plan.seeds import Spans
from pairsweep.orchestrator.store.partitions import Committer, read_rows
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.rows.columns import numbers, to_numpy
from pairsweep.workers.spec.layout import Integers

_FEWEST = 4
_MOST = 40
# One seed in this many is played again.
_ONE_IN = 25
# How far a search got shows the clock even where the score is only a win or a loss.
OUTCOME = ("status", "score", "score_remainder", "simulations", "transitions", "steps")

Outcomes = dict[tuple[int, int], tuple[Any, ...]]


def seeds_to_recheck(sources: Iterable[tuple[Run, Collection[int], Spans]]) -> list[int]:
    """Pick among the seeds of some runs' lanes: that of the slowest rollout, and others evenly spread."""
    seeds = []
    times = []
    for run, lanes, spans in sources:
        for rows in run.folder.read_rows(("seed", "elapsed_ms", "lane")):
            seed = to_numpy(rows["seed"])
            wanted = np.isin(to_numpy(rows["lane"]), list(lanes)) & within(seed, spans)
            seeds.append(seed[wanted])
            times.append(to_numpy(rows["elapsed_ms"], 0)[wanted])
    every = np.concatenate(seeds)
    # It is a timeout if there was one, and otherwise the likeliest to become one.
    slowest = int(every[np.concatenate(times).argmax()])
    others = np.setdiff1d(every, [slowest])
    count = min(len(others), int(np.clip((len(others) + 1) // _ONE_IN, _FEWEST, _MOST)) - 1)
    return sorted([slowest, *others[np.linspace(0, len(others) - 1, count).astype(int)].tolist()])


def choose_rechecks(plan: Plan, sources: Sequence[Run]) -> dict[str, list[int]]:
    """The seeds that each reused policy plays again. `sources` has the run of each of the plan's copies."""
    groups: dict[tuple[str, ...], list[tuple[Run, Collection[int], Spans]]] = {}
    for copied, run in zip(plan.copies, sources, strict=True):
        names = tuple(dict.fromkeys(plan.tasks.lanes[lane].policy.name for lane in copied.lanes))
        groups.setdefault(names, []).append((run, set(copied.lanes.values()), copied.seeds))
    # Policies that were copied together share their seeds, since a block runs whole or not at all.
    chosen = {names: seeds_to_recheck(own) for names, own in groups.items() if not set(names) & set(plan.clocked)}
    return {name: seeds for names, seeds in chosen.items() for name in names}


def outcomes(batches: Iterable[pa.RecordBatch], seeds: Collection[int]) -> Outcomes:
    """How the rollouts on these seeds ended, by lane and seed."""
    found = {}
    for rows in batches:
        for row in rows.filter(numbers(np.isin(to_numpy(rows["seed"]), list(seeds)))).to_pylist():
            # A killed rollout's counters depend on when the kill landed.
            columns = OUTCOME if row["status"] == "ok" else ("status",)
            found[row["lane"], row["seed"]] = tuple(row[name] for name in columns)
    return found


def stored_outcomes(run: Run, seeds: Collection[int]) -> Outcomes:
    return outcomes(run.folder.read_rows(("seed", "lane", *OUTCOME)), seeds)


def unrepeatable(run: Run) -> set[str]:
    """The run's reused policies that are known not to repeat themselves."""
    plan = run.plan
    again = _played_again(run)
    first = stored_outcomes(run, {seed for _, seed in again}) if again else {}
    lanes = {lane for (lane, seed), outcome in again.items() if first.get((lane, seed)) != outcome}
    return {*plan.clocked, *(plan.tasks.lanes[lane].policy.name for lane in lanes)}


def pending_rechecks(run: Run) -> set[tuple[int, int]]:
    """The lanes and seeds that are still to be played again."""
    plan = run.plan
    if not plan.rechecks:
        return set()
    lanes = enumerate(plan.tasks.lanes)
    planned = {(index, seed) for index, lane in lanes for seed in plan.rechecks.get(lane.policy.name, ())}
    return planned - _played_again(run).keys()


def _played_again(run: Run) -> Outcomes:
    seeds = {seed for own in run.plan.rechecks.values() for seed in own}
    return outcomes(read_rows(run.folder.rechecks, ("seed", "lane", *OUTCOME)), seeds)


class Rechecker:
    """Has the driver play the pending rechecks as if their rows were missing, and keeps the new rows apart."""

    def __init__(self, run: Run) -> None:
        self._run = run
        pending = pending_rechecks(run)
        # A row that could not be copied is simply missing, and `resume` checks it afterwards.
        self._cells = pending & stored_outcomes(run, {seed for _, seed in pending}).keys()
        self._committers: tuple[Committer, Committer] | None = None

    def __len__(self) -> int:
        return len(self._cells)

    def other_rows(self) -> Iterator[pa.RecordBatch]:
        """The run's rows, without those that are to be played again."""
        for rows in self._run.folder.read_rows():
            yield rows.filter(numbers(~self._is_recheck(rows)))

    def commit(self, batches: list[pa.RecordBatch]) -> None:
        folder = self._run.folder
        if not self._committers:
            folder.rechecks.mkdir(exist_ok=True)
            self._committers = folder.committer(), Committer(folder.rechecks)
        marks = [self._is_recheck(rows) for rows in batches]
        for committer, wanted in zip(self._committers, (False, True), strict=True):
            parts = [rows.filter(numbers(mark == wanted)) for rows, mark in zip(batches, marks, strict=True)]
            if any(map(len, parts)):
                committer.commit(parts)

    def _is_recheck(self, rows: pa.RecordBatch) -> NDArray[np.bool_]:
        lanes: Integers = to_numpy(rows["lane"])
        seeds: Integers = to_numpy(rows["seed"])
        marks = np.isin(seeds, [seed for _, seed in self._cells])
        for row in np.flatnonzero(marks):
            marks[row] = (int(lanes[row]), int(seeds[row])) in self._cells
        return marks
