"""Several problems: normalised scores, their aggregates, and one verdict over all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pairsweep.orchestrator.report.model import ReportOptions
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.orchestrator.scores.sides import Pairs, Side, same_seeds
from pairsweep.stats.aggregates import AGGREGATES, aggregate, compare_aggregates
from pairsweep.stats.bootstrap import Bootstrap
from pairsweep.stats.describe import Estimate
from pairsweep.stats.paired import compare_pairs
from pairsweep.stats.profiles import Profile, performance_profile, probability_of_improvement
from pairsweep.stats.scores import Floats, Objective, Rules, finished
from pairsweep.stats.training import compare_crossed, run_means
from pairsweep.stats.unpaired import compare_groups
from pairsweep.stats.verdict import Comparison, conclude, objection

_THRESHOLDS = 41
# The bootstrap's work is bounded by this many scores a policy.
_MOST_RESAMPLED = 20_000


@dataclass(frozen=True)
class Normaliser:
    source: Scores
    options: ReportOptions

    @cached_property
    def names(self) -> list[str | None]:
        return list({series.problem: None for series in self.source.series})

    @property
    def several(self) -> bool:
        return len(self.names) > 1

    @cached_property
    def references(self) -> dict[str | None, tuple[float, float]]:
        """Turned so that higher is better. Costs cannot be mixed with such scores, so they need all or none."""
        given, sign = self.source.references, self.source.rules.sign
        if not self.several or (sign < 0 and not all(name in given for name in self.names)):
            return {}
        ordered = {name: sorted(given[name])[::sign] for name in self.names if name in given}
        return {name: (worse, better) for name, (worse, better) in ordered.items()}

    @property
    def objective(self) -> Objective:
        return "max" if self.references else self.source.rules.objective

    def span(self, problem: str | None) -> float:
        """What a difference on this problem is divided by."""
        zero, one = self.references.get(problem, (0, 1))
        return abs(one - zero) if self.source.rules.scale == "absolute" else 1

    def normalised(self, series: Series) -> Floats:
        scores = self.source.rules.fill(series.scores)
        if series.problem not in self.references:
            return scores
        zero, one = self.references[series.problem]
        return (scores - zero) / (one - zero)

    def _bootstrap(self, shared_seeds: bool) -> Bootstrap:
        return Bootstrap(self.options.resamples, not self.options.paper_bootstrap, shared_seeds)

    @cached_property
    def _thresholds(self) -> Floats:
        # The same for every policy, and not stretched by one far outlier.
        some = [self.normalised(s.take(slice(1000))) for s in self.source.series]
        values = finished(np.concatenate(some)).clip(-1e300, 1e300)
        low, high = float(values.min()), float(np.quantile(values, 0.95))
        return np.linspace(low - (high - low or 1) / (_THRESHOLDS - 1), high, _THRESHOLDS)

    def describe(self, side: Side, intervals: bool) -> tuple[dict[str, Estimate] | None, Profile | None]:
        """The side's aggregates and profile, if it has a score on each of its problems."""
        runs = list(map(_by_name, side.problems.values()))
        tasks = [finished(_units([self.normalised(series) for series in own], side.several_runs)) for own in runs]
        if not intervals or not all(len(task) for task in tasks):
            return None, None
        bootstrap = self._bootstrap(_crossed(runs))
        alpha = self.source.rules.alpha
        values = _bounded(lambda how, own: list(aggregate(own, alpha=alpha, bootstrap=how).values()), bootstrap, tasks)
        found = dict(zip(map(str, AGGREGATES), values, strict=True))
        if self.objective == "min":
            del found["optimality_gap"]
        levels, few = self._thresholds, replace(bootstrap, resamples=min(self.options.resamples or 2000, 2000))
        shares = _bounded(
            lambda how, own: performance_profile(own, levels, alpha=alpha, bootstrap=how).shares, few, tasks
        )
        return found, Profile(tuple(levels.tolist()), tuple(shares))

    def compare(self, found: Sequence[Pairs], rules: Rules) -> Comparison:
        """On the mean where seeds are shared, or else on the IQM over training runs."""
        shared = all(match.plain for match in found)
        if rules.scale == "relative" and not shared:
            reason = "Over several problems the relative scale needs paired seeds and no training runs. "
            return Comparison(0, reason=reason + "Use the absolute scale, with reference scores.", rules=rules)
        old, new = self._tasks(found, rules)
        objectives: dict[str, Objective] = {"absolute": self.objective, "log": rules.objective, "relative": "max"}
        scaled = Rules(objectives[rules.scale], rules.margin, alpha=rules.alpha, family=rules.family)
        # With this many seeds, their means over the problems give the interval without resampling.
        by_seed = shared and _thinning(new) > 1 and same_seeds([match.candidate[0] for match in found])
        both = [match.baseline for match in found], [match.candidate for match in found]
        crossed = not shared and all(match.paired for match in found) and all(map(_crossed, both))
        if crossed:
            cubes = (np.array([[self._scaled(s, rules) for s in _by_name(own)] for own in side]) for side in both)
            result = compare_crossed(next(cubes), next(cubes), scaled)
        else:
            result = compare_aggregates(
                old,
                new,
                scaled.objective,
                statistic="mean" if shared else "iqm",
                margin=rules.margin,
                alpha=rules.alpha,
                family=rules.family,
                bootstrap=Bootstrap(0, shared_seeds=True) if by_seed else self._bootstrap(shared),
            )
        if by_seed:
            means = compare_pairs(np.mean(old, axis=0), np.mean(new, axis=0), scaled)
            names = ("mean_diff", "stderr", "t_interval", "interval", "method")
            result = replace(result, **{name: getattr(means, name) for name in names})
        # Filling, normalising and averaging hide the failures from that comparison, so they are judged here.
        sides = [[[s.scores for s in own] for own in (match.baseline, match.candidate)] for match in found]
        rewarded = any(
            rules.rewards_failing(np.isnan(own) if shared else np.isnan(own).any(), other)
            for pair in sides
            for own, other in ([np.concatenate(side) for side in pair[::order]] for order in (1, -1))
        )
        refusal = objection(rules, rewarded, *(scores for pair in sides for side in pair for scores in side))
        left_out = rules.failure_score is None and rules.scale != "relative"
        hidden = False
        if left_out and not shared and not crossed:
            old_all, new_all = ([np.concatenate([run for pair in sides for run in pair[k]])] for k in (0, 1))
            pooled = compare_groups(old_all, new_all, rules)
            hidden = bool(pooled.candidate_only_failed or pooled.baseline_only_failed)
            counts = ("candidate_only_failed", "baseline_only_failed", "failure_interval")
            result = replace(result, **{name: getattr(pooled, name) for name in counts})
        if refusal or hidden or by_seed:
            result = conclude(replace(result, reason=""), objection=refusal, left_out=left_out)
        return replace(result, rules=rules)

    def improvement(self, found: Sequence[Pairs]) -> Estimate:
        rules = replace(self.source.rules, scale="absolute")
        bootstrap = self._bootstrap(all(match.plain for match in found))
        old, new = self._tasks(found, rules)

        def chance(how: Bootstrap, *sides: list[Floats]) -> list[Estimate]:
            return [probability_of_improvement(sides[0], sides[1], self.objective, alpha=rules.alpha, bootstrap=how)]

        return _bounded(chance, bootstrap, old, new)[0]

    def _scaled(self, series: Series, rules: Rules) -> Floats:
        if rules.scale == "absolute":
            return self.normalised(series)
        scores = rules.fill(series.scores)
        return np.log(np.where(scores > 0, scores, np.nan))

    def _tasks(self, found: Sequence[Pairs], rules: Rules) -> tuple[list[Floats], list[Floats]]:
        if rules.scale == "relative":
            differences = [match.differences(rules) for match in found]
            return [np.zeros_like(own) for own in differences], differences

        by_run = any(len(match.baseline) + len(match.candidate) > 2 for match in found)
        old = [_units([self._scaled(series, rules) for series in match.baseline], by_run) for match in found]
        return old, [_units([self._scaled(series, rules) for series in match.candidate], by_run) for match in found]


def _by_name(runs: list[Series]) -> list[Series]:
    return sorted(runs, key=lambda series: series.training_run or "")


def _crossed(problems: Sequence[list[Series]]) -> bool:
    """Whether the same training runs met the same seeds on every problem, as in a sweep."""
    names = {frozenset(series.training_run for series in own) for own in problems}
    return len(names) == 1 and same_seeds([series for own in problems for series in own])


def _thinning(tasks: list[Floats]) -> int:
    """One in how many scores to resample. Every task keeps at least 200."""
    return max(1, min(sum(map(len, tasks)) // _MOST_RESAMPLED + 1, min(map(len, tasks)) // 200))


def _bounded(estimate: Callable[..., Sequence[Estimate]], how: Bootstrap, *sides: list[Floats]) -> list[Estimate]:
    """Values from all the scores. Of very many, intervals are an evenly spaced part's, narrowed to the whole n."""
    step = min(map(_thinning, sides))
    rough = estimate(how, *([task[::step] for task in side] for side in sides))
    if step == 1:
        return list(rough)
    found = []
    for part, whole in zip(rough, estimate(replace(how, resamples=0), *sides), strict=True):
        ends = [whole.value + (end - part.value) / step**0.5 for end in part.interval or ()]
        found.append(Estimate(whole.value, (ends[0], ends[1]) if ends else None))
    return found


def _units(runs: list[Floats], by_run: bool) -> Floats:
    return run_means(runs) if by_run else runs[0]
