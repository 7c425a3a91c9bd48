"""Games that were played before, which are no new evidence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pairsweep.stats.designs import RunScores, TaskScores
from pairsweep.stats.intervals import widest
from pairsweep.stats.scores import Flags
from pairsweep.stats.verdict import Comparison

TOO_FEW_GAMES = "Too few of the pairs differ from each other."


def find_repeats(digests: NDArray[np.integer]) -> Flags:
    """The seeds with a game that an earlier seed had in the same seats.

    `digests` has a row for each seed and a column for each seating. 0 is a game that is never a repeat,
    and a negative one was played before the first seed.
    """
    repeats = np.zeros(len(digests), bool)
    for games in digests.T:
        again = games != 0
        again[np.unique(games, return_index=True)[1]] = False
        repeats |= again | (games < 0)
    return repeats


def has_repeats(tasks: Sequence[TaskScores]) -> bool:
    return any(run.repeats is not None and run.repeats.any() for task in tasks for run in task.runs)


def each_keeps_a_seed(tasks: Sequence[TaskScores]) -> bool:
    """Whether every run still has a score, and every task a seed that both sides met."""
    return all(all(len(run.scores) for run in task.runs) and task.paired for task in tasks)


def without_repeats(tasks: Sequence[TaskScores]) -> list[TaskScores]:
    def once(runs: Sequence[RunScores]) -> list[RunScores]:
        return [run if run.repeats is None else run.where(~run.repeats) for run in runs]

    return [replace(task, baseline=once(task.baseline), candidate=once(task.candidate)) for task in tasks]


def not_narrowed(every: Comparison, distinct: Comparison, too_few: str) -> Comparison:
    """The estimate from all seeds, with an interval that also holds the one from `distinct` evidence alone.

    That is the seeds without a repeat, or whole cohorts. `too_few` is the reason where it gives no interval.
    Dropping the repeats would bias the estimate wherever one result comes about in fewer ways than another.
    """
    if not every.interval:
        return every
    if not distinct.interval:
        return replace(every, stderr=None, t_interval=None, interval=None, method="none", reason=too_few)
    return replace(
        every,
        stderr=max(every.stderr or 0, distinct.stderr or 0),
        t_interval=widest(every.t_interval, distinct.t_interval),
        interval=widest(every.interval, distinct.interval),
    )
