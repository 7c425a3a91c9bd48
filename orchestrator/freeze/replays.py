"""Programs and native code can read what pairsweep cannot see. So they must repeat stored rollouts, or be refused."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import replace
from enum import Enum, auto
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.reads import RunReads
from pairsweep.orchestrator.freeze.rechecks import OUTCOME, Outcomes, outcomes, stored_outcomes
from pairsweep.orchestrator.freeze.site import site_for
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.store.rounds import begun_rounds
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.text import listing
from pairsweep.workers.rows.columns import numbers, to_numpy
from pairsweep.workers.slot.slot import Slot
from pairsweep.workers.spec.faults import Lost, SetupFault
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.layout import Batch, Layout
from pairsweep.workers.spec.matches import rival
from pairsweep.workers.spec.reads import Read
from pairsweep.workers.spec.text import one_line
from pairsweep.workers.spec.variables import IGNORED
from pairsweep.workers.system.machine import cpu_model

SKIP = "PAIRSWEEP_SKIP_REPLAY"
# Of each table of the sweep, so many lanes are played, each on so many seeds, or on as many as took so long.
_LANES = 4
_SEEDS = 8
_SECONDS = 3
# A new outcome that comes this often on end is not chance.
_TO_BE_SURE = 5
_LATE = ("timeout", "memory")


class _Result(Enum):
    repeats = auto()
    differs = auto()
    # It does not repeat itself today either, or cannot be played.
    unknown = auto()


def unseen_change(
    run: Run, lanes: Iterable[int] | None = None, project: Path | None = None, *, always: bool = False
) -> str | None:
    """Say why some lanes, by default all, may no longer be what they were, and the mend.

    Plays a few tasks of each that gives a reason for doubt, or `always`.
    """
    if os.environ.get(SKIP) or run.plan.environment.pool == "cluster":
        return None
    if run.plan.tuning:  # its rows are in rounds, of which the first has the oldest
        if not (rounds := begun_rounds(run)):
            return None
        run, lanes = rounds[0].run, None
    reads = RunReads(run, project)
    every = _playable(run, lanes)
    doubted = [lane for lane in every if always or reads.is_opaque(lane) or reads.inherited_changes(lane)]
    samples = _samples(run, doubted)
    _announce(run, samples)
    for lane, stored in samples:
        name = one_line(run.plan.tasks.lanes[lane].policy.name)
        result = _replayed(run, lane, stored, project)
        if result is not _Result.repeats and (variables := reads.inherited_changes(lane)):
            return _about_variables(name, sorted(variables), result)
        # Another CPU may round differently.
        if result is _Result.differs and run.plan.environment.cpu_model == cpu_model():
            return (
                f"{name} no longer repeats its stored rollouts, so a file or variable that its program or native code "
                f"reads has changed.\nRestore it, or start a new run. "
                f"If only chance or the clock is to blame, set {SKIP}=1."
            )
    return None


def _announce(run: Run, samples: list[tuple[int, Outcomes]]) -> None:
    if names := list(dict.fromkeys(run.plan.tasks.lanes[lane].policy.name for lane, _ in samples)):
        notice(one_line(f"Playing a few rollouts of {listing(names)} again, as a check"))


def _playable(run: Run, lanes: Iterable[int] | None) -> set[int]:
    """In a match, only those whose rivals are among them too."""
    every = set(range(len(run.plan.tasks.lanes)) if lanes is None else lanes)
    return every & set(map(rival, every)) if run.plan.tasks.is_match else every


def _about_variables(name: str, variables: list[str], result: _Result) -> str:
    changed = f"{listing([f'${one_line(variable)}' for variable in variables], 10)} changed, and {name}"
    if result is _Result.differs:
        return f"{changed} no longer repeats its stored rollouts.\nRestore them and its files, or start a new run."
    return (
        f"{changed} may read any variable. It does not repeat its rollouts, so that cannot be tested.\n"
        f"Set them as they were, or if they cannot change a score:\n  export {IGNORED}="
        + one_line(",".join(filter(None, [os.environ.get(IGNORED), *variables])))
    )


def _samples(run: Run, lanes: list[int]) -> list[tuple[int, Outcomes]]:
    """A few of these lanes that have rows, each with how a few of its rollouts ended."""
    if not lanes or not (batches := list(run.folder.read_rows(("seed", "lane", "elapsed_ms", *OUTCOME)))):
        return []
    table = pa.Table.from_batches(batches).combine_chunks().to_batches()[0]
    # Whether a rollout is late says more about the machine than about what it read.
    table = table.filter(numbers(np.array([status not in _LATE for status in table["status"].to_pylist()])))
    lane_of = to_numpy(table["lane"])
    by_place = defaultdict(list)
    for lane in np.intersect1d(lanes, lane_of).tolist():
        by_place[run.plan.tasks.lanes[lane].policy.place].append(lane)
    chosen = [lane for own in by_place.values() for lane in spread(own, _LANES)]
    return [(lane, _sample(table.filter(numbers(lane_of == lane)))) for lane in chosen]


def _sample(rows: pa.RecordBatch) -> Outcomes:
    seconds = to_numpy(rows["elapsed_ms"], 0).mean() / 1e3
    count = int(np.clip(_SECONDS / max(seconds, 1e-3), 1, _SEEDS))
    return outcomes([rows], spread(np.sort(to_numpy(rows["seed"])).tolist(), count))


def spread(values: list[int], count: int) -> list[int]:
    return [values[at] for at in np.linspace(0, len(values) - 1, min(count, len(values))).astype(int)]


def _replayed(run: Run, lane: int, stored: Outcomes, project: Path | None) -> _Result:
    with suppress(SetupFault, Lost, BadInput), closing(Replayer(run, lane, [s for _, s in stored], project)) as player:
        for key, outcome in stored.items():
            _, seed = key
            now = outcomes([player.play(seed)], [seed])[key]
            if now != outcome:
                again = (outcomes([player.play(seed)], [seed])[key] for _ in range(_TO_BE_SURE - 1))
                is_steady = now[0] not in _LATE and all(other == now for other in again)
                return _Result.differs if is_steady else _Result.unknown
        return _Result.repeats
    return _Result.unknown


def repeats_itself(run: Run, lane: int, seeds: list[int]) -> bool:
    """Whether a lane repeats its rows on these seeds, so many times on end that it is not chance."""
    seeds = spread(seeds, _SEEDS)
    stored = stored_outcomes(run, seeds).items()
    with suppress(SetupFault, Lost, BadInput), closing(Replayer(run, lane, seeds)) as player:
        return all(outcomes([player.play(seed)], seeds).items() <= stored for seed in islice(cycle(seeds), _SEEDS))
    return False


class Replayer:
    """Plays one of a run's lanes on a slot of this machine, with the run's own code and off the record."""

    def __init__(
        self, run: Run, lane: int, seeds: list[int], project: Path | None = None, job: Job | None = None
    ) -> None:
        """`job` stands for the run's. If it has a journal, `reads` gathers what is read."""
        plan = run.plan
        job = job or run.job(project)
        self.reads: list[Read] = []
        self._seeds = sorted(seeds)
        # A stage for each lane, or for the two of a game, so that its tasks are numbered one after another.
        self._width = 2 if job.is_match else 1
        layout = job.layout.only(self._seeds)
        if job.is_match:
            layout = Layout(self._seeds, [[2]] * (len(job.lanes) // 2), job.layout.timed)
        self._first = (lane - lane % self._width) * len(seeds)
        site = site_for(plan.sweep, job.home, plan.environment.packages)
        self._slot = Slot(replace(job, layout=layout, site=site), "", os.environ)
        self._slot.serve_only(lane)

    def play(self, seed: int) -> pa.RecordBatch:
        task = self._first + self._seeds.index(seed) * self._width
        result = self._slot.run(Batch(task, task + self._width))
        self.reads += [sighting.read for sighting in result.sightings]
        return result.rows

    def close(self) -> None:
        self._slot.close()
