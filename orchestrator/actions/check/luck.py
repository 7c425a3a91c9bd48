"""Whether taking luck out would save more rollouts than its redraws cost."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

import numpy as np

from pairsweep.orchestrator.text import duration
from pairsweep.workers.host.messages import Finding
from pairsweep.workers.slot.slot import Slot
from pairsweep.workers.spec.job import LUCK, LUCK_MS, OWN_SEEDS, USUAL_REDRAWS, Job, Lane, Problem
from pairsweep.workers.spec.layout import Batch, Layout
from pairsweep.workers.spec.text import counted

_SEEDS = range(OWN_SEEDS, OWN_SEEDS + 200)
# A pair of lanes begins no new seed after the first time if it has enough seeds, or after the second.
_SECONDS = 2.0
_MOST_SECONDS = 10.0
_ENOUGH_SEEDS = 40
_LEAST_SEEDS = 10

Row = dict[str, Any]


@dataclass(frozen=True)
class _Trial:
    seeds: int
    # How many times as many rollouts the same interval takes with the luck left in. None if that is unknown.
    saving: float | None
    # CPU seconds for a rollout.
    playing: float
    redrawing: float

    @property
    def cost(self) -> float:
        return 1 + self.redrawing / self.playing


class LuckTrials:
    """Tries the baseline and the last candidate under each budget, on seeds that no sweep has."""

    def __init__(self, job: Job, baseline: str) -> None:
        self._job = job
        self._baseline = baseline

    def findings(self, problem: Problem) -> Iterator[Finding]:
        """Raises `SetupFault` or `Lost`."""
        tried = replace(problem, luck=problem.luck or USUAL_REDRAWS)
        lanes = [replace(lane, problem=tried) for lane in self._job.lanes if lane.problem == problem]
        baselines = {lane.budget: lane for lane in lanes if lane.policy.name == self._baseline}
        others = [lane for lane in lanes if lane.policy.name != self._baseline]
        candidates = {lane.budget: lane for lane in sorted(others, key=lambda lane: not lane.policy.is_yardstick)}
        for budget, candidate in candidates.items():
            if trial := _trial(self._play(baselines[budget], candidate)):
                subject = f"{problem.place}.luck" + (f", {budget.text}" if budget else "")
                yield _finding(subject, trial, problem, f"{candidate.policy.name} against {self._baseline}")

    def _play(self, baseline: Lane, candidate: Lane) -> list[tuple[Row, Row]]:
        """Both sides' rows on the seeds that both finished."""
        layout = Layout(_SEEDS, [[1], [1]], self._job.layout.timed)
        pairs = []
        with closing(Slot(replace(self._job, lanes=(baseline, candidate), layout=layout), "", os.environ)) as slot:
            began = None
            for position in range(len(_SEEDS)):
                old, new = (_row(slot, task) for task in (position, len(_SEEDS) + position))
                if old["status"] == new["status"] == "ok":
                    pairs.append((old, new))
                began = began or monotonic()
                if monotonic() - began > (_SECONDS if len(pairs) >= _ENOUGH_SEEDS else _MOST_SECONDS):
                    break
        return pairs


def _row(slot: Slot, task: int) -> Row:
    row: Row = slot.run(Batch(task, task + 1)).rows.to_pylist()[0]
    return row | dict(row["metrics"] or ())


def _trial(pairs: list[tuple[Row, Row]]) -> _Trial | None:
    if not pairs:
        return None

    def column(name: str) -> Any:
        return np.array([[old[name], new[name]] for old, new in pairs])

    real = np.diff(column("score")).var()
    adjusted = np.diff(column("score") - column(LUCK)).var()
    saving = None
    if len(pairs) >= _LEAST_SEEDS and real > 0:
        saving = float(real / max(adjusted, real / 1000))
    return _Trial(len(pairs), saving, max(column("cpu_ms").mean(), 1e-3) / 1e3, column(LUCK_MS).mean() / 1e3)


def _finding(subject: str, trial: _Trial, problem: Problem, pair: str) -> Finding:
    setting = f"luck = {problem.luck or USUAL_REDRAWS}"
    seeds = counted(trial.seeds, "seed")
    cost = f"a rollout takes {trial.cost:.1f}x the CPU time ({duration(trial.redrawing)} more)"
    if trial.saving is None:
        unknown = f"{seeds} of {pair} cannot show how many it saves"
        return Finding("ok", subject, f"with {setting} {cost}, so it pays if it saves more than that. {unknown}.")
    rollouts = f"{trial.saving:.1f}x fewer" if trial.saving >= 1 else f"{1 / trial.saving:.1f}x more"
    measured = f"On {seeds}, {pair} needs about {rollouts} rollouts, and {cost}."
    gain = trial.saving / trial.cost
    if gain > 1:
        verb = "pays" if problem.luck else "would pay"
        return Finding("ok", subject, f"{setting} {verb}: about {gain:.1f}x less CPU time for one interval. {measured}")
    if not problem.luck:
        return Finding("ok", subject, f"{setting} would not pay in CPU time. {measured}")
    mend = "Lower it, or remove it." if trial.saving > 1 else "Give the simulator a better value(state), or remove it."
    return Finding("warning", subject, f"{setting} does not pay in CPU time. {measured} {mend}")
