"""Compare two policies whose scores share no seeds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairsweep.stats.intervals import moments, welch
from pairsweep.stats.rates import newcombe
from pairsweep.stats.scores import Floats, Rules, finished, is_binary
from pairsweep.stats.verdict import Comparison, conclude, objection


def compare_groups(baseline: Sequence[Floats], candidate: Sequence[Floats], rules: Rules) -> Comparison:
    """Welch's interval, or Newcombe's for 0/1. A side's units are its groups' means, or its only group's scores.

    No failure can be matched with one on the other side, so each counts as that side's alone.
    """
    if rules.scale == "relative":
        raise ValueError('the relative scale needs scores paired by seed: use "log" or "absolute"')
    old, new = np.concatenate(baseline), np.concatenate(candidate)
    if not len(old) or not len(new):
        raise ValueError(f"{'candidate' if len(old) else 'baseline'} is empty: give at least one score")
    old_failed, new_failed = int(np.isnan(old).sum()), int(np.isnan(new).sum())
    left_out = rules.failure_score is None
    rates = None
    if left_out and old_failed + new_failed:
        flags = ([np.isnan(group).astype(float) for group in side] for side in (baseline, candidate))
        rates = _estimate(next(flags), next(flags), Rules(alpha=rules.alpha, family=rules.family)).interval
    estimate = replace(
        _estimate(baseline, candidate, rules),
        candidate_only_failed=new_failed,
        baseline_only_failed=old_failed,
        failure_interval=rates,
    )
    rewarded = rules.rewards_failing(np.isnan(new).any(), old)
    rewarded |= rules.rewards_failing(np.isnan(old).any(), new)
    return conclude(estimate, objection=objection(rules, rewarded, old, new), left_out=left_out)


def _units(groups: Sequence[Floats], rules: Rules) -> Floats:
    usable = [finished(rules.fill(group)) for group in groups]
    if rules.scale == "log":
        usable = [np.log(group[group > 0]) for group in usable]
    return usable[0] if len(usable) == 1 else np.array([moments(group).mean for group in usable if len(group)])


def _estimate(baseline: Sequence[Floats], candidate: Sequence[Floats], rules: Rules) -> Comparison:
    old, new = _units(baseline, rules), _units(candidate, rules)
    n = min(len(old), len(new))
    if not n:
        return Comparison(0, paired=False, rules=rules)
    first, second = (moments(side) for side in (new, old)[:: rules.sign])
    mean = first.mean - second.mean
    stderr, t_interval = welch(mean, (first, second), rules.level)
    estimate = Comparison(n, mean, stderr, t_interval, t_interval, paired=False, rules=rules)
    if n > 1 and rules.scale == "absolute" and is_binary(old, new):
        counts = round(first.mean * first.n), first.n, round(second.mean * second.n), second.n
        return replace(estimate, interval=newcombe(*counts, rules.level), method="newcombe", binary=True)
    return replace(estimate, method="welch" if t_interval else "none")
