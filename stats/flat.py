"""Intervals where few or none of the differences vary. Up to about 4 in n unseen seeds can still differ."""

import math

import numpy as np
from scipy.special import ndtri

from pairsweep.stats.intervals import Interval, as_interval, moments, sign_test_agrees
from pairsweep.stats.scores import Floats, finished

NO_UNIT = "Every score is 0, so nothing shows how large a difference could be."


def unseen_share(n: int, level: float) -> float:
    """The share of seeds that can differ although n did not: the upper end of Wilson's interval."""
    z_squared = float(ndtri(level / 2)) ** 2
    return z_squared / (n + z_squared)


def typical_gap(*sides: Floats) -> float:
    """The root mean square gap between two scores that differ. If none do, their distance from 0."""
    scores = finished(np.concatenate(sides) if len(sides) > 1 else sides[0])
    sample = moments(scores)
    if not sample.sd:
        return abs(sample.mean)
    shares = np.unique(scores, return_counts=True)[1] / sample.n
    return sample.sd * math.sqrt(2 * (1 - 1 / sample.n) / (1 - float(np.square(shares).sum())))


def flat_interval(value: float, gap: float, n: int, level: float) -> Interval | None:
    """The interval on n differences that all equal `value`. For scores with two values it starts where Tango's does.

    An unseen seed may go as far the other way, or if there was no difference, may differ by `gap`.
    """
    half = unseen_share(n, level) * (2 * abs(value) or gap)
    if n < 2 or not half or (value and not sign_test_agrees(n, level)):
        return None
    return as_interval((value - half, value + half))


def tie_allowance(differences: Floats, level: float) -> float:
    """The least half-width for differences that are mostly ties, whose variance a few seeds cannot show."""
    n = len(differences)
    ties = n - np.count_nonzero(differences)
    if not ties:
        return 0.0
    return unseen_share(n, level) * float(ties / n) * float(max(differences.max(), -differences.min()))
