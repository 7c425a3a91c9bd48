"""Putting several problems' scores on one scale, and describing each policy over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pairsweep.orchestrator.report.model import ReportOptions
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.orchestrator.scores.sides import Pairs, Side, by_training_run, is_crossed
from pairsweep.stats.aggregates import AGGREGATES, aggregate
from pairsweep.stats.bootstrap import Bootstrap, estimate_thinned
from pairsweep.stats.describe import Estimate
from pairsweep.stats.designs import TaskScores
from pairsweep.stats.profiles import Profile, performance_profile, probability_of_improvement
from pairsweep.stats.scores import Floats, Objective, finished
from pairsweep.stats.tasks import normalised, task_units
from pairsweep.stats.training import run_means

_THRESHOLDS = 41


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
        given = self.source.references
        sign = self.source.rules.sign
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
        return normalised(self.source.rules.fill(series.scores), self.references.get(series.problem))

    def differences(self, pairs: Pairs) -> Floats:
        """One for each seed, in normalised units."""
        differences = pairs.differences(self.source.rules)
        span = self.span(pairs.problem)
        return differences if span == 1 else differences / span

    def tasks(self, paired: Sequence[Pairs]) -> list[TaskScores]:
        """Two sides' scores as `stats.compare` takes them."""
        if not self.several and paired[0].plain:
            old, new = paired[0].scores(self.source.rules)
            return [TaskScores([old], [new])]
        return [
            TaskScores(
                baseline=[series.scores for series in by_training_run(pairs.baseline)],
                candidate=[series.scores for series in by_training_run(pairs.candidate)],
                reference=self.references.get(pairs.problem),
            )
            for pairs in paired
        ]

    def bootstrap(self, shared_seeds: bool = False) -> Bootstrap:
        return Bootstrap(self.options.resamples, not self.options.paper_bootstrap, shared_seeds)

    @cached_property
    def _thresholds(self) -> Floats:
        # The same for every policy, and not stretched by one far outlier.
        some = [self.normalised(s.take(slice(1000))) for s in self.source.series]
        values = finished(np.concatenate(some)).clip(-1e300, 1e300)
        low = float(values.min())
        high = float(np.quantile(values, 0.95))
        return np.linspace(low - (high - low or 1) / (_THRESHOLDS - 1), high, _THRESHOLDS)

    def describe(self, side: Side, intervals: bool) -> tuple[dict[str, Estimate] | None, Profile | None]:
        """The side's aggregates and profile, if it has a score on each of its problems."""
        runs = list(map(by_training_run, side.problems.values()))
        scaled = [[self.normalised(series) for series in problem] for problem in runs]
        tasks = [finished(run_means(problem) if side.several_runs else problem[0]) for problem in scaled]
        if not intervals or not all(len(task) for task in tasks):
            return None, None
        bootstrap = self.bootstrap(is_crossed(runs))
        alpha = self.source.rules.alpha
        values = estimate_thinned(
            lambda how, own: list(aggregate(own, alpha=alpha, bootstrap=how).values()), bootstrap, tasks
        )
        found = dict(zip(map(str, AGGREGATES), values, strict=True))
        if self.objective == "min":
            del found["optimality_gap"]
        levels = self._thresholds
        few = replace(bootstrap, resamples=min(self.options.resamples or 2000, 2000))
        shares = estimate_thinned(
            lambda how, own: performance_profile(own, levels, alpha=alpha, bootstrap=how).shares, few, tasks
        )
        return found, Profile(tuple(levels.tolist()), tuple(shares))

    def improvement(self, found: Sequence[Pairs]) -> Estimate:
        rules = replace(self.source.rules, scale="absolute")
        bootstrap = self.bootstrap(all(match.plain for match in found))
        old, new = task_units(self.tasks(found), rules)

        def chance(how: Bootstrap, *sides: list[Floats]) -> list[Estimate]:
            return [probability_of_improvement(sides[0], sides[1], self.objective, alpha=rules.alpha, bootstrap=how)]

        return estimate_thinned(chance, bootstrap, old, new)[0]
