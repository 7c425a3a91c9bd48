"""The result of a comparison, and the one rule that turns an estimate and its failures into a verdict."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from pairsweep.stats.intervals import Interval
from pairsweep.stats.scores import Floats, Rules

Verdict = Literal["better", "worse", "inconclusive", "equivalent", "withheld"]
Gate = Literal["better", "no-worse"]
Method = Literal["hull", "tango", "sign", "welch", "newcombe", "crossed", "bootstrap", "none"]


@dataclass(frozen=True, repr=False)
class Comparison:
    """A candidate against a baseline. A positive difference always means that the candidate is better.

    Figures are plain finite numbers, or None where the data give none. `dataclasses.replace` with
    verdict="withheld" closes the gates too.
    """

    n: int
    """Pairs used. Without pairs, the units (scores or training runs) of the smaller side."""
    mean_diff: float | None = None
    stderr: float | None = None
    t_interval: Interval | None = None
    interval: Interval | None = None
    """The interval that the verdict is read from, simultaneous over the family."""
    method: Method = "none"
    verdict: Verdict = "withheld"
    reason: str = ""
    """Whole sentences, which call the two sides "the candidate" and "the baseline"."""
    wins: int = 0
    ties: int = 0
    losses: int = 0
    paired: bool = True
    """False when the sides share no seeds; wins, ties and losses are then 0."""
    binary: bool = False
    identical: bool = False
    """Every difference is zero, up to rounding."""
    candidate_only_failed: int = 0
    """Seeds that the candidate failed and the baseline finished. Without pairs, all its failures."""
    baseline_only_failed: int = 0
    failure_interval: Interval | None = None
    """On the candidate's failure rate minus the baseline's, when failures were left out of the estimate."""
    overturn: float | None = None
    """The mean difference on the seeds that one side failed which would bring the estimate to zero."""
    can_win: bool = False
    """Whether the estimate is sound enough for the candidate to win a grid."""
    rules: Rules = Rules()  # noqa: RUF009 (frozen)

    @property
    def rule_of_thumb(self) -> Interval | None:
        """Mean ± 2 standard errors. No verdict is read from it."""
        if self.mean_diff is None or self.stderr is None:
            return None
        return self.mean_diff - 2 * self.stderr, self.mean_diff + 2 * self.stderr

    def passes(self, gate: Gate) -> bool:
        """Whether the gate is passed. A withheld verdict passes none, and `no-worse` needs a margin."""
        if gate == "better":
            return self.verdict == "better"
        if gate != "no-worse":
            raise ValueError(f'gate must be "better" or "no-worse", not {gate!r}')
        if self.rules.margin is None:
            raise ValueError('the gate "no-worse" needs a margin: the largest loss that does not matter')
        if self.verdict in ("withheld", "worse") or self.interval is None:
            return False
        return self.interval[0] > -self.rules.margin

    def __str__(self) -> str:
        figure = "no estimate" if self.mean_diff is None else f"{self.mean_diff:+.4g}"
        if self.interval:
            figure += f" [{self.interval[0]:+.4g}, {self.interval[1]:+.4g}]"
        return f"{self.verdict}: {figure}, n = {self.n}. {self.reason}"

    def __repr__(self) -> str:
        shown = ("verdict", "n", "mean_diff", "stderr", "interval", "method", "reason")
        return f"Comparison({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


def read_interval(interval: Interval | None, rules: Rules) -> tuple[Verdict, str]:
    """The verdict that an interval gives, and why."""
    if interval is None:
        return "inconclusive", "There are too few results for an interval."
    low, high = interval
    name = f"The {100 * (1 - rules.alpha):g}% interval"
    if rules.family > 1:
        name += f", simultaneous over {rules.family} comparisons,"
    if rules.margin is not None and -rules.margin < low and high < rules.margin:
        return "equivalent", f"{name} lies inside the margin of ±{rules.margin:g}."
    if low > 0:
        return "better", f"{name} lies above 0."
    if high < 0:
        return "worse", f"{name} lies below 0."
    return "inconclusive", f"{name} contains 0, which does not show that the two are equal."


def objection(rules: Rules, rewards_failing: bool, *sides: Floats) -> str:
    """Why these scores allow no verdict under the rules; empty when they do."""
    if rewards_failing:
        return (
            f"failure_score = {rules.failure_score:g} beats a score that the other side really got, so it "
            f"rewards failing. Set it {'below' if rules.sign > 0 else 'above'} every real score."
        )
    if rules.scale == "log" and any((rules.fill(side) <= 0).any() for side in sides):
        return "The log scale needs positive scores, and some are zero or negative. Use the relative scale."
    return ""


def conclude(estimate: Comparison, *, objection: str = "", left_out: bool = False) -> Comparison:
    """Add the verdict to an estimate, whose own `reason` is kept as a note.

    `left_out` says that failures have no score and are missing from the estimate.
    """
    verdict, reason = read_interval(estimate.interval, estimate.rules)
    if estimate.identical:
        reason = "The scores are identical on every seed; is it the same code?"
    new, old = (estimate.candidate_only_failed, estimate.baseline_only_failed) if left_out else (0, 0)
    overturn = None
    if estimate.paired and estimate.mean_diff and new + old:
        needed = -estimate.mean_diff * (estimate.n / (new + old))
        overturn = needed if math.isfinite(needed) else None

    if estimate.failure_interval and estimate.failure_interval[0] > 0:
        verdict, reason = "worse", f"The candidate fails significantly more often. {_failed(estimate)}"
    elif objection:
        verdict, reason = "withheld", objection
    elif (new and verdict != "worse") or (old and verdict == "worse"):
        verdict, reason = "withheld", f"{_failed(estimate)} The estimate leaves those out."
        if overturn is not None:
            reason += f" A mean difference of {overturn:+.4g} there would cancel it."
        reason += " Set failure_score to what a failure is worth."
    elif estimate.mean_diff is None:
        verdict, reason = "withheld", "There are no finished rollouts to compare."
    elif new or old:
        reason += f" {_failed(estimate)} The estimate leaves those out."
    return replace(
        estimate,
        verdict=verdict,
        reason=f"{reason} {estimate.reason}".strip(),
        overturn=overturn,
        can_win=estimate.mean_diff is not None and not objection and not new,
    )


def _failed(estimate: Comparison) -> str:
    counts = {"candidate": estimate.candidate_only_failed, "baseline": estimate.baseline_only_failed}
    verb, unit = ("alone failed on", "seed") if estimate.paired else ("failed", "rollout")
    sides = [f"{side} {verb} {count:,} {unit}{'s' * (count > 1)}" for side, count in counts.items() if count]
    return f"The {', and the '.join(sides)}."
