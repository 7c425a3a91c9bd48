"""A run's rows, put in planned order: a row of each matrix for a lane, and a column for a seed."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from pairsweep.orchestrator.errors import BadInput, PairsweepError
from pairsweep.orchestrator.scores.model import Labels
from pairsweep.orchestrator.scores.tallies import MAXIMA, SUMS, Causes, Counters, Nodes, encoded
from pairsweep.orchestrator.store.run import Run
from pairsweep.stats.scores import Floats
from pairsweep.workers.rows.columns import numbers, to_numpy
from pairsweep.workers.spec.faults import Status
from pairsweep.workers.spec.layout import Integers
from pairsweep.workers.spec.text import suggestion

_STATUSES = ["", *(status.name for status in Status)]
_NUMBERS = ("elapsed_ms", "cpu_ms", "attempt", *SUMS, *MAXIMA)
_UNBUDGETED = "unbudgeted_transitions"
_TEXTS = ("node", "cpu_model")
_COLUMNS = ("lane", "position", "status", "score", "score_remainder", "fail_reason", "traceback", *_NUMBERS, *_TEXTS)
_GROUPING_COLUMNS = ("seed", "problem", *_NUMBERS, *_TEXTS)


class Rows:
    def __init__(self, run: Run, by: str | None) -> None:
        lanes = run.plan.tasks.lanes
        # Only as wide as the run has come. Pages of zeros take no memory until they are written.
        ends = (to_numpy(rows["position"]).max(initial=-1) + 1 for rows in run.folder.read_rows(["position"]))
        self._shape = len(lanes), int(max(ends, default=0))
        self._matrices: dict[str, NDArray[Any]] = {}
        self._by = by
        self._labels = {"": 0}
        self._metric_names: dict[str, None] = {}
        names = {name: index for index, name in enumerate({lane.policy.name: None for lane in lanes})}
        self.causes = Causes(np.array([names[lane.policy.name] for lane in lanes]))
        self.counters = Counters(len(lanes))
        self.nodes = Nodes(len(lanes))
        self.finished = self.retried = 0
        # Built-in baselines, such as one-step greedy, look ahead without claiming to spend a budget.
        self._own_agents = np.array([lane.policy.traits.plays_in_world and not lane.policy.built_in for lane in lanes])
        self._planners = bool(self._own_agents.any() and run.plan.sweep.budgets)
        self._read(run)

    def _read(self, run: Run) -> None:
        by = self._by
        more: tuple[str, ...] = ()
        if by is not None:
            more = ("metrics", "labels", "seed", "problem")
        elif self._planners:
            more = ("metrics",)
        for rows in run.folder.read_rows(_COLUMNS + more):
            self._add(rows)
        if np.count_nonzero(self._matrix("status", np.uint8)) != self.finished:
            raise PairsweepError(f"{run.folder.rollouts} holds some rollouts twice. Was a file copied into it?")
        if by is not None and self.finished and not {"number", "label"} & self._matrices.keys():
            known = [name for name in (*self._metric_names, *_GROUPING_COLUMNS) if name != by]
            raise BadInput(f'--by: no rollout of {run.path} recorded "{by}". {suggestion(by, known)}')

    def _matrix(self, name: str, dtype: DTypeLike = np.float64) -> NDArray[Any]:
        if name not in self._matrices:
            self._matrices[name] = np.zeros(self._shape, dtype)
        return self._matrices[name]

    def _add(self, rows: pa.RecordBatch) -> None:
        # A live run may have gone further since its width was measured.
        if not (within := to_numpy(rows["position"]) < self._shape[1]).all():
            rows = rows.filter(numbers(within))
        if not len(rows):
            return
        lane = to_numpy(rows["lane"]).astype(np.int64)
        position = to_numpy(rows["position"])
        cells = lane * self._shape[1] + position
        score = to_numpy(rows["score"])
        self.finished += len(rows)
        self.retried += int(np.count_nonzero(to_numpy(rows["attempt"]) > 1))
        self._matrix("score").ravel()[cells] = score
        self._matrix("elapsed_ms", np.float32).ravel()[cells] = to_numpy(rows["elapsed_ms"])
        statuses = self._matrix("status", np.uint8).ravel()
        statuses[cells] = _STATUSES.index("ok")
        if rows["score"].null_count:
            failed = np.flatnonzero(np.isnan(score))
            codes, names = encoded(rows["status"].take(numbers(failed)))
            statuses[cells[failed]] = np.array([_STATUSES.index(name) for name in names])[codes]
            self.causes.add(rows, failed, lane, position)
        if rows["score_remainder"].null_count < len(rows):
            self._matrix("remainder").ravel()[cells] = to_numpy(rows["score_remainder"], 0)
        self.counters.add(rows, lane)
        self.nodes.add(rows, lane)
        if self._by in _GROUPING_COLUMNS:
            self._add_by(rows[self._by], cells)
        if self._planners and (found := self._entries(rows["metrics"], _UNBUDGETED)):
            transitions = np.where(self._own_agents[lane[found[1]]], to_numpy(found[0]), np.nan)
            self.counters.add_column(_UNBUDGETED, lane[found[1]], transitions)
        for name in ("metrics", "labels"):
            if self._by is not None and (found := self._entries(rows[name], self._by)):
                self._add_by(found[0], cells[found[1]])

    def _entries(self, column: pa.MapArray, key: str) -> tuple[pa.Array, Integers] | None:
        """The values under a key, and the rows that have them."""
        offsets = to_numpy(column.offsets)
        codes, names = encoded(column.keys[offsets[0] : offsets[-1]])
        self._metric_names |= dict.fromkeys(names)
        if key not in names:
            return None
        entries = np.flatnonzero(codes == names.index(key)) + offsets[0]
        return column.items.take(numbers(entries)), offsets.searchsorted(entries, "right") - 1

    def _add_by(self, values: pa.Array, cells: Integers) -> None:
        if values.null_count == len(values):
            return
        if pa.types.is_string(values.type):
            codes, names = encoded(values)
            own = [self._labels.setdefault(name, len(self._labels)) for name in names]
            self._matrix("label", np.int32).ravel()[cells] = np.array([*own, 0])[codes]
        else:
            self._matrix("number").ravel()[cells] = to_numpy(values)
            self._matrix("has_number", np.bool_).ravel()[cells] = True

    def prefix(self, lane: int) -> int:
        """How many of the lane's seeds are finished before its first hole."""
        statuses = self._matrix("status", np.uint8)[lane]
        return len(statuses) if statuses.all() else int(statuses.argmin())

    def columns(self, lane: int, count: int) -> dict[str, Any]:
        """The fields of the lane's series, over its first `count` seeds."""
        remainders = self._matrices.get("remainder")
        return {
            "scores": self._matrix("score")[lane, :count],
            "statuses": Labels(self._matrix("status", np.uint8)[lane], _STATUSES),
            "elapsed_ms": self._matrix("elapsed_ms", np.float32)[lane, :count],
            "remainders": None if remainders is None else remainders[lane, :count],
            "by": self._by_values(lane, count),
            "counters": self.counters.of(lane),
        }

    def _by_values(self, lane: int, count: int) -> Floats | Labels | None:
        if "number" in self._matrices:
            values = self._matrices["number"][lane, :count]
            values[~self._matrices["has_number"][lane, :count]] = np.nan
            return values
        return Labels(self._matrices["label"][lane, :count], list(self._labels)) if "label" in self._matrices else None
