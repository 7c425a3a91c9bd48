"""Aggregates over several tasks (Agarwal et al. 2021).

A policy is given as one sequence of normalised scores for each task, in one order of tasks: a matrix is
tasks by units. A unit is a training run's mean score, or with `Bootstrap(shared_seeds=True)` an evaluation
seed's score. Tasks may have unequal numbers of units. There is no interval if some task has only one.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from pairsweep.stats.bootstrap import Bootstrap, Draws, can_resample, everything
from pairsweep.stats.describe import Estimate
from pairsweep.stats.intervals import as_interval, moments, satterthwaite, sign_test_agrees, t_quantile
from pairsweep.stats.paired import estimate_pairs
from pairsweep.stats.scores import Floats, Rules, ScoresLike, as_pairs, as_scores, finished
from pairsweep.stats.unpaired import estimate_groups
from pairsweep.stats.verdict import Comparison

Aggregate = Literal["iqm", "mean", "median", "optimality_gap"]
AGGREGATES: tuple[Aggregate, ...] = get_args(Aggregate)
DEFAULT = Bootstrap()


def aggregate(
    tasks: Sequence[ScoresLike], *, alpha: float = 0.05, bootstrap: Bootstrap = DEFAULT
) -> dict[Aggregate, Estimate]:
    """IQM, mean, median and optimality gap. Failures are left out, so give them their score first.

    The IQM and the gap pool all scores; the mean and the median are over the tasks' means.
    Raises ValueError if a task has no finished score.
    """
    scores = scored_tasks(tasks)
    rules = Rules(alpha=alpha)
    values = _aggregates(scores, everything(scores))[:, 0]
    ends = np.full((2, len(values)), np.nan)
    if can_resample(scores):
        ends = bootstrap.ends(lambda draws: _aggregates(scores, draws), [scores], rules)
        ends[:, 0] += _iqm_shift(scores, bootstrap)
    return {
        name: Estimate(float(value), as_interval((low, high)))
        for name, value, low, high in zip(AGGREGATES, values, *ends, strict=True)
    }


def estimate_aggregate(
    baseline: list[Floats], candidate: list[Floats], rules: Rules, statistic: Aggregate, bootstrap: Bootstrap
) -> Comparison:
    """Estimate the difference in one aggregate, which is the result's `mean_diff`. There is no `stderr`.

    A side with one value for every task is taken as a fixed reference. Over single rollouts the IQM ignores
    the worst quarter, disasters too: prefer "mean" for shared seeds.
    """
    if bootstrap.shared_seeds:
        pooled = estimate_pairs(np.concatenate(baseline), np.concatenate(candidate), rules)
    else:
        pooled = estimate_groups([np.concatenate(baseline)], [np.concatenate(candidate)], rules)
    counts = replace(
        pooled, mean_diff=None, stderr=None, t_interval=None, interval=None, method="none", reason="", binary=False
    )
    old, new = _usable_tasks(baseline, candidate, bootstrap.shared_seeds)
    if not all(len(task) for task in old + new):
        return counts
    return _estimate(counts, old, new, statistic, bootstrap)


def check_same_tasks(baseline: Sequence[ScoresLike], candidate: Sequence[ScoresLike]) -> None:
    if len(baseline) != len(candidate) or not len(baseline):
        raise ValueError(f"both sides need the same tasks, but have {len(baseline)} and {len(candidate)}")


def _usable_tasks(old: list[Floats], new: list[Floats], paired: bool) -> tuple[list[Floats], list[Floats]]:
    """Both sides without their failures, and if paired without the seeds that the other side failed."""
    if not paired:
        return [finished(task) for task in old], [finished(task) for task in new]
    kept = [~(np.isnan(a) | np.isnan(b)) for a, b in map(as_pairs, old, new)]
    return list(map(np.compress, kept, old)), list(map(np.compress, kept, new))


def scored_tasks(tasks: Sequence[ScoresLike]) -> list[Floats]:
    """Each task's finished scores. Raises ValueError if a task has none."""
    scores = [finished(as_scores(task, "each task")) for task in tasks]
    if not scores or not all(len(task) for task in scores):
        raise ValueError("aggregates need at least one task, and a finished score on every task")
    return scores


def _estimate(
    counts: Comparison, old: list[Floats], new: list[Floats], statistic: Aggregate, bootstrap: Bootstrap
) -> Comparison:
    rules = counts.rules
    row = AGGREGATES.index(statistic)
    sign = -1 if statistic == "optimality_gap" else rules.sign
    if counts.identical:
        new = old  # they differ by rounding at most, which is not evidence

    def gain(old_draws: Draws, new_draws: Draws) -> Floats:
        return sign * (_aggregates(new, new_draws) - _aggregates(old, old_draws))[row : row + 1]

    value = float(gain(everything(old), everything(new))[0, 0]) + 0.0
    if not can_resample(old, new):
        return replace(counts, mean_diff=value)
    ends = bootstrap.ends(gain, [old, new], rules)[:, 0]
    if statistic == "iqm":
        ends += sign * (_iqm_shift(new, bootstrap) - _iqm_shift(old, bootstrap))
    noise = [moments(task) for task in (map(np.subtract, new, old) if counts.paired else old + new)]
    stderr, df = satterthwaite(noise)
    if not stderr and not sign_test_agrees(counts.n, rules.level):
        return replace(counts, mean_diff=value)
    if bootstrap.calibrated:
        # Percentiles act as if the variance were known, which few tasks with few units do not allow.
        ends = value + (ends - value) * t_quantile(df, rules.level) / t_quantile(np.inf, rules.level)
    fixed = [name for name, side in (("baseline", old), ("candidate", new)) if not can_resample(side)]
    note = f"The {fixed[0]} has one score a task, which is taken as exact." if fixed else ""
    interval = as_interval((min(ends[0], value), max(ends[1], value)))
    return replace(counts, mean_diff=value, interval=interval, method="bootstrap", reason=note)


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


def _iqm_shift(tasks: list[Floats], bootstrap: Bootstrap) -> float:
    """What puts the IQM's resamples back in place: drawing N - 1 underweights the tasks with fewer units."""
    sizes = np.array([len(task) for task in tasks])
    if not bootstrap.calibrated or (sizes == sizes[0]).all():
        return 0.0
    pooled = np.concatenate(tasks)
    order = np.argsort(pooled)

    def weighted_iqm(draws: Floats) -> float:
        reached = np.repeat(draws / sizes, sizes)[order].cumsum() / draws.sum()
        return 2 * float((np.diff(reached.clip(0.25, 0.75), prepend=0.25) * pooled[order]).sum())

    return weighted_iqm(sizes * 1.0) - weighted_iqm(np.maximum(sizes - 1.0, 1))
