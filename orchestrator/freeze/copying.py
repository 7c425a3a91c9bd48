"""Copying reused rollouts into a run. Rows that it has already are skipped, so a kill does no harm."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from pairsweep.orchestrator.errors import PairsweepError
from pairsweep.orchestrator.freeze.reads import RunReads
from pairsweep.orchestrator.freeze.reuse import lanes_and_seeds
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan.model import Copied, Plan
from pairsweep.orchestrator.plan.positions import seed_positions, within
from pairsweep.orchestrator.plan.seeds import count
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.rows.columns import numbers, texts, to_numpy
from pairsweep.workers.rows.partition import lane_columns, training_steps
from pairsweep.workers.spec.layout import Integers


def copy_reused(run: Run) -> None:
    """Copy what the plan reuses and the run lacks. The caller holds the run's lock."""
    plan = run.plan
    lane, seed = lanes_and_seeds(run)
    by_run: dict[tuple[str, str], list[Copied]] = {}
    for copied in plan.copies:
        present = np.count_nonzero(within(seed[np.isin(lane, list(copied.lanes))], copied.seeds))
        if present < len(copied.lanes) * count(copied.seeds):
            by_run.setdefault((copied.run, copied.id), []).append(copied)
    if not by_run:
        return
    committer = run.folder.committer()
    have = {index: seed[lane == index] for copied in plan.copies for index in copied.lanes}
    for (path, plan_id), copies in by_run.items():
        try:
            source = Run.open(run.home / path)
            if source.plan.id != plan_id:
                raise PairsweepError(f"{path} is another run now.")
            RunReads(source).carry({ours: theirs for one in copies for ours, theirs in one.lanes.items()}, run)
            for rows in source.folder.read_rows():
                if batches := [batch for copied in copies for batch in _renamed(plan, rows, copied, have)]:
                    committer.commit(batches)
        except PairsweepError as error:
            notice(f"Running what was to be reused, since {error}")


def _renamed(plan: Plan, rows: pa.RecordBatch, copied: Copied, have: dict[int, Integers]) -> Iterator[pa.RecordBatch]:
    """The rows that the run lacks, under its own names and numbers. `have` holds each lane's seeds."""
    their_lanes = to_numpy(rows["lane"])
    seeds = to_numpy(rows["seed"])
    wanted = within(seeds, copied.seeds)
    for ours, theirs in copied.lanes.items():
        chosen = np.flatnonzero((their_lanes == theirs) & wanted)
        chosen = chosen[~np.isin(seeds[chosen], have[ours])]
        if not len(chosen):
            continue
        taken = rows.take(numbers(chosen))
        names = lane_columns(plan.tasks.lanes[ours]) | {"seed_set": plan.tasks.seed_set}
        columns: dict[str, Any] = {name: pa.repeat(texts([text])[0], len(chosen)) for name, text in names.items()}
        columns["training_step"] = pa.repeat(training_steps([plan.tasks.lanes[ours]])[0], len(chosen))
        columns["lane"] = numbers(np.full(len(chosen), ours, np.int32))
        columns["position"] = numbers(seed_positions(plan, seeds[chosen]))
        arrays = [columns[name] if name in columns else taken[name] for name in rows.schema.names]
        yield pa.RecordBatch.from_arrays(arrays, schema=rows.schema)
