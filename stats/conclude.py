"""The one rule that turns an estimate and its failures into a verdict."""

import math
from dataclasses import replace

from pairsweep.stats.failures import Failures
from pairsweep.stats.intervals import Interval
from pairsweep.stats.scores import Rules
from pairsweep.stats.verdict import Comparison, Verdict

_SET_SCORE = "Set failure_score to what a failure is worth."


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
    by_failures = _fails_more(failures) or (verdict == "better" and _fails_less(failures) and not _leads(estimate))
    hides_failures = failures.left_out and failures.candidate_only > 0 and verdict != "better"
    sound = estimate.mean_diff is not None and failures.candidate_finished and not objection
    return replace(
        estimate,
        verdict=verdict,
        reason=f"{reason} {estimate.reason}".strip(),
        identical=estimate.identical and failures.candidate_finished,
        by_failures=by_failures,
        can_win=sound and not hides_failures,
    )


def _fails_more(failures: Failures) -> bool:
    return failures.rate_interval is not None and failures.rate_interval[0] > 0


def _fails_less(failures: Failures) -> bool:
    return failures.rate_interval is not None and failures.rate_interval[1] < 0


def _leads(estimate: Comparison) -> bool:
    return read_interval(estimate.interval, estimate.rules)[0] == "better"


def _scores_no_worse(estimate: Comparison) -> bool:
    """With a margin, a larger loss must be excluded. Without one, no loss must be shown."""
    if estimate.identical:
        return True
    if estimate.interval is None:
        return False
    low, high = estimate.interval
    return high >= 0 if estimate.rules.tolerance is None else low > -estimate.rules.tolerance


def _verdict(estimate: Comparison, failures: Failures, objection: str) -> tuple[Verdict, str]:
    if _fails_more(failures):
        return "worse", f"The candidate fails significantly more often. {_failed(estimate)}"
    if objection:
        return "withheld", objection
    if _fails_less(failures):
        return _failing_less(estimate)
    verdict, reason = read_interval(estimate.interval, estimate.rules)
    if not failures.candidate_finished and verdict != "worse":
        return "withheld", "Every rollout of the candidate failed, so there are no finished rollouts to compare."
    # The failures that, being left out, may have helped the side that this verdict favours.
    helping = failures.baseline_only if verdict == "worse" else failures.candidate_only
    if failures.left_out and helping:
        reason = f"{_failed(estimate)} The estimate leaves those out."
        if estimate.overturn is not None:
            reason += f" A mean difference of {estimate.overturn:+.4g} there would cancel it."
        return "withheld", f"{reason} {_SET_SCORE}"
    if estimate.mean_diff is None:
        return "withheld", "There are no finished rollouts to compare."
    if failures.left_out and failures.baseline_only + failures.candidate_only:
        return verdict, f"{reason} {_failed(estimate)} The estimate leaves those out."
    return verdict, _all_tied(estimate.rules) if estimate.identical else reason


def _all_tied(rules: Rules) -> str:
    if rules.match:
        return "Every pair was split evenly: is it the same code, or does the seat decide the game?"
    return "The scores are identical on every seed; is it the same code?"


def _failing_less(estimate: Comparison) -> tuple[Verdict, str]:
    fewer = "The candidate fails significantly less often"
    if _scores_no_worse(estimate):
        return "better", f"{fewer}, and its scores are not shown to be worse. {_failed(estimate)}"
    return "withheld", f"{fewer}, but its scores may be worse. {_failed(estimate)} {_SET_SCORE}"


def read_interval(interval: Interval | None, rules: Rules) -> tuple[Verdict, str]:
    if interval is None:
        return "inconclusive", "There are too few results for an interval."
    low, high = interval
    name = f"The {100 * (1 - rules.alpha):g}% interval"
    if rules.family > 1:
        name += f", simultaneous over {rules.family} comparisons,"
    if rules.tolerance is not None and -rules.tolerance < low and high < rules.tolerance:
        return "equivalent", f"{name} lies inside the margin of ±{rules.margin:g}{' Elo' if rules.match else ''}."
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
