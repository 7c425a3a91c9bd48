"""How far each source of luck moves a mean over tasks, and the interval that all of them give together.

A source is the evaluation seeds, or one side's training runs. One seed or run can be lucky on every task at once,
so its deviations are added over the tasks before they are squared (a cluster-robust variance).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from pairsweep.stats.intervals import mean_of, t_quantile
from pairsweep.stats.keys import Keys, Places, number
from pairsweep.stats.scores import Floats
from pairsweep.stats.ties import Cohorts, Ties, all_ties, groupings


@dataclass(frozen=True)
class Units:
    """One task's values, one for each seed or training run. Values without keys share luck with no others."""

    values: Floats
    keys: Keys | None
    # Which of its seeds may share luck.
    ties: tuple[Ties, ...] = ()

    def deviations(self) -> Floats:
        """Scaled so that their squares add up to the variance of the mean."""
        n = len(self.values)
        return (self.values - mean_of(self.values)) / math.sqrt(max(1, n * (n - 1)))


@dataclass(frozen=True)
class Luck:
    """The standard error that one source brings."""

    stderr: float
    df: float
    # How many seeds or training runs it has.
    n: int
    skew: float = 0.0
    # The same if the tasks were independent. A few training runs can cancel across tasks by chance, so no interval
    # is narrower than that would make it.
    apart: "Luck | None" = None

    def times(self, factor: float) -> "Luck":
        return Luck(self.stderr * factor, self.df, self.n, self.skew, self.apart and self.apart.times(factor))


def clusters(tasks: Sequence[Units]) -> tuple[int, list[Places]]:
    """How many seeds or training runs there are, and where each task's values lie among them."""
    keyed = [task.keys for task in tasks if task.keys is not None]
    numbering = number(keyed) if keyed else None
    count = len(numbering.keys) if numbering else 0
    shared = iter(numbering.places if numbering else ())
    places: list[Places] = []
    for task in tasks:
        if task.keys is None:
            places.append(slice(count, count + len(task.values)))
            count += len(task.values)
        else:
            own = next(shared)
            places.append(slice(len(task.values)) if isinstance(own, slice) else own)
    return count, places


def cohorts_of(tasks: Sequence[Units]) -> list[Cohorts]:
    """For each way in which tied seeds were grouped, the group of each of the tasks' `clusters`."""
    ties = all_ties(task.ties for task in tasks)
    keyed = [task.keys for task in tasks if task.keys is not None]
    return groupings(ties, number(keyed).keys) if ties and len(keyed) == len(tasks) else []


def luck_of(tasks: Sequence[Units], weight: float) -> Luck | None:
    """The luck in `weight` times the sum of the tasks' means. None if no task has two values to show it."""
    found = lucks_of(tasks, weight, lambda task: task.deviations()[np.newaxis])
    return found[0] if found else None


def lucks_of(tasks: Sequence[Units], weight: float, deviations: Callable[[Units], Floats]) -> list[Luck]:
    """`luck_of` for several figures of the same units. `deviations` gives a task's, with a row for each figure."""
    varied = [task for task in tasks if len(task.values) > 1]
    if not varied:
        return []
    count, places = clusters(varied)
    each = list(map(deviations, varied))
    unit = max(float(np.abs(own).max()) for own in each)
    grouped = cohorts_of(varied)
    fewest = min((int(cohorts.max()) + 1 for cohorts in grouped), default=count)
    if fewest < 2:
        return [Luck(math.inf, 1, 1)] * len(each[0])
    if not 0 < unit < math.inf:
        return [Luck(unit, fewest - 1, fewest)] * len(each[0])
    totals, leverage = np.zeros((2, len(each[0]), count))
    apart, of_one_unit = np.zeros((2, len(each[0])))
    for own, at in zip(each, places, strict=True):
        n = own.shape[1]
        variance = np.square(own / unit).sum(axis=1)
        totals[:, at] += own / unit
        leverage[:, at] += variance[:, np.newaxis] / math.sqrt(n * (n - 1))
        apart += variance
        of_one_unit += variance * n / len(varied)
    together = np.square(totals).sum(axis=1)
    if grouped:
        totals = _by_cohort(totals, grouped)
        together = np.maximum(together, np.square(totals).sum(axis=1))
    squares = np.square(totals)
    # A task with one value is taken to be as noisy as the others, and lucky whenever they are.
    stderrs = (np.sqrt(together) + (len(tasks) - len(varied)) * np.sqrt(of_one_unit)) * unit * weight
    with np.errstate(invalid="ignore"):
        # This is n - 1 where all tasks share their keys, and Satterthwaite's where none do.
        dfs = np.where(apart > 0, apart**2 / np.square(leverage).sum(axis=1), count - 1)
        skews = np.where(together > 0, (squares * totals).sum(axis=1) * math.sqrt(fewest) / together**1.5, 0)
    if grouped:
        dfs = np.minimum(dfs, fewest - 1)
    rows = zip(stderrs.tolist(), dfs.tolist(), skews.tolist(), strict=True)
    return [Luck(stderr, df, fewest, skew) for stderr, df, skew in rows]


def _by_cohort(totals: Floats, grouped: Sequence[Cohorts]) -> Floats:
    """The deviations of whole cohorts. Groupings that cross each bring their own, which errs on the wide side."""
    parts = []
    for cohorts in grouped:
        count = cohorts.max() + 1
        unbiased = math.sqrt(count / (count - 1) * (len(cohorts) - 1) / len(cohorts))
        parts.append(np.array([np.bincount(cohorts, figure) for figure in totals]) * unbiased)
    return np.hstack(parts)


def total_stderr(sources: Sequence[Luck]) -> float:
    return math.hypot(*(source.stderr for source in sources))


def satterthwaite(sources: Sequence[Luck]) -> float:
    """The degrees of freedom of independent sources together."""
    stderr = total_stderr(sources)
    if not 0 < stderr < math.inf:
        return min(source.df for source in sources)
    return 1 / sum((source.stderr / stderr) ** 4 / source.df for source in sources)


def cautious_df(sources: Sequence[Luck]) -> float:
    """Satterthwaite's degrees of freedom, or fewer if they are with each variance at its upper 90% bound.

    A few training runs can agree by luck, which inflates the degrees of freedom just when the interval is too narrow.
    """
    if len(sources) == 1:
        return sources[0].df
    raised = [source.times(math.sqrt(source.df / chdtri(source.df, 0.9))) for source in sources]
    return min(satterthwaite(sources), satterthwaite(raised))


def half_width(sources: Sequence[Luck], level: float) -> float:
    apart = [source.apart or source for source in sources]
    return max(t_quantile(cautious_df(own), level) * total_stderr(own) for own in (sources, apart))
