"""What rollouts recorded besides their scores, as one value for each seed."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pairsweep.orchestrator.scores.tallies import encoded
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.rows.columns import numbers, to_numpy
from pairsweep.workers.spec.words import FIRST_LINE_BYTES

_MOST_METRICS = 100
_MOST_VALUES = 2_000_000


def early_rows(run: Run, columns: Sequence[str], count: int) -> Iterator[pa.RecordBatch]:
    """A run's rows, until all those of its first `count` seeds have come. `columns` must include the position."""
    missing = count * len(run.plan.tasks.lanes)
    for rows in run.folder.read_rows(columns):
        yield rows
        missing -= int(np.count_nonzero(to_numpy(rows["position"]) < count))
        if not missing:
            return


def metrics_by_seed(run: Run, count: int) -> dict[str, NDArray[Any]]:
    """For each metric, a row for each problem and a column for each of the first `count` seeds.

    A seed has the value of the last lane that recorded one, and otherwise NaN or the empty text.
    """
    tasks = run.plan.tasks
    problem_of = np.array([key.problem for key in tasks.lane_keys])
    shape = len(tasks.problems), count
    most = min(_MOST_METRICS, max(1, _MOST_VALUES // (shape[0] * count)))
    values: dict[str, NDArray[Any]] = {}
    writers: dict[str, NDArray[np.int32]] = {}
    for rows in early_rows(run, ("metrics", "labels", "lane", "position"), count):
        for name, row, found in (*_entries(rows["metrics"]), *_entries(rows["labels"])):
            if name not in values and len(values) < most:
                values[name] = np.full(shape, "" if found.dtype == object else np.nan, found.dtype)
                writers[name] = np.full(shape, -1, np.int32)
            if name in values and values[name].dtype == found.dtype:
                lane = to_numpy(rows["lane"])[row]
                position = to_numpy(rows["position"])[row]
                kept = np.flatnonzero(position < count)
                np.maximum.at(writers[name], (problem_of[lane[kept]], position[kept]), lane[kept])
                kept = kept[writers[name][problem_of[lane[kept]], position[kept]] == lane[kept]]
                values[name][problem_of[lane[kept]], position[kept]] = found[kept]
    return {name: own.astype(str) if own.dtype == object else own for name, own in values.items()}


def metric_of(rows: pa.RecordBatch, name: str) -> NDArray[np.float64]:
    """A metric for each row, with 0 where the row has none."""
    values = np.zeros(len(rows))
    for key, row, found in _entries(rows["metrics"]):
        if key == name:
            values[row] = found
    return values


def _entries(column: pa.MapArray) -> list[tuple[str, NDArray[np.intp], NDArray[Any]]]:
    """Each key of a map column, with the rows that have it and their values."""
    offsets = to_numpy(column.offsets)
    if not len(column) or offsets[0] == offsets[-1]:
        return []
    codes, names = encoded(column.keys[offsets[0] : offsets[-1]])
    found = []
    for code, name in enumerate(names[:_MOST_METRICS]):
        entries = np.flatnonzero(codes == code) + offsets[0]
        items = column.items.take(numbers(entries))
        if pa.types.is_string(items.type):
            labels, texts = encoded(items)
            values = np.array([text[:FIRST_LINE_BYTES] for text in texts], object)[labels]
        else:
            values = to_numpy(items)
        found.append((name, offsets.searchsorted(entries, "right") - 1, values))
    return found
