"""A run's scores, grouped by `--by` and cut down to the seeds that pass `--where`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.features import Breakdown, Values, concatenated, filled
from pairsweep.orchestrator.scores.model import Scores, Series, with_pairings
from pairsweep.orchestrator.sweep.load import load_sweep


def feature_names(home: Path, sweep_file: str | None, recorded: Sequence[str] = ()) -> list[str]:
    """What the sweep file calls the values on an input's first line today, so that naming them takes no rerun."""
    with suppress(BadInput):
        if sweep_file and (names := load_sweep(home / sweep_file).features):
            return names
    return list(recorded)


def broken_down(source: Scores, breakdown: Breakdown) -> Scores:
    """`source` has the features that the breakdown names."""
    series = list(source.series)
    if breakdown.where:
        series = _filtered(series, breakdown)
        source = _as_subset(source, series, breakdown)
    if breakdown.by:
        series = _grouped(series, source.baseline, breakdown)
    places = {id(one): index for index, one in enumerate(source.series)}
    pairings = [places.get(id(one.against)) for one in source.series]
    return replace(source, series=with_pairings(series, pairings), by=breakdown.title)


def of_seeds(series: Sequence[Series], name: str) -> Values:
    """A feature of the seeds that these series share: the value of the last series that has one."""
    count = min(len(one.scores) for one in series)
    return reduce(filled, [one.features[name][:count] for one in reversed(series)])


def _filtered(series: list[Series], breakdown: Breakdown) -> list[Series]:
    kept = {}
    for problem in {one.problem for one in series}:
        own = [one for one in series if one.problem == problem]
        features = {condition.name: of_seeds(own, condition.name) for condition in breakdown.where}
        kept[problem] = np.flatnonzero(breakdown.kept(features, min(len(one.scores) for one in own)))
        if not len(kept[problem]):
            raise BadInput(f"--where: no seed{f' of {problem}' if problem else ''} has {breakdown.filter}.")
    # Counters are sums over all the seeds, and only over all of them is luck's mean 0.
    return [replace(one.take(kept[one.problem]), counters={}, luck=None) for one in series]


def _as_subset(source: Scores, series: list[Series], breakdown: Breakdown) -> Scores:
    before, after = (sum(sum(one.status_counts().values()) for one in own) for own in (source.series, series))
    chosen = f"Only seeds with {breakdown.filter} are shown. They were chosen after the run, so there is no verdict."
    return replace(
        source,
        planned=source.planned and source.planned - before + after,
        planned_seeds=max(len(one.scores) for one in series),
        withheld=chosen,
        causes=(),
        notes=(),
    )


def _grouped(series: list[Series], baseline: str, breakdown: Breakdown) -> list[Series]:
    """Label each candidate's seeds by its own values, or by the baseline's where it recorded none."""
    baselines = {(one.problem, one.budget): one for one in series if one.policy == baseline}
    candidates = [one for one in series if one.policy != baseline]
    if not candidates:
        return series

    def values(one: Series, name: str) -> Values:
        other = baselines[one.problem, one.budget]
        return of_seeds([other, one], name) if len(other.scores) >= len(one.scores) else one.features[name]

    labels = breakdown.groups(
        {by.name: concatenated([values(one, by.name) for one in candidates]) for by in breakdown.by}
    )
    stops = np.cumsum([len(one.scores) for one in candidates]).tolist()
    own = {id(one): labels[stop - len(one.scores) : stop] for one, stop in zip(candidates, stops, strict=True)}
    return [replace(one, by=own.get(id(one))) for one in series]
