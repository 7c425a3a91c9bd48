"""Intervals for outcomes that are 0 or 1."""

import math

import numpy as np
from scipy.special import betaincinv, ndtri

from pairsweep.stats.intervals import Interval, Numbers, combine, sign_test_agrees


def wilson(successes: int, n: int, level: float = 0.05) -> Interval:
    """Wilson's score interval on a rate."""
    z = -float(ndtri(level / 2))
    centre = (successes + z * z / 2) / (n + z * z)
    half = z * math.sqrt(successes * (n - successes) / n + z * z / 4) / (n + z * z)
    return centre - half if successes else 0.0, centre + half if successes < n else 1.0


def newcombe(first: int, first_n: int, second: int, second_n: int, level: float) -> Interval:
    """Newcombe's interval on the first rate minus an independent second."""
    a = first / first_n
    b = second / second_n
    return combine(a - b, (a, wilson(first, first_n, level)), (b, wilson(second, second_n, level)))


def failure_rate_bound(failures: int, n: int, alpha: float = 0.05) -> float:
    """The highest rate that `failures` in `n` rollouts leave open (exact, one-sided): 3/n for none."""
    if not 0 <= failures <= n:
        raise ValueError(f"failures must be between 0 and n = {n}, not {failures}")
    return 1.0 if failures == n else float(betaincinv(failures + 1, n - failures, 1 - alpha))


def tango(wins: Numbers, losses: Numbers, n: int, level: float = 0.05) -> tuple[Numbers, Numbers]:
    """Tango's score interval on (wins - losses) / n over n pairs. The counts may be arrays.

    There is none (NaN) for one pair, nor where every pair went one way and it would give a verdict that
    the sign test does not.
    """
    # The upper end is the lower end of the mirrored table, so one bisection finds both.
    up = np.array([wins, losses], dtype=float)
    down = np.array([losses, wins], dtype=float)
    lead = up - down
    slope = 2 * n - up + down
    discordant = up + down
    z_squared = float(ndtri(level / 2)) ** 2
    end = lead / n
    step = lead / n + 1
    for _ in range(44):
        step = step / 2
        trial = end - step
        b = slope * trial - discordant
        spread = trial * (1 - trial)
        variance = (np.sqrt(np.abs(b * b + 8 * n * down * spread)) - b) / 2 + n * spread
        end = np.where((lead - n * trial) ** 2 <= z_squared * variance, trial, end)
    if not sign_test_agrees(n, level):
        end = np.where((n == 1) | ((up == n) & (end > 0)).any(axis=0), np.nan, end)
    return end[0], -end[1]
