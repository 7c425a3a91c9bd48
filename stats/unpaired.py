"""The estimate from scores that share no seeds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairsweep.stats.intervals import moments, welch
from pairsweep.stats.rates import newcombe
from pairsweep.stats.scores import Floats, Rules, finished, is_binary
from pairsweep.stats.verdict import Comparison


def _units(groups: Sequence[Floats], rules: Rules) -> Floats:
    usable = [finished(rules.fill(group)) for group in groups]
    if rules.scale == "log":
        usable = [np.log(group[group > 0]) for group in usable]
    return usable[0] if len(usable) == 1 else np.array([moments(group).mean for group in usable if len(group)])


def estimate_groups(baseline: Sequence[Floats], candidate: Sequence[Floats], rules: Rules) -> Comparison:
    """Welch's interval, or Newcombe's for 0/1. A side's units are its groups' means, or its only group's scores."""
    if rules.scale == "relative":
        raise ValueError('the relative scale needs scores paired by seed: use "log" or "absolute"')
    old = _units(baseline, rules)
    new = _units(candidate, rules)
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
