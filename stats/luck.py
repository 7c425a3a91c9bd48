"""How far each source of luck moves a mean over tasks, and the interval that all of them give together.

A source is the evaluation seeds, or one side's training runs. One seed or run can be lucky on every task at once,
so its deviations are added over the tasks before they are squared (a cluster-robust variance).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from pairsweep.stats.intervals import moments, t_quantile
from pairsweep.stats.keys import Keys, Places, number
from pairsweep.stats.scores import Floats


@dataclass(frozen=True)
class Units:
    """One task's values, one for each seed or training run. Values without keys share luck with no others."""

    values: Floats
    keys: Keys | None

    def deviations(self) -> Floats:
        """Scaled so that their squares add up to the variance of the mean."""
        n = len(self.values)
        return (self.values - moments(self.values).mean) / math.sqrt(max(1, n * (n - 1)))


@dataclass(frozen=True)
class Luck:
    """The standard error that one source brings."""

    stderr: float
    df: float
    # How many seeds or training runs it has.
    n: int
    skew: float = 0.0

    def times(self, factor: float) -> "Luck":
        return replace(self, stderr=self.stderr * factor)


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


def luck_of(tasks: Sequence[Units], weight: float) -> Luck | None:
    """The luck in `weight` times the sum of the tasks' means. None if no task has two values to show it."""
    varied = [task for task in tasks if len(task.values) > 1]
    if not varied:
        return None
    count, places = clusters(varied)
    deviations = [task.deviations() for task in varied]
    unit = max(float(np.abs(own).max()) for own in deviations)
    if not 0 < unit < math.inf:
        return Luck(unit, count - 1, count)
    totals = np.zeros(count)
    leverage = np.zeros(count)
    variances = np.zeros(len(varied))
    sizes = np.array([len(own) for own in deviations], dtype=float)
    for index, (own, at) in enumerate(zip(deviations, places, strict=True)):
        scaled = own / unit
        totals[at] += scaled
        variances[index] = np.square(scaled).sum()
        leverage[at] += variances[index] / math.sqrt(len(own) * (len(own) - 1))
    # A task with one value is taken to be as noisy as the others, and lucky whenever they are.
    unseen = (len(tasks) - len(varied)) * math.sqrt(float((variances * sizes).mean()))
    stderr = (math.sqrt(np.square(totals).sum()) + unseen) * unit * weight
    # This is n - 1 where all tasks share their keys, and Satterthwaite's where none do.
    df = float(variances.sum() ** 2 / np.square(leverage).sum())
    return Luck(stderr, df, count, moments(totals).skew)


def total_stderr(sources: Sequence[Luck]) -> float:
    return math.hypot(*(source.stderr for source in sources))


def satterthwaite(sources: Sequence[Luck]) -> float:
    """The degrees of freedom of independent sources together."""
    stderr = total_stderr(sources)
    if not 0 < stderr < math.inf:
        return min(source.df for source in sources)
    return 1 / sum((source.stderr / stderr) ** 4 / source.df for source in sources)


def cautious_df(sources: Sequence[Luck]) -> float:
    """Satterthwaite's degrees of freedom, or fewer if they are with each variance at its upper quartile.

    A few training runs can agree by luck, which inflates the degrees of freedom just when the interval is too narrow.
    """
    raised = [source.times(math.sqrt(source.df / chdtri(source.df, 0.75))) for source in sources]
    return min(satterthwaite(sources), satterthwaite(raised))


def half_width(sources: Sequence[Luck], level: float) -> float:
    return t_quantile(cautious_df(sources), level) * total_stderr(sources)
