"""The one rule that turns an estimate and its failures into a verdict."""

import math
from dataclasses import replace

from pairsweep.stats.failures import Failures
from pairsweep.stats.intervals import Interval
from pairsweep.stats.scores import Rules
from pairsweep.stats.verdict import Comparison, Verdict


def conclude(estimate: Comparison, failures: Failures, objection: str) -> Comparison:
    """Add the verdict to an estimate, whose own `reason` is kept as a note. An `objection` withholds it."""
    estimate = replace(
        estimate,
        candidate_only_failed=failures.candidate_only,
        baseline_only_failed=failures.baseline_only,
        failure_interval=failures.rate_interval,
        overturn=_overturn(estimate, failures),
    )
    verdict, reason = _verdict(estimate, failures, objection)
    hides_failures = failures.left_out and failures.candidate_only > 0
    return replace(
        estimate,
        verdict=verdict,
        reason=f"{reason} {estimate.reason}".strip(),
        can_win=estimate.mean_diff is not None and not objection and not hides_failures,
    )


def _verdict(estimate: Comparison, failures: Failures, objection: str) -> tuple[Verdict, str]:
    if failures.rate_interval and failures.rate_interval[0] > 0:
        return "worse", f"The candidate fails significantly more often. {_failed(estimate)}"
    if objection:
        return "withheld", objection
    verdict, reason = _read_interval(estimate.interval, estimate.rules)
    if estimate.identical:
        reason = "The scores are identical on every seed; is it the same code?"
    # The failures that, being left out, may have helped the side that this verdict favours.
    helping = failures.baseline_only if verdict == "worse" else failures.candidate_only
    if failures.left_out and helping:
        reason = f"{_failed(estimate)} The estimate leaves those out."
        if estimate.overturn is not None:
            reason += f" A mean difference of {estimate.overturn:+.4g} there would cancel it."
        return "withheld", f"{reason} Set failure_score to what a failure is worth."
    if estimate.mean_diff is None:
        return "withheld", "There are no finished rollouts to compare."
    if failures.left_out and failures.candidate_only + failures.baseline_only:
        reason += f" {_failed(estimate)} The estimate leaves those out."
    return verdict, reason


def _read_interval(interval: Interval | None, rules: Rules) -> tuple[Verdict, str]:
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


def _overturn(estimate: Comparison, failures: Failures) -> float | None:
    one_sided = failures.candidate_only + failures.baseline_only
    if not (failures.left_out and one_sided and estimate.paired and estimate.mean_diff):
        return None
    needed = -estimate.mean_diff * (estimate.n / one_sided)
    return needed if math.isfinite(needed) else None


def _failed(estimate: Comparison) -> str:
    verb = "alone failed on" if estimate.paired else "failed"
    unit = "seed" if estimate.paired else "rollout"
    counts = {"candidate": estimate.candidate_only_failed, "baseline": estimate.baseline_only_failed}
    sides = [f"{side} {verb} {count:,} {unit if count == 1 else unit + 's'}" for side, count in counts.items() if count]
    return f"The {', and the '.join(sides)}."
