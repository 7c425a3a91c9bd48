"""Elo, and the estimate from seat-swapped pairs of games.

A pair scores 0, 1/4, 1/2, 3/4 or 1. A lead is a mean pair score minus one half.
"""

import math

import numpy as np

from pairsweep.stats.describe import Estimate
from pairsweep.stats.flat import unseen_share
from pairsweep.stats.intervals import Interval, Moments, as_interval, hull, moments, sign_test_agrees, student, widest
from pairsweep.stats.logistic import ELO_PER_LOGIT, EVEN, elo_of
from pairsweep.stats.scores import Floats, Rules
from pairsweep.stats.verdict import Comparison


def in_elo(lead: Estimate) -> Estimate:
    return Estimate(elo_of(lead.value), lead.interval and (elo_of(lead.interval[0]), elo_of(lead.interval[1])))


def in_normalized_elo(lead: Estimate, variance: float) -> Estimate | None:
    """A lead in units of its noise, given the `variance` of the pair scores. None if they do not vary."""
    if not variance:
        return None
    unit = 2 * ELO_PER_LOGIT / math.sqrt(2 * variance)
    return Estimate(unit * lead.value, lead.interval and (unit * lead.interval[0], unit * lead.interval[1]))


def pentanomial(pair_scores: Floats) -> list[int]:
    """How many pairs had each of the five scores, the worst first."""
    return np.bincount(np.rint(4 * pair_scores).astype(np.intp), minlength=5).tolist()


def estimate_match(leads: Floats, rules: Rules) -> Comparison:
    """Estimate the mean lead from one lead a pair, with the hull interval."""
    n = len(leads)
    sample = moments(leads)
    wins = int(np.count_nonzero(leads > 0))
    losses = int(np.count_nonzero(leads < 0))
    interval = _interval(sample, rules.level)
    return Comparison(
        n=n,
        mean_diff=sample.mean,
        stderr=sample.stderr if n > 1 else None,
        t_interval=as_interval(student(n, sample.mean, sample.sd, rules.level)) if sample.sd else None,
        interval=interval,
        method=("hull" if sample.sd else "sign") if interval else "none",
        wins=wins,
        ties=n - wins - losses,
        losses=losses,
        identical=n > 1 and wins + losses == 0,
        rules=rules,
    )


def possible(interval: Interval | None) -> Interval | None:
    """The part of an interval that a lead can be in."""
    return interval and (max(interval[0], -EVEN), min(interval[1], EVEN))


def _interval(sample: Moments, level: float) -> Interval | None:
    """The hull, widened to allow for a share of unseen pairs that are all lost, or all won."""
    if sample.n < 2 or (sample.mean and not sample.sd and not sign_test_agrees(sample.n, level)):
        return None
    unseen = unseen_share(sample.n, level)
    least = sample.mean - unseen * (sample.mean + EVEN), sample.mean + unseen * (EVEN - sample.mean)
    if not sample.sd:
        return least
    return widest(least, as_interval(hull(sample.n, sample.mean, sample.sd, sample.skew, level)))
