"""One comparison from two: of the real scores, and of the same scores with their luck taken out."""

from dataclasses import replace

from pairsweep.stats.conclude import read_interval
from pairsweep.stats.verdict import Comparison

_FACTS = ("wins", "ties", "losses", "candidate_only_failed", "baseline_only_failed")


def adjusted_comparison(real: Comparison, adjusted: Comparison) -> Comparison:
    """The adjusted estimate, with what really happened: wins, losses and failures."""
    result = replace(adjusted, **{name: getattr(real, name) for name in _FACTS})
    if (adjusted.stderr or 0) > (real.stderr or 0):
        result = _widened(result, real)
    # Adjusted scores have `failure_score` filled in, so only the real ones show that it rewards failing.
    if real.verdict == "withheld" and not real.rules.leaves_failures_out:
        return replace(result, verdict="withheld", reason=real.reason, by_failures=False, can_win=False)
    return replace(result, can_win=result.can_win and real.can_win)


def _widened(adjusted: Comparison, real: Comparison) -> Comparison:
    """Stretch the interval over the real one. A value that adds noise can add more skew than it allows for."""
    if adjusted.interval is None or real.interval is None:
        return adjusted
    ends = (*adjusted.interval, *real.interval)
    result = replace(adjusted, interval=(min(ends), max(ends)))
    verdict, reason = read_interval(result.interval, result.rules)
    if result.by_failures or result.verdict in (verdict, "withheld"):
        return result
    return replace(result, verdict=verdict, reason=reason)
