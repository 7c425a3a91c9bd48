"""A run's rows, put in planned order: a row of each matrix for a lane, and a column for a seed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from pairsweep.orchestrator.errors import PairsweepError
from pairsweep.orchestrator.scores.features import Values, from_first_lines, unknown_feature
from pairsweep.orchestrator.scores.games import GameNumbers
from pairsweep.orchestrator.scores.metrics import metric_of
from pairsweep.orchestrator.scores.model import Labels
from pairsweep.orchestrator.scores.tallies import MAXIMA, SUMS, Causes, Counters, Nodes, encoded
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.rows.columns import numbers, to_numpy
from pairsweep.workers.spec.faults import Status
from pairsweep.workers.spec.job import LUCK, LUCK_MS
from pairsweep.workers.spec.layout import Integers
from pairsweep.workers.spec.matches import GAME
from pairsweep.workers.spec.words import FIRST_LINE

_STATUSES = ["", *(status.name for status in Status)]
_NUMBERS = ("elapsed_ms", "cpu_ms", "attempt", *SUMS, *MAXIMA)
_UNBUDGETED = "unbudgeted_transitions"
_TEXTS = ("node", "cpu_model")
_COLUMNS = ("lane", "position", "status", "score", "score_remainder", "fail_reason", "traceback", *_NUMBERS, *_TEXTS)
_GROUPING_COLUMNS = ("seed", "problem", *_NUMBERS, *_TEXTS)


class Rows:
    def __init__(self, run: Run, features: Sequence[str] = (), first_line: Sequence[str] = ()) -> None:
        """`features` are the metrics to keep for each seed. `first_line` names the values that begin an input."""
        lanes = run.plan.tasks.lanes
        # Only as wide as the run has come. Pages of zeros take no memory until they are written.
        ends = (to_numpy(rows["position"]).max(initial=-1) + 1 for rows in run.folder.read_rows(["position"]))
        self._shape = len(lanes), int(max(ends, default=0))
        self._matrices: dict[str, NDArray[Any]] = {}
        self._features = features
        self._first_line = first_line
        self._recorded = {FIRST_LINE if name in first_line else name for name in features}
        # For each of those that is text, the code of each of its values.
        self._labels: dict[str, dict[str, int]] = {}
        self._metric_names: dict[str, None] = {}
        names = {name: index for index, name in enumerate({lane.policy.name: None for lane in lanes})}
        self.causes = Causes(np.array([names[lane.policy.name] for lane in lanes]))
        self.counters = Counters(len(lanes))
        self.nodes = Nodes(len(lanes))
        self.finished = self.retried = 0
        # Built-in baselines, such as one-step greedy, look ahead without claiming to spend a budget.
        self._own_agents = np.array([lane.policy.traits.plays_in_world and not lane.policy.built_in for lane in lanes])
        self._planners = bool(self._own_agents.any() and run.plan.sweep.budgets)
        self._lucky = [bool(lane.problem.luck) for lane in lanes]
        self._is_match = run.plan.tasks.is_match
        self._read(run)
        self._game_numbers = GameNumbers(list(self._labels.get(GAME, [""])), run.plan.seen_games)

    def _read(self, run: Run) -> None:
        more: tuple[str, ...] = ()
        if self._features or self._is_match:
            more = ("metrics", "labels", "seed", "problem")
        elif self._planners or any(self._lucky):
            more = ("metrics",)
        for rows in run.folder.read_rows(_COLUMNS + more):
            self._add(rows)
        if np.count_nonzero(self._matrix("status", np.uint8)) != self.finished:
            raise PairsweepError(f"{run.folder.rollouts} holds some rollouts twice. Was a file copied into it?")
        for name in self._features:
            source = FIRST_LINE if name in self._first_line else name
            if self.finished and not {f"number {source}", f"label {source}"} & self._matrices.keys():
                known = [*self._first_line, *self._metric_names, *_GROUPING_COLUMNS]
                raise unknown_feature(name, f"rollout of {run.path}", known)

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
        self._add_luck(rows, lane, cells)
        for feature in self._recorded | ({GAME} if self._is_match else set()):
            self._add_feature(feature, rows, cells)
        if self._planners and (found := self._entries(rows["metrics"], _UNBUDGETED)):
            transitions = np.where(self._own_agents[lane[found[1]]], to_numpy(found[0]), np.nan)
            self.counters.add_columns(lane[found[1]], {_UNBUDGETED: transitions})

    def _add_luck(self, rows: pa.RecordBatch, lane: Integers, cells: Integers) -> None:
        if not any(self._lucky):
            return
        self._matrix(LUCK).ravel()[cells] = metric_of(rows, LUCK)
        self.counters.add_columns(lane, {LUCK_MS: metric_of(rows, LUCK_MS)})

    def _add_feature(self, name: str, rows: pa.RecordBatch, cells: Integers) -> None:
        if name in _GROUPING_COLUMNS:
            self._add_values(name, rows[name], cells)
        for column in ("metrics", "labels"):
            if found := self._entries(rows[column], name):
                self._add_values(name, found[0], cells[found[1]])

    def _entries(self, column: pa.MapArray, key: str) -> tuple[pa.Array, Integers] | None:
        """The values under a key, and the rows that have them."""
        offsets = to_numpy(column.offsets)
        codes, names = encoded(column.keys[offsets[0] : offsets[-1]])
        self._metric_names |= dict.fromkeys(names)
        if key not in names:
            return None
        entries = np.flatnonzero(codes == names.index(key)) + offsets[0]
        return column.items.take(numbers(entries)), offsets.searchsorted(entries, "right") - 1

    def _add_values(self, feature: str, values: pa.Array, cells: Integers) -> None:
        if values.null_count == len(values):
            return
        if pa.types.is_string(values.type):
            codes, names = encoded(values)
            labels = self._labels.setdefault(feature, {"": 0})
            own = [labels.setdefault(name, len(labels)) for name in names]
            self._matrix(f"label {feature}", np.int32).ravel()[cells] = np.array([*own, 0])[codes]
        else:
            self._matrix(f"number {feature}").ravel()[cells] = to_numpy(values)
            self._matrix(f"known {feature}", np.bool_).ravel()[cells] = True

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
            "luck": self._matrix(LUCK)[lane, :count] if self._lucky[lane] else None,
            **(self._game_numbers.of(self._matrix(f"label {GAME}", np.int32)[lane, :count]) if self._is_match else {}),
            "features": {name: self._feature(name, lane, count) for name in self._features},
            "counters": self.counters.of(lane),
        }

    def _feature(self, name: str, lane: int, count: int) -> Values:
        if name in self._first_line:
            return from_first_lines(self._texts(FIRST_LINE, lane, count), self._first_line.index(name))
        if name in self._labels and f"number {name}" not in self._matrices:
            return self._texts(name, lane, count)
        known = self._matrix(f"known {name}", np.bool_)[lane, :count]
        return np.where(known, self._matrix(f"number {name}")[lane, :count], np.nan)

    def _texts(self, name: str, lane: int, count: int) -> Labels:
        return Labels(self._matrix(f"label {name}", np.int32)[lane, :count], list(self._labels.get(name, [""])))
