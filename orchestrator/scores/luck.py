"""Scores with their luck taken out.

Luck has mean zero over all seeds, and not over those that finished. So all of it is always subtracted: from a
failure's score if it has one, and otherwise on the next seed that counts.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from pairsweep.orchestrator.scores.model import Series
from pairsweep.orchestrator.scores.sides import Pairs
from pairsweep.stats.scores import Floats, Rules


def has_luck(paired: Sequence[Pairs], rules: Rules) -> bool:
    """Whether these pairs are judged with their luck taken out. Only a difference of means stays unbiased."""
    return rules.scale == "absolute" and rules.aggregate == "mean" and any(map(_measured, paired))


def without_luck(paired: Sequence[Pairs], rules: Rules) -> list[Pairs]:
    if not has_luck(paired, rules):
        return list(paired)
    return [_adjusted_pairs(pairs, rules) if _measured(pairs) else pairs for pairs in paired]


def _measured(pairs: Pairs) -> bool:
    return pairs.paired and all(series.luck is not None for series in pairs.baseline + pairs.candidate)


def _adjusted_pairs(pairs: Pairs, rules: Rules) -> Pairs:
    every = pairs.baseline + pairs.candidate
    counted = ~reduce(np.logical_or, (np.isnan(rules.fill(series.scores)) for series in every))
    seeds = None if counted.all() and not pairs.missing else np.asarray(every[0].seeds)[counted]

    def adjusted(side: list[Series]) -> list[Series]:
        return [_adjusted(series, seeds, rules) for series in side]

    uncut = (adjusted(pairs.uncut[0]), adjusted(pairs.uncut[1])) if pairs.uncut else None
    return replace(pairs, baseline=adjusted(pairs.baseline), candidate=adjusted(pairs.candidate), uncut=uncut)


def _adjusted(series: Series, counted: np.ndarray | None, rules: Rules) -> Series:
    """`counted` has the seeds on which every series has a score, or is None if they all do."""
    assert series.luck is not None
    luck = series.luck if counted is None else _handed_on(series.luck, np.isin(np.asarray(series.seeds), counted))
    return replace(series, scores=rules.fill(series.scores) - luck, remainders=None, luck=None)


def _handed_on(luck: Floats, counted: np.ndarray) -> Floats:
    """Move the luck of each seed that is left out to the next that counts, or else to the last.

    The runs of seeds that this joins are independent of each other, so the interval needs no correction.
    """
    places = np.flatnonzero(counted)
    if not len(places):
        return np.zeros(len(luck))
    heirs = places[places.searchsorted(np.arange(len(luck))).clip(max=len(places) - 1)]
    return np.bincount(heirs, luck, len(luck)).astype(np.float64)
