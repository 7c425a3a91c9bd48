"""Counts and paired differences as rows stream in, in memory that does not follow n."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pairsweep.orchestrator.driver.ranges import Ranges
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.stats.games import game_results
from pairsweep.stats.logistic import EVEN
from pairsweep.stats.references import span, usable_references
from pairsweep.stats.scores import Floats, Rules, oriented
from pairsweep.workers.rows.columns import numbers, to_numpy
from pairsweep.workers.spec.layout import Integers

COLUMNS = ("status", "score", "elapsed_ms", "simulations", "fail_reason", "traceback", "lane", "position")


@dataclass(frozen=True)
class FirstFailure:
    seed: int
    status: str
    reason: str
    traceback: str | None


class Aggregator:
    """Its arrays have an entry for each lane."""

    def __init__(self, plan: Plan) -> None:
        sweep = plan.sweep
        self._layout = plan.tasks.layout
        self._rules = Rules(
            sweep.objective, failure_score=sweep.failure_score, scale=sweep.scale, match=plan.tasks.is_match
        )
        lanes = len(plan.tasks.lanes)
        self.done = Ranges()
        self.finished, self.failures, self.timeouts, self.pairs = np.zeros((4, lanes), np.int64)
        self.simulations, self.simulating_ms, self.difference_sum = np.zeros((3, lanes))
        self.first_failures: dict[int, FirstFailure] = {}
        self._baselines = np.full(lanes, -1)
        for index, (lane, baseline) in enumerate(zip(plan.tasks.lanes, plan.tasks.pairings, strict=True)):
            # A mean over a family's checkpoints would preview no verdict.
            direct = not lane.opponent or lane.opponent.name == sweep.baseline
            if baseline is not None and not lane.policy.checkpoint and direct:
                self._baselines[index] = baseline
        given = {problem.name: problem.reference for problem in plan.tasks.problems if problem.reference}
        references = usable_references(given, [problem.name for problem in plan.tasks.problems], self._rules)
        self._spans = np.array([span(references.get(lane.problem.name), self._rules) for lane in plan.tasks.lanes])
        # Completion order favours short rollouts, so scores wait here until all earlier seeds are in.
        self._held: list[tuple[Integers, Floats]] = []
        self._streamed = 0

    def mean_differences(self) -> Floats:
        """Each lane's mean difference so far, normalised as in the report. NaN without a pair."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self.difference_sum / self.pairs / self._spans

    def add(self, rows: pa.RecordBatch) -> None:
        lane = to_numpy(rows["lane"])
        score = to_numpy(rows["score"])
        position = to_numpy(rows["position"])
        self.done.add(self._layout.number(lane, position))
        self.finished += np.bincount(lane, minlength=len(self.finished))
        if rows["simulations"].null_count < len(rows):
            counted = ~np.isnan(simulations := to_numpy(rows["simulations"]))
            np.add.at(self.simulations, lane[counted], simulations[counted].astype(float))
            np.add.at(self.simulating_ms, lane[counted], to_numpy(rows["elapsed_ms"], 0)[counted])
        if rows["score"].null_count:
            self._add_failures(rows, lane, np.flatnonzero(np.isnan(score)))
        self._held.append((self._layout.cell(lane, position), score.copy()))
        self._stream()

    def _add_failures(self, rows: pa.RecordBatch, lane: Integers, failed: Integers) -> None:
        statuses = np.array(rows["status"].take(numbers(failed)).to_pylist())
        np.add.at(self.failures, lane[failed], 1)
        np.add.at(self.timeouts, lane[failed[statuses == "timeout"]], 1)
        for index in failed[np.unique(lane[failed], return_index=True)[1]].tolist():
            if lane[index] not in self.first_failures:
                texts = [rows[name][index].as_py() for name in ("status", "fail_reason", "traceback")]
                seed = self._layout.seeds[rows["position"][index].as_py()]
                self.first_failures[int(lane[index])] = FirstFailure(seed, *texts)

    def _differences(self, baseline: Floats, candidate: Floats) -> Floats:
        if self._rules.match:
            return game_results(candidate, baseline) - EVEN
        return oriented(baseline, candidate, self._rules)

    def _stream(self) -> None:
        while self._streamed < self._layout.total:
            start = self._streamed
            stage_stop = self._layout.stage_stop(self._streamed)
            first = self._layout.locate(start)[0]
            last = self._layout.locate(stage_stop - 1)[0]
            width = last - first + 1
            seeds = (min(self.done.first_missing, stage_stop) - start) // width
            if not seeds:
                return
            self._streamed += seeds * width
            task, score = (np.concatenate(parts) for parts in zip(*self._held, strict=True))
            ready = task < self._streamed
            self._held = [(task[~ready], score[~ready])]
            scores = np.empty((seeds, width))
            scores.ravel()[task[ready] - start] = score[ready]
            baselines = self._baselines[first : last + 1] - first
            paired = np.flatnonzero((baselines >= 0) & (baselines < width))
            differences = self._differences(scores[:, baselines[paired]], scores[:, paired])
            self.pairs[first + paired] += (~np.isnan(differences)).sum(axis=0)
            with np.errstate(over="ignore", invalid="ignore"):
                self.difference_sum[first + paired] += np.nansum(differences, axis=0)
