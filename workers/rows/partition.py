"""The columns of a rollout, and how a finished batch becomes an Arrow partition."""

import json
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pairsweep.workers.rows import board as cell
from pairsweep.workers.rows.board import Board
from pairsweep.workers.rows.columns import maps, numbers, texts
from pairsweep.workers.spec.faults import Status
from pairsweep.workers.spec.job import Job, Lane
from pairsweep.workers.spec.layout import BatchTasks
from pairsweep.workers.system.machine import cpu_model

SCHEMA = pa.schema(
    {
        "policy": pa.string(),
        "seed": pa.int64(),
        "seed_set": pa.string(),
        "budget": pa.string(),
        "params": pa.string(),
        "problem": pa.string(),
        "training_run": pa.string(),
        "checkpoint": pa.string(),
        "status": pa.string(),
        "score": pa.float64(),
        "score_remainder": pa.float64(),
        "is_success": pa.bool_(),
        "reward": pa.float64(),
        "attempt": pa.int32(),
        "started_at": pa.float64(),
        "elapsed_ms": pa.float64(),
        "cpu_ms": pa.float64(),
        "simulations": pa.int64(),
        "transitions": pa.int64(),
        "steps": pa.int64(),
        "invalid_actions": pa.int64(),
        "slowest_decision_ms": pa.float64(),
        "late_decisions": pa.int64(),
        "peak_memory_mb": pa.float64(),
        "metrics": pa.map_(pa.string(), pa.float64()),
        "labels": pa.map_(pa.string(), pa.string()),
        "fail_reason": pa.string(),
        "traceback": pa.string(),
        "output": pa.binary(),
        "stderr": pa.binary(),
        "node": pa.string(),
        "cpu_model": pa.string(),
        "lane": pa.int32(),
        "position": pa.int64(),
        # Partitions of format 1 end before here. A new column goes last, and reads as null in older ones.
        "training_step": pa.int64(),
        "tied_batch": pa.int32(),
    }
)
_TYPES = dict(zip(SCHEMA.names, SCHEMA.types, strict=True))

# The board counts in seconds and bytes.
_MEASURES = {
    "score": (cell.SCORE, 1.0, np.float64),
    "score_remainder": (cell.REMAINDER, 1.0, np.float64),
    "is_success": (cell.SUCCESS, 1.0, np.bool_),
    "reward": (cell.REWARD, 1.0, np.float64),
    "elapsed_ms": (cell.ELAPSED, 1e3, np.float64),
    "cpu_ms": (cell.CPU, 1e3, np.float64),
    "simulations": (cell.SIMULATIONS, 1.0, np.int64),
    "transitions": (cell.TRANSITIONS, 1.0, np.int64),
    "steps": (cell.STEPS, 1.0, np.int64),
    "invalid_actions": (cell.INVALID_ACTIONS, 1.0, np.int64),
    "slowest_decision_ms": (cell.SLOWEST_DECISION, 1e3, np.float64),
    "late_decisions": (cell.LATE_DECISIONS, 1.0, np.int64),
    "peak_memory_mb": (cell.PEAK_MEMORY, 1e-6, np.float64),
    "tied_batch": (cell.TIED, 1.0, np.int32),
    "started_at": (cell.STARTED, 1.0, np.float64),
}


def read_partition(data: bytes) -> pa.RecordBatch:
    return pa.ipc.read_record_batch(pa.py_buffer(data), SCHEMA)


def lane_columns(lane: Lane) -> dict[str, str | None]:
    return {
        "policy": lane.policy.name,
        "budget": lane.budget.text if lane.budget else None,
        "params": json.dumps(lane.policy.params, ensure_ascii=False),
        "problem": lane.problem.name,
        "training_run": lane.policy.training_run,
        "checkpoint": lane.policy.checkpoint,
    }


def training_steps(lanes: Sequence[Lane]) -> pa.Array:
    steps = [lane.policy.training_step for lane in lanes]
    return numbers(np.array([step or 0 for step in steps], np.int64), np.array([step is not None for step in steps]))


def _measures(rows: NDArray[np.float64], ok: NDArray[np.bool_]) -> dict[str, pa.Array]:
    """The columns of numbers that some row has."""
    unknown = np.isnan(rows).T.copy()
    unknown[cell.SCORE] |= ~ok
    absent = np.asarray(unknown.all(axis=1))
    columns = {}
    for name, (index, factor, dtype) in _MEASURES.items():
        if absent[index]:
            continue
        values = rows[:, index] * factor
        if index == cell.STARTED:
            values += time.time() - time.monotonic()
        values[unknown[index]] = 0
        columns[name] = numbers(values.astype(dtype, copy=False), ~unknown[index])
    return columns


class PartitionWriter:
    def __init__(self, job: Job, node: str) -> None:
        self._statuses = texts([status.name for status in Status])
        named = [lane_columns(lane) for lane in job.lanes]
        self._by_lane = {name: texts([columns[name] for columns in named]) for name in named[0]}
        self._by_lane["training_step"] = training_steps(job.lanes)
        constants = {"seed_set": job.seed_set, "node": node, "cpu_model": cpu_model()}
        self._constants = {name: texts([text])[0] for name, text in constants.items()}
        self._blank: dict[str, pa.Array] = {}

    def write(self, board: Board, tasks: BatchTasks, count: int, attempt: int) -> pa.RecordBatch:
        """A copy of the first `count` rows of the board."""
        rows = board.rows[:count]
        statuses = rows[:, cell.STATUS].astype(np.int8)
        lane = numbers(tasks.lane[:count].astype(np.int32))
        columns = {
            "lane": lane,
            "position": numbers(tasks.position[:count]),
            "seed": numbers(tasks.seed[:count]),
            "attempt": numbers(np.full(count, attempt, np.int32)),
            "status": self._statuses.take(numbers(statuses)),
        }
        columns |= {name: v.take(lane) for name, v in self._by_lane.items() if v.null_count < len(v)}
        columns |= _measures(rows, statuses == Status.ok)

        noted: dict[str, list[Any]] = defaultdict(lambda: [None] * count)
        for index, note in board.notes():
            # A row may have been begun in the instant that its batch was cut short.
            if index < count:
                for name, value in note.items():
                    noted[name][index] = value
        for name, cells in noted.items():
            columns[name] = (maps if pa.types.is_map(_TYPES[name]) else texts)(cells, _TYPES[name])

        arrays = [columns[name] if name in columns else self._unchanging(name, count) for name in _TYPES]
        return pa.RecordBatch.from_arrays(arrays, schema=SCHEMA)

    def _unchanging(self, name: str, count: int) -> pa.Array:
        """A column of its constant, or of nulls. These are most of a row, so partitions share their memory."""
        if name not in self._blank or len(self._blank[name]) < count:
            is_constant = name in self._constants
            self._blank[name] = (
                pa.repeat(self._constants[name], count) if is_constant else pa.nulls(count, _TYPES[name])
            )
        return self._blank[name].slice(0, count)
