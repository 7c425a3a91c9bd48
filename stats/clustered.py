"""The estimate for every design but plain pairs: a difference over tasks, with each source of luck in its interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pairsweep.stats.designs import Design
from pairsweep.stats.effects import Effects
from pairsweep.stats.flat import NO_UNIT, flat_interval, tie_allowance, typical_gap
from pairsweep.stats.intervals import Interval, around, as_interval, hull, moments, sign_test_agrees, t_quantile, widest
from pairsweep.stats.linear import Linear, linear_iqm, linear_mean
from pairsweep.stats.luck import Luck, Units, clusters, half_width, luck_of, satterthwaite, total_stderr
from pairsweep.stats.rates import newcombe
from pairsweep.stats.scores import ROUNDING, Floats, Rules, two_values
from pairsweep.stats.tasks import Contrast, Contrasts
from pairsweep.stats.verdict import Comparison, Method

_METHODS: dict[Design, Method] = {Design.TASK_PAIRS: "hull", Design.CROSSED: "crossed", Design.GROUPS: "welch"}


@dataclass(frozen=True)
class Lead:
    """The candidate's aggregate minus the baseline's, and the luck in it."""

    value: float
    # One for each side that has training runs.
    runs: list[Luck]
    # One if the sides share seeds, and otherwise one a side.
    seeds: list[Luck]
    # Whether every side shows its noise.
    measured: bool

    @property
    def sources(self) -> list[Luck]:
        return self.runs + self.seeds


def lead_of(contrasts: Contrasts, rules: Rules) -> Lead:
    linear = linear_iqm if rules.aggregate == "iqm" else linear_mean
    old = linear([side.runs for side in contrasts.old])
    new = linear([side.runs for side in contrasts.new])
    runs = [side.luck() for side, trained in ((old, contrasts.old_trained), (new, contrasts.new_trained)) if trained]
    seeds = _seed_luck(contrasts, old, new)
    if any(task.paired for task in contrasts.tasks):
        needed = runs or seeds
    else:
        needed = runs + [seeds[at] for at, own in enumerate((contrasts.old_trained, contrasts.new_trained)) if not own]
    # What is no larger than the rounding of the scores is neither a difference nor noise.
    rounding = sum(_rounding(task) / len(contrasts.tasks) for task in contrasts.tasks)

    def seen(sources: Sequence[Luck | None]) -> list[Luck]:
        return [source.times(float(source.stderr > rounding)) for source in sources if source]

    value = new.value - old.value
    return Lead(0.0 if abs(value) <= rounding else value, seen(runs), seen(seeds), measured=all(needed))


def _seed_luck(contrasts: Contrasts, old: Linear, new: Linear) -> list[Luck | None]:
    shared = []
    old_own = []
    new_own = []
    for task, old_slope, new_slope in zip(contrasts.tasks, old.slopes, new.slopes, strict=True):
        before = task.old.seeds
        after = task.new.seeds
        if task.paired and before and after:
            ties = before.ties + after.ties
            shared.append(Units(new_slope * after.values - old_slope * before.values, after.keys, ties))
            continue
        if before:
            old_own.append(replace(before, values=-old_slope * before.values))
        if after:
            new_own.append(replace(after, values=new_slope * after.values))
    groups = [shared + old_own + new_own] if shared else [old_own, new_own]
    return [luck_of(group, 1 / len(contrasts.tasks)) for group in groups]


def _values(side: Effects) -> Floats:
    return side.runs.values if side.seeds is None else np.concatenate([side.runs.values, side.seeds.values])


def _rounding(task: Contrast) -> float:
    return ROUNDING * max(float(np.abs(_values(side)).max()) for side in (task.old, task.new))


def paired_differences(contrasts: Contrasts) -> list[Units]:
    """For each paired task, the difference on each seed, averaged over training runs."""
    found = []
    for task in contrasts.tasks:
        if task.paired and task.old.seeds and task.new.seeds:
            differences = task.new.seeds.values - task.old.seeds.values
            differences[np.abs(differences) <= _rounding(task)] = 0
            found.append(Units(differences, task.new.seeds.keys))
    return found


def by_seed(tasks: Sequence[Units]) -> Floats:
    """One value a seed, whose mean is the mean of the tasks' means. Without holes, it is the seed's own mean."""
    count, places = clusters(tasks)
    totals = np.zeros(count)
    for task, at in zip(tasks, places, strict=True):
        totals[at] += task.values * (count / len(task.values) / len(tasks))
    return totals


def estimate_clustered(contrasts: Contrasts, design: Design, rules: Rules) -> Comparison:
    """Estimate the difference in the declared aggregate."""
    lead = lead_of(contrasts, rules) if contrasts.tasks else None
    if not lead or not math.isfinite(lead.value):
        return Comparison(0, paired=design is not Design.GROUPS, rules=rules)
    differences = paired_differences(contrasts)
    estimate = replace(_counts(contrasts, differences, design), mean_diff=lead.value, rules=rules)
    stderr = total_stderr(lead.sources)
    if not lead.measured or not math.isfinite(stderr):
        return estimate
    if design is Design.GROUPS and (rates := _rates(contrasts, rules)):
        estimate = replace(estimate, interval=rates.interval, method="newcombe", binary=rates.binary)
    elif stderr:
        estimate = replace(estimate, interval=_interval(lead, differences, rules), method=_METHODS[design])
    else:
        estimate = replace(_flat(estimate, lead, contrasts), method=_METHODS[design])
    seeds: Literal["scores", "seeds"] = "scores" if design is Design.GROUPS else "seeds"
    return replace(
        estimate,
        stderr=stderr,
        limited_by="training runs" if total_stderr(lead.runs) > total_stderr(lead.seeds) else seeds,
        t_interval=around(lead.value, t_quantile(satterthwaite(lead.sources), rules.level) * stderr),
        method=estimate.method if estimate.interval else "none",
        reason="This is about one evaluation seed only." if differences and not lead.seeds else estimate.reason,
    )


def _counts(contrasts: Contrasts, differences: list[Units], design: Design) -> Comparison:
    if not differences:
        return Comparison(min(sum(map(len, side)) for side in _units(contrasts)), paired=False)
    each = by_seed(differences) if design is Design.CROSSED else np.concatenate([own.values for own in differences])
    wins = int(np.count_nonzero(each > 0))
    losses = int(np.count_nonzero(each < 0))
    return Comparison(len(each), wins=wins, ties=len(each) - wins - losses, losses=losses)


def _units(contrasts: Contrasts) -> list[list[Floats]]:
    """Each side's values on each task: its training runs' means, or a plain policy's scores."""
    sides = (contrasts.old, contrasts.old_trained), (contrasts.new, contrasts.new_trained)
    return [[(task.runs if trained else task.seeds or task.runs).values for task in side] for side, trained in sides]


def _interval(lead: Lead, differences: list[Units], rules: Rules) -> Interval | None:
    interval = around(lead.value, half_width(lead.sources, rules.level))
    if not differences or not lead.seeds:
        return interval
    # As for plain pairs, allow for skew and for ties among the seeds.
    seeds = lead.seeds[0]
    n = max(2, round(seeds.df + 1))
    skewed = as_interval(hull(n, lead.value, seeds.stderr * math.sqrt(n), seeds.skew, rules.level))
    return widest(interval, skewed, around(lead.value, tie_allowance(by_seed(differences), rules.level)))


def _flat(estimate: Comparison, lead: Lead, contrasts: Contrasts) -> Comparison:
    gaps = [
        typical_gap(*((side.seeds or side.runs).values for side in (task.old, task.new))) for task in contrasts.tasks
    ]
    gap = 1.0 if estimate.rules.scale == "relative" else moments(np.array(gaps)).mean
    n = min(source.n for source in lead.seeds or lead.runs)
    return replace(
        estimate,
        interval=flat_interval(lead.value, gap, n, estimate.rules.level),
        identical=estimate.paired and estimate.ties == estimate.n,
        reason="" if gap else NO_UNIT,
    )


def _rates(contrasts: Contrasts, rules: Rules) -> Comparison | None:
    """Newcombe's interval, for one task whose units have two values, and are independent."""
    tied = any(side.seeds and side.seeds.ties for side in contrasts.old + contrasts.new)
    if tied or len(contrasts.tasks) > 1 or rules.aggregate != "mean":
        return None
    (old,), (new,) = _units(contrasts)
    levels = two_values(old, new)
    constant = not moments(old).sd and not moments(new).sd
    if not levels or (constant and not sign_test_agrees(min(len(old), len(new)), rules.level)):
        return None
    low, high = levels
    ends = newcombe(int((new == high).sum()), len(new), int((old == high).sum()), len(old), rules.level)
    interval = as_interval((ends[0] * (high - low), ends[1] * (high - low)))
    return Comparison(0, interval=interval, binary=high - low == 1 and 0 in levels)
