"""A policy's figures over tasks, with every source of luck in their intervals. Tasks weigh equally.

A policy is given as its `Effects` on each task. With `by_run` its units are the means of its training runs, which
the seeds that they share move together. Otherwise they are its scores.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pairsweep.stats.aggregates import Aggregate
from pairsweep.stats.describe import Estimate
from pairsweep.stats.effects import Effects
from pairsweep.stats.intervals import Interval, around, as_interval, hull, widest
from pairsweep.stats.linear import Linear, linear_iqm, linear_mean
from pairsweep.stats.luck import Luck, Units, half_width, luck_of, total_stderr
from pairsweep.stats.scores import ROUNDING


@dataclass(frozen=True)
class PolicyScores:
    tasks: Sequence[Effects]
    by_run: bool

    @cached_property
    def units(self) -> list[Units]:
        return [task.runs if self.by_run else task.seeds or task.runs for task in self.tasks]

    @property
    def one_unit_a_task(self) -> bool:
        return all(len(task.values) == 1 for task in self.units)

    def luck(self, figure: Linear) -> list[Luck]:
        """The luck of the units, and of the seeds behind them. Empty if neither shows."""
        moved = [
            replace(task.seeds, values=task.seeds.values * slope)
            for task, slope in zip(self.tasks, figure.slopes, strict=True)
            if self.by_run and task.seeds
        ]
        return [source for source in (figure.luck(), luck_of(moved, 1 / len(self.tasks))) if source]

    def estimate(self, figure: Linear, alpha: float) -> Estimate:
        sources = self.luck(figure)
        if not ROUNDING * abs(figure.value) < total_stderr(sources) < math.inf:
            return Estimate(figure.value, None)
        last = sources[-1]
        n = max(2, round(last.df + 1))
        skewed = as_interval(hull(n, figure.value, last.stderr * math.sqrt(n), last.skew, alpha))
        return Estimate(figure.value, widest(around(figure.value, half_width(sources, alpha)), skewed))


def policy_mean(policy: PolicyScores, alpha: float) -> Estimate:
    """The mean of the tasks' means."""
    return policy.estimate(linear_mean(policy.units), alpha)


def policy_aggregates(policy: PolicyScores, alpha: float) -> dict[Aggregate, Estimate]:
    each = [policy_mean(replace(policy, tasks=[task]), alpha) for task in policy.tasks]
    return {
        "iqm": policy.estimate(linear_iqm(policy.units), alpha),
        "mean": policy_mean(policy, alpha),
        "median": _median(each),
        "optimality_gap": _optimality_gap(policy, each, alpha),
    }


def _arms(each: Sequence[Estimate]) -> list[Interval]:
    """How far each task's interval reaches down and up. One without an interval takes the others' median."""
    known = {
        index: (task.value - task.interval[0], task.interval[1] - task.value)
        for index, task in enumerate(each)
        if task.interval
    }
    down, up = np.median(list(known.values()) or [(0, 0)], axis=0)
    return [known.get(index, (down, up)) for index in range(len(each))]


def _median(each: Sequence[Estimate]) -> Estimate:
    """The medians of the tasks' own ends, which hold however the tasks' luck is related."""
    means = np.array([task.value for task in each])
    down, up = np.transpose(_arms(each))
    return Estimate(float(np.median(means)), as_interval((np.median(means - down), np.median(means + up))))


def _optimality_gap(policy: PolicyScores, each: Sequence[Estimate], alpha: float) -> Estimate:
    shortfall = linear_mean([replace(task, values=np.maximum(1 - task.values, 0)) for task in policy.units])
    # Seeds move the gap through the units that are below 1, or that luck may have lifted above it.
    slopes = [(task.values - down < 1).mean() for task, (down, _) in zip(policy.units, _arms(each), strict=True)]
    sources = policy.luck(replace(shortfall, slopes=-np.array(slopes)))
    gap = shortfall.value
    if not sources or not gap:
        return Estimate(gap, None)
    half = half_width(sources, alpha)
    # The variance of a shortfall grows with its mean, so the upper end is a score interval's, as for a count.
    stretch = half / gap / 2
    return Estimate(gap, as_interval((max(0, gap - half), gap + half * (stretch + math.hypot(1, stretch)))))
