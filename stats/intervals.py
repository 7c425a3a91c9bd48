"""Intervals on a mean. `level` is the two-sided chance of a miss; NaN ends mean that there is no interval."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from pairsweep.stats.scores import Floats

Interval = tuple[float, float]
Numbers = Any  # a number, or an array with one for each resample

CHUNK = 1 << 15


@dataclass(frozen=True)
class Moments:
    """Count, mean, sample standard deviation and uncorrected skewness."""

    n: int
    mean: float
    sd: float = 0.0
    skew: float = 0.0

    @property
    def stderr(self) -> float:
        return self.sd / math.sqrt(self.n)


def moments(values: Floats) -> Moments:
    """The moments of one or more finite values, at any magnitude and in constant memory."""
    n = len(values)
    low = float(values.min())
    high = float(values.max())
    if low == high:
        return Moments(n, low + 0.0)
    # Dividing by a power of two is exact, and keeps cubes from overflowing or vanishing.
    unit = math.ldexp(0.5, math.frexp(max(-low, high))[1])
    chunks = [values[start : start + CHUNK] for start in range(0, n, CHUNK)]
    mean = math.fsum((chunk / unit).sum() for chunk in chunks) / n
    squares = cubes = 0.0
    for chunk in chunks:
        centred = chunk / unit - mean
        squared = centred * centred
        squares += float(squared.sum())
        cubes += float((squared * centred).sum())
    return Moments(n, mean * unit, math.sqrt(squares / (n - 1)) * unit, cubes / n / (squares / n) ** 1.5)


def mean_of(values: Floats) -> float:
    """The mean of one or more finite values, which is exact if they are all equal."""
    mean = float(values[0] + (values - values[0]).sum() / len(values))
    return mean if math.isfinite(mean) else moments(values).mean


def t_quantile(df: float, level: float) -> float:
    return -float(stdtrit(df, level / 2))


def sign_test_agrees(n: int, level: float) -> bool:
    """Whether n differences of one sign are too many for chance."""
    return 2.0 ** (1 - n) <= level


@np.errstate(over="ignore")
def student(n: int, mean: Numbers, sd: Numbers, level: float) -> tuple[Numbers, Numbers]:
    """Student's interval. Without any spread it is a point if the sign test agrees, and otherwise none."""
    half = t_quantile(n - 1, level) * (sd / math.sqrt(n))
    if not sign_test_agrees(n, level):
        half = np.where(sd > 0, half, np.nan)
    return mean - half, mean + half


@np.errstate(over="ignore")
def hull(n: int, mean: Numbers, sd: Numbers, skew: Numbers, level: float) -> tuple[Numbers, Numbers]:
    """The hull of Student's interval and Hall's (1992), with each end within twice Student's half-width."""
    q = t_quantile(n - 1, level) / math.sqrt(n)

    def stretch(x: float) -> Numbers:
        u = x - skew / (6 * n)
        root = np.cbrt(1 + skew * u)
        # Hall's (3 / skew) * (root - 1), in a form that holds at zero skew.
        return np.minimum(np.maximum(3 * u / (root * root + root + 1) / x, 1), 2)

    return student(n, mean, sd * stretch(q), level)[0], student(n, mean, sd * stretch(-q), level)[1]


def as_interval(ends: tuple[Numbers, Numbers]) -> Interval | None:
    """Plain floats, or None where there is no interval or it would have no width."""
    low = float(ends[0])
    high = float(ends[1])
    return (low, high) if -math.inf < low < high < math.inf else None


def around(value: float, half_width: float) -> Interval | None:
    """The symmetric interval, or None if it would have no width."""
    return as_interval((value - half_width, value + half_width))


def widest(*intervals: Interval | None) -> Interval | None:
    """The smallest interval that holds all of those that exist."""
    ends = [end for interval in intervals if interval for end in interval]
    return (min(ends), max(ends)) if ends else None


def combine(gap: float, first: tuple[float, Interval], second: tuple[float, Interval]) -> Interval:
    """The interval on `gap` = first - second, from independent (value, interval) pairs (Newcombe 1998)."""
    (a, (a_low, a_high)) = first
    (b, (b_low, b_high)) = second
    return gap - math.hypot(a - a_low, b_high - b), gap + math.hypot(a_high - a, b - b_low)
