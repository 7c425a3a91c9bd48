"""Figures as text, with one precision down a column."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pairsweep.orchestrator.report.model import Report
from pairsweep.orchestrator.text import duration
from pairsweep.stats.describe import Estimate
from pairsweep.stats.elo import in_elo
from pairsweep.stats.intervals import Interval
from pairsweep.stats.logistic import elo_of


def _sizes(values: Iterable[float | None]) -> list[float]:
    return [abs(value) for value in values if value and math.isfinite(value)]


@dataclass(frozen=True)
class Digits:
    """`decimals` is None for exponent notation."""

    decimals: int | None
    signed: bool = False
    percent: bool = False
    # Whether an infinite value is a figure, as the Elo of a clean sweep is.
    unbounded: bool = False
    # Whether the values are a match's leads, to be shown in Elo.
    of_leads: bool = False

    @staticmethod
    def fit(
        values: Iterable[float | None], noise: Iterable[float | None] = (), signed: bool = False, percent: bool = False
    ) -> "Digits":
        """Three digits of the largest value, and more if it takes that to show two digits of the noise."""
        factor = 100 if percent else 1
        largest = max(_sizes(values), default=1) * factor
        if not 1e-5 <= largest < 1e13:
            return Digits(None, signed, percent)
        least = 2 - math.floor(math.log10(largest))
        needed = [
            1 - math.floor(math.log10(size * factor)) for size in _sizes(noise) if size * factor > 1e-12 * largest
        ]
        return Digits(max(0, min(max([least, *needed]), least + (2 if signed else 5))), signed, percent)

    def __call__(self, value: float | None) -> str:
        if value is not None and self.of_leads:
            value = elo_of(value)
        if value is not None and self.unbounded and math.isinf(value):
            return "+∞" if value > 0 else "-∞"
        if value is None or not math.isfinite(value):
            return ""
        value, sign = value * 100 if self.percent else value, "+" if self.signed and value else ""
        text = (
            f"{value:{sign}.3e}" if self.decimals is None or abs(value) >= 1e16 else f"{value:{sign},.{self.decimals}f}"
        )
        return f"{text}%" if self.percent else text

    def span(self, interval: Interval | None) -> str:
        return f"[{self(interval[0])}, {self(interval[1])}]" if interval else ""

    def estimate(self, estimate: Estimate | None) -> str:
        return f"{self(estimate.value)} {self.span(estimate.interval)}".strip() if estimate else ""

    def size(self, value: float) -> str:
        return self(abs(value)).removeprefix("+")


def _half_widths(intervals: Iterable[Interval | None]) -> list[float]:
    return [high / 2 - low / 2 for low, high in filter(None, intervals)]


def difference_digits(report: Report, estimates: Sequence[Estimate] | None = None) -> Digits:
    """For the report's comparisons, or for other differences on the same scale."""
    if estimates is None:
        estimates = [Estimate(result.mean_diff or 0, result.interval) for result in report.comparisons]
    if report.is_match:
        narrow = any(half < 10 for half in _half_widths(in_elo(estimate).interval for estimate in estimates))
        return Digits(1 if narrow else 0, signed=True, unbounded=True, of_leads=True)
    values = [value for estimate in estimates for value in (estimate.value, *(estimate.interval or ()))]
    noise = _half_widths(estimate.interval for estimate in estimates)
    return Digits.fit(values, noise, signed=True, percent=report.scale == "relative")


def elo_digits(leads: Digits) -> Digits:
    """For figures that are in Elo already, at the precision of a match's leads."""
    return replace(leads, of_leads=False)


def score_digits(report: Report) -> Digits:
    if report.is_match:
        return Digits(1, percent=True)
    intervals = [result.interval for result in report.comparisons] if report.scale == "absolute" else []
    intervals += [policy.interval for policy in report.policies]
    return Digits.fit([policy.mean for policy in report.policies], _half_widths(intervals))


def share(value: float | None) -> str:
    """A percentage that is 0% or 100% only when it is exactly that."""
    if value is None or not math.isfinite(value):
        return ""
    if value in (0, 1) or (0.1 <= abs(value) < 0.995) or abs(value) > 1:
        return f"{value:,.0%}"
    nearest = min(abs(value), 1 - abs(value)) * 100
    return f"{value:.{min(8, 1 - math.floor(math.log10(nearest)))}%}"


def amount(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return ""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e13 else f"{value:.3g}"


def milliseconds(value: float | None) -> str:
    return "" if value is None else duration(round(value, 3) / 1e3)


def at(name: str, budget: str | None, report: Report) -> str:
    """A policy's name, with its budget if the report has several."""
    return f"{name} at {budget}" if report.policies[0].budget != report.policies[-1].budget else name
