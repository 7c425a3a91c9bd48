"""Aggregates over several tasks, with the intervals of Agarwal et al. (2021). `figures` has the calibrated ones.

A policy is given as one sequence of normalised scores for each task, in one order of tasks: a matrix is
tasks by training runs. There is no interval if some task has only one.
"""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from pairsweep.stats.bootstrap import Bootstrap, Draws, can_resample, everything
from pairsweep.stats.describe import Estimate
from pairsweep.stats.intervals import as_interval
from pairsweep.stats.scores import Floats, ScoresLike, as_scores, finished

Aggregate = Literal["iqm", "mean", "median", "optimality_gap"]
AGGREGATES: tuple[Aggregate, ...] = get_args(Aggregate)
DEFAULT = Bootstrap()


def aggregate(tasks: Sequence[ScoresLike], *, bootstrap: Bootstrap = DEFAULT) -> dict[Aggregate, Estimate]:
    """IQM, mean, median and optimality gap. Failures are left out, so give them their score first.

    Raises ValueError if a task has no finished score.
    """
    scores = scored_tasks(tasks)
    values = _aggregates(scores, everything(scores))[:, 0]
    ends = np.full((2, len(values)), np.nan)
    if can_resample(scores):
        ends = bootstrap.ends(lambda draws: _aggregates(scores, draws), [scores])
    return {
        name: Estimate(float(value), as_interval((low, high)))
        for name, value, low, high in zip(AGGREGATES, values, *ends, strict=True)
    }


def check_same_tasks(baseline: Sequence[ScoresLike], candidate: Sequence[ScoresLike]) -> None:
    if len(baseline) != len(candidate) or not len(baseline):
        raise ValueError(f"both sides need the same tasks, but have {len(baseline)} and {len(candidate)}")


def scored_tasks(tasks: Sequence[ScoresLike]) -> list[Floats]:
    """Each task's finished scores. Raises ValueError if a task has none."""
    scores = [finished(as_scores(task, "each task")) for task in tasks]
    if not scores or not all(len(task) for task in scores):
        raise ValueError("aggregates need at least one task, and a finished score on every task")
    return scores


def _aggregates(tasks: list[Floats], draws: Draws) -> Floats:
    """One row an aggregate, one column a resample."""
    drawn = [task.take(positions) for task, positions in zip(tasks, draws, strict=True)]
    means = np.array([values.mean(axis=0) for values in drawn])
    capped = sum(np.minimum(values, 1).mean(axis=0) * len(t) for values, t in zip(drawn, tasks, strict=True))
    # Sorting short contiguous rows uses vector instructions, and beats partitioning them.
    pooled = np.vstack(drawn).T.copy()
    ordered = means.T.copy()
    pooled.sort()
    ordered.sort()
    n = pooled.shape[1]
    middle = len(tasks) // 2
    return np.array(
        [
            pooled[:, n // 4 : n - n // 4].mean(axis=1),
            means.mean(axis=0),
            (ordered[:, middle] + ordered[:, -1 - middle]) / 2,
            1 - capped / sum(map(len, tasks)),
        ]
    )
