"""The figures of a run that need no pairing, summed as its rows stream past."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pairsweep.orchestrator.scores.facts import NodeSpeed
from pairsweep.orchestrator.scores.model import Counter
from pairsweep.stats.scores import Floats
from pairsweep.workers.rows.columns import numbers, to_numpy
from pairsweep.workers.spec.layout import Integers

SUMS = ("simulations", "transitions", "steps", "invalid_actions", "late_decisions", "reward", "is_success")
MAXIMA = ("slowest_decision_ms", "peak_memory_mb", "tied_batch")
_MOST_CAUSES = 10_000
# Arrays come first and go whole, since numpy pads and shortens them by their contents.
_PARTICULARS = (
    r"""\[[-+\d.,e \[\]]*(?:(?:nan|inf)[-+\d.,e \[\]]*)*\]|0x[0-9a-f]+|-?\d[\d.,]*(e[+-]?\d+)?|'[^']*'|"[^"]*\""""
)


def encoded(column: pa.Array) -> tuple[NDArray[np.int32], list[str]]:
    """A text column as positions in a list. A null is -1."""
    found = column.dictionary_encode()
    return to_numpy(found.indices, -1), found.dictionary.to_pylist()


class Counters:
    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
        self._columns: dict[str, Floats] = {}

    def add(self, rows: pa.RecordBatch, lane: Integers) -> None:
        columns = {name: to_numpy(rows[name]) for name in SUMS + MAXIMA if rows[name].null_count < len(rows)}
        # Rates divide by the time of just those rollouts that they count.
        elapsed = to_numpy(rows["elapsed_ms"])
        if "simulations" in columns:
            columns["simulating_ms"] = elapsed + 0 * columns["simulations"]
        columns["cpu_ms"] = to_numpy(rows["cpu_ms"]) + 0 * to_numpy(rows["score"])
        columns["wall_ms"] = elapsed + 0 * columns["cpu_ms"]
        self.add_columns(lane, columns)

    def add_columns(self, lane: Integers, columns: Mapping[str, Floats]) -> None:
        """Add the finite values of each column to their rows' lanes."""
        rows = np.bincount(lane, minlength=self._lanes)
        for name, values in columns.items():
            if name not in self._columns:
                self._columns[name] = np.zeros((3, self._lanes))
            count, total, maximum = self._columns[name]
            count += rows
            if (unknown := ~np.isfinite(values)).any():
                count -= np.bincount(lane[unknown], minlength=self._lanes)
                values = np.where(unknown, 0, values)
            total += np.bincount(lane, values, self._lanes)
            if name in MAXIMA:
                np.maximum.at(maximum, lane, values)

    def of(self, lane: int) -> dict[str, Counter]:
        cells = {name: column[:, lane].tolist() for name, column in self._columns.items()}
        return {name: Counter(int(count), total, most) for name, (count, total, most) in cells.items() if count}


class Nodes:
    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
        self._models: dict[str, str] = {}
        self._rollouts: dict[str, int] = {}
        # For each node, each lane's simulations and the seconds that they took.
        self._work: dict[str, Floats] = {}

    def add(self, rows: pa.RecordBatch, lane: Integers) -> None:
        column = rows["node"]
        places: dict[str, slice | Integers]
        if column[1:].equals(column[:-1]):
            places = {column[0].as_py(): slice(None)}
        else:
            codes, names = encoded(column)
            places = {name: np.flatnonzero(codes == code) for code, name in enumerate(names)}
        counted = rows["simulations"].null_count < len(rows)
        if counted:
            simulations = to_numpy(rows["simulations"], 0)
            seconds = to_numpy(rows["elapsed_ms"], 0) * (simulations > 0) / 1e3
        for name, own in places.items():
            first = 0 if isinstance(own, slice) else own[0]
            self._models.setdefault(name, rows["cpu_model"][first].as_py())
            self._rollouts[name] = self._rollouts.get(name, 0) + len(lane[own])
            if counted:
                work = [np.bincount(lane[own], values[own], self._lanes) for values in (simulations, seconds)]
                self._work[name] = self._work.get(name, 0) + np.array(work, dtype=float)

    def results(self) -> list[NodeSpeed]:
        simulations, seconds = sum(self._work.values(), np.zeros((2, self._lanes)))
        usual = simulations / np.where(seconds > 0, seconds, np.inf)
        nodes = []
        for name in sorted(self._rollouts):
            rate = speed = None
            if name in self._work and (own := self._work[name])[1].any():
                rate = float(own[0].sum() / own[1].sum())
                # Lanes count by their time, so that one with cheap simulations does not decide it.
                speed = float((own[0] / np.where(usual > 0, usual, np.inf)).sum() / own[1].sum())
            nodes.append(NodeSpeed(name, self._models[name], self._rollouts[name], rate, speed))
        return nodes


@dataclass
class Failures:
    """Failures of one cause, and the earliest of them."""

    count: int
    position: int
    lane: int
    status: str
    reason: str
    traceback: str | None


class Causes:
    def __init__(self, policy_of_lane: Integers) -> None:
        self._policies = policy_of_lane
        self.found: dict[tuple[int, str, str], Failures] = {}

    def add(self, rows: pa.RecordBatch, failed: Integers, lane: Integers, position: Integers) -> None:
        import pyarrow.compute as pc

        failed = failed[np.lexsort((lane[failed], position[failed]))]
        status, _ = encoded(rows["status"].take(numbers(failed)))
        reasons = rows["fail_reason"].take(numbers(failed)).dictionary_encode(null_encoding="encode")
        kinds, patterns = encoded(pc.replace_substring_regex(reasons.dictionary, _PARTICULARS, "#"))
        kind = kinds[to_numpy(reasons.indices)].astype(np.int64)
        policy = self._policies[lane[failed]]
        keys = ((kind + 1) * (status.max() + 1) + status) * len(self._policies) + policy
        _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
        for first, count in zip(firsts.tolist(), counts.tolist(), strict=True):
            row = int(failed[first])
            name, reason, traceback = (rows[column][row].as_py() for column in ("status", "fail_reason", "traceback"))
            key = int(policy[first]), name, patterns[kind[first]] if reason else ""
            if key not in self.found and len(self.found) >= _MOST_CAUSES:
                key = (key[0], name, "\0")
                reason = f"various reasons, such as: {reason}"
            new = Failures(count, int(position[row]), int(lane[row]), name, reason or name, traceback)
            if old := self.found.get(key):
                new = min(old, new, key=lambda failures: (failures.position, failures.lane))
                new.count = old.count + count
            self.found[key] = new
