"""Putting several problems' scores on one scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pairsweep.orchestrator.report.model import ReportOptions
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.orchestrator.scores.sides import Pairs, Side, run_scores
from pairsweep.stats.designs import TaskScores
from pairsweep.stats.effects import effects_of, scored
from pairsweep.stats.figures import PolicyScores
from pairsweep.stats.references import normalised, span, usable_references
from pairsweep.stats.scores import Floats, Objective, finished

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
        return usable_references(self.source.references, self.names, self.source.rules)

    @property
    def objective(self) -> Objective:
        return "max" if self.references else self.source.rules.objective

    def normalised(self, series: Series) -> Floats:
        return normalised(self.source.rules.fill(series.scores), self.references.get(series.problem))

    def differences(self, pairs: Pairs) -> Floats:
        """One for each seed, in normalised units."""
        differences = pairs.differences(self.source.rules)
        unit = span(self.references.get(pairs.problem), self.source.rules)
        return differences if unit == 1 else differences / unit

    def tasks(self, paired: Sequence[Pairs]) -> list[TaskScores]:
        """Two sides' scores as `stats.compare` takes them."""
        if not self.several and paired[0].plain and not self.source.rules.match:
            return [paired[0].task(self.source.rules)]
        sides = [pairs.uncut or (pairs.baseline, pairs.candidate) for pairs in paired]
        return [TaskScores(run_scores(old), run_scores(new), self.references.get(new[0].problem)) for old, new in sides]

    @cached_property
    def by_run(self) -> bool:
        """Whether some policy has several training runs, which are then every policy's units."""
        labels = {(one.policy, one.budget, one.problem, one.training_run) for one in self.source.series}
        return len(labels) > len({label[:3] for label in labels})

    def policy_scores(self, side: Side) -> PolicyScores:
        """The side's normalised scores, on the problems where it has any."""
        tasks = []
        for runs in side.problems.values():
            scaled = scored(run_scores([replace(series, scores=self.normalised(series)) for series in runs]))
            if scaled:
                tasks.append(effects_of(scaled, trained=side.several_runs))
        return PolicyScores(tasks, self.by_run)

    @cached_property
    def thresholds(self) -> Floats:
        # The same for every policy, and not stretched by one far outlier.
        some = [self.normalised(s.take(slice(1000))) for s in self.source.series]
        values = finished(np.concatenate(some)).clip(-1e300, 1e300)
        low = float(values.min())
        high = float(np.quantile(values, 0.95))
        return np.linspace(low - (high - low or 1) / (_THRESHOLDS - 1), high, _THRESHOLDS)
