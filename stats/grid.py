"""The best candidate of a grid, and those that cannot be told from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pairsweep.stats.designs import RunScores, seeds_of
from pairsweep.stats.keys import number
from pairsweep.stats.relative import relative_to_best
from pairsweep.stats.scores import Rules
from pairsweep.stats.verdict import Comparison

# Compares the candidates at two positions, the first as the baseline.
Duel = Callable[[int, int, Rules], Comparison]


@dataclass(frozen=True)
class Leaders:
    """Positions among the candidates. Both are empty if none can win."""

    ranking: tuple[int, ...]
    """Those that can win, the best first."""
    tied: tuple[int, ...]
    """The best, and those of the ranking that cannot be separated from it."""


def find_leaders(comparisons: Sequence[Comparison], merits: Sequence[tuple[float, ...]], duel: Duel) -> Leaders:
    """Rank the candidates that can win against the baseline by merit, and test the best against each of the others.

    The best is chosen after the fact, so the tests are simultaneous over every pair of candidates: equal
    candidates are separated with a chance of at most alpha.
    """
    order = [index for index, comparison in enumerate(comparisons) if comparison.can_win]
    order.sort(key=merits.__getitem__, reverse=True)
    if not order:
        return Leaders((), ())
    pairs = max(1, len(comparisons) * (len(comparisons) - 1) // 2)
    rules = replace(comparisons[order[0]].rules, margin=None, family=pairs)
    best = order[0]
    duels = {}
    for rival in order[1:]:
        result = duel(best, rival, rules)
        # Leads over the baseline can be on different seeds where rows are missing, so the two's own pairs decide.
        if rules.scale != "relative" and merits[rival][:-1] == merits[best][:-1] and _beats(result):
            best = rival
        else:
            duels[best, rival] = result.verdict
    others = [rival for rival in order if rival != best]
    tied = [rival for rival in others if (duels.get((best, rival)) or duel(best, rival, rules).verdict) != "worse"]
    return Leaders((best, *others), (best, *tied))


def _beats(rival: Comparison) -> bool:
    return rival.can_win and (rival.mean_diff or 0) > 0


def shares_of_best(sides: Sequence[Sequence[RunScores]], rules: Rules) -> list[float]:
    """Each side's mean of score / best (best / score for costs) on one task, where best is the seed's over all sides.

    A failure counts as the worst result. Only the seeds that every side has are used. Without any, all get 0.
    """
    runs = [run for side in sides for run in side]
    numbering = number(seeds_of(runs))
    best = np.full(len(numbering.keys), np.nan)
    met = np.zeros(len(best), int)
    for run, at in zip(runs, numbering.places, strict=True):
        best[at] = np.fmax(best[at], rules.sign * rules.fill(run.scores))
        met[at] += 1
    best *= rules.sign
    whole = (met == len(runs)) & ~np.isnan(best)
    if not whole.any():
        return [0.0] * len(sides)
    shares = (
        float(relative_to_best(run.scores, best[at], rules)[whole[at]].mean())
        for run, at in zip(runs, numbering.places, strict=True)
    )
    return [sum(next(shares) for _ in side) / len(side) for side in sides]
