"""A table with a row for each seed, to see where a candidate wins and loses."""

import json
from dataclasses import dataclass

import numpy as np
from pydantic_core import to_json

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.breakdown import of_seeds
from pairsweep.orchestrator.scores.features import Values, value_at
from pairsweep.orchestrator.scores.matches import as_pair_points
from pairsweep.orchestrator.scores.model import Labels, Scores, Series
from pairsweep.stats.scores import Floats, oriented
from pairsweep.workers.spec.text import suggestion

ORDERS = ("loss", "gain", "seed", "score", "time")


@dataclass(frozen=True)
class SeedRow:
    """`difference` is on the run's scale, and positive where the candidate is better."""

    policy: str
    problem: str | None
    budget: str | None
    checkpoint: str | None
    seed: int
    features: dict[str, float | str | None]
    status: str
    score: float | None
    baseline_status: str | None
    baseline_score: float | None
    difference: float | None
    elapsed_ms: float | None
    replay: str | None


@dataclass(frozen=True)
class SeedTable:
    run: str | None
    baseline: str
    scale: str
    sort: str
    # The rows that there are, of which `seeds` may hold only the first.
    total: int
    seeds: list[SeedRow]

    def to_json(self) -> str:
        return json.dumps(json.loads(to_json(self, inf_nan_mode="null")), indent=1)


def seed_table(source: Scores, policy: str | None, sort: str, most: int | None) -> SeedTable:
    """The candidates' seeds, sorted by one of `ORDERS` or by a feature that `source` has."""
    if source.rules.match:
        source = as_pair_points(source)
    names = list(dict.fromkeys(series.policy for series in source.series))
    if policy is not None and policy not in names:
        raise BadInput(f'--policy: no policy "{policy}". {suggestion(policy, names)}')
    wanted = [policy] if policy else [name for name in names if name != source.baseline] or names
    lanes = [_Lane.of(series, source) for series in source.series if series.policy in wanted]
    keys = np.concatenate([lane.keys(sort, source) for lane in lanes])
    starts = np.cumsum([0, *(len(lane.series.scores) for lane in lanes)])
    order = np.argsort(keys, kind="stable")[:most]
    places = starts.searchsorted(order, "right") - 1
    rows = [lanes[place].row(int(at - starts[place]), source) for place, at in zip(places, order, strict=True)]
    return SeedTable(source.run, source.baseline, source.rules.scale, sort, len(keys), rows)


@dataclass(frozen=True)
class _Lane:
    """A series, with the baseline's that it is compared with, if any."""

    series: Series
    against: Series | None
    differences: Floats
    features: dict[str, Values]

    @staticmethod
    def of(series: Series, source: Scores) -> "_Lane":
        both = [one for one in (series.against, series) if one]
        both = [one.take(slice(min(len(own.scores) for own in both))) for one in both]
        features = {name: of_seeds(both, name) for name in series.features}
        if len(both) == 1:
            return _Lane(both[0], None, np.full(len(series.scores), np.nan), features)
        return _Lane(both[1], both[0], oriented(both[0].scores, both[1].scores, source.rules), features)

    def keys(self, sort: str, source: Scores) -> Floats:
        """What to sort by, from low to high. A failure is the worst loss and the worst score."""
        series = self.series
        if sort in self.features:
            values = self.features[sort]
            return np.argsort(np.argsort(values.names))[values.codes] if isinstance(values, Labels) else values
        if sort == "seed":
            return np.asarray(series.seeds, float)
        if sort == "time":
            return -np.asarray(series.elapsed_ms, float)
        failed = np.isnan(series.scores)
        if sort == "score" or not self.against:
            gains = np.where(failed, -np.inf, source.rules.sign * series.scores)
        else:
            other_failed = np.isnan(self.against.scores)
            gains = np.select([failed, other_failed], [-np.inf, np.inf], self.differences)
        return -gains if sort == "gain" else gains

    def row(self, at: int, source: Scores) -> SeedRow:
        series = self.series
        against = self.against
        seed = at if series.seeds is None else int(series.seeds[at])
        return SeedRow(
            policy=series.policy,
            problem=series.problem,
            budget=series.budget,
            checkpoint=series.checkpoint,
            seed=seed,
            features={name: value_at(values, at) for name, values in self.features.items()},
            status=series.status(at),
            score=_known(series.scores[at]),
            baseline_status=against.status(at) if against else None,
            baseline_score=_known(against.scores[at]) if against else None,
            difference=_known(self.differences[at]),
            elapsed_ms=None if series.elapsed_ms is None else _known(series.elapsed_ms[at]),
            replay=source.replay(series, seed),
        )


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
