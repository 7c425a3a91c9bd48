"""Copying reused rollouts into a run. Rows that it has already are skipped, so a kill does no harm."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from pairsweep.orchestrator.errors import PairsweepError
from pairsweep.orchestrator.freeze.reuse import matching_lanes, seed_positions
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.rows.columns import numbers, texts, to_numpy
from pairsweep.workers.rows.partition import lane_columns


def copy_reused(run: Run) -> None:
    """The caller holds the run's lock."""
    plan = run.plan
    lanes = np.flatnonzero([lane.policy.name in plan.reused for lane in plan.tasks.lanes])
    # Reused lanes come last.
    first = int(lanes[0])
    have = np.zeros((len(lanes), len(plan.tasks.seeds.values)), dtype=bool)
    for rows in run.folder.read_rows(("lane", "position")):
        lane = to_numpy(rows["lane"])
        position = to_numpy(rows["position"])
        have[lane[lane >= first] - first, position[lane >= first]] = True
    if have.all():
        return
    committer = run.folder.committer()
    for path in dict.fromkeys(plan.reused.values()):
        try:
            source = Run.open(run.home / path)
            matches = matching_lanes(plan, source.plan, [name for name in plan.reused if plan.reused[name] == path])
            pairs = {ours: theirs for found in matches.values() for ours, theirs in found.items()}
            for rows in source.folder.read_rows():
                if copies := list(_copies(plan, rows, pairs, have, first)):
                    committer.commit(copies)
        except PairsweepError as error:
            notice(f"Running what was to be reused, since {error}")


def _copies(
    plan: Plan, rows: pa.RecordBatch, pairs: dict[int, int], have: np.ndarray, first: int
) -> Iterator[pa.RecordBatch]:
    """The rows that the run lacks, under its own names and numbers."""
    their_lanes = to_numpy(rows["lane"])
    positions = seed_positions(plan, to_numpy(rows["seed"]))
    for ours, theirs in pairs.items():
        chosen = np.flatnonzero((their_lanes == theirs) & (positions >= 0))
        chosen = chosen[~have[ours - first, positions[chosen]]]
        if not len(chosen):
            continue
        lane = plan.tasks.lanes[ours]
        taken = rows.take(numbers(chosen))
        names = lane_columns(lane) | {"seed_set": plan.tasks.seed_set}
        columns: dict[str, Any] = {name: pa.repeat(texts([text])[0], len(chosen)) for name, text in names.items()}
        columns |= {"lane": numbers(np.full(len(chosen), ours, np.int32)), "position": numbers(positions[chosen])}
        arrays = [columns[name] if name in columns else taken[name] for name in rows.schema.names]
        yield pa.RecordBatch.from_arrays(arrays, schema=rows.schema)
