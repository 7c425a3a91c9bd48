"""Paired differences grouped by a recorded metric, to see where a candidate wins and loses."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairsweep.orchestrator.report.model import Group
from pairsweep.orchestrator.scores.features import UNKNOWN
from pairsweep.orchestrator.scores.model import Labels, Series
from pairsweep.orchestrator.scores.sides import Pairs, run_scores
from pairsweep.stats.compare import compare
from pairsweep.stats.designs import TaskScores
from pairsweep.stats.scores import Flags, Floats, Rules, finished


def group_differences(paired: Sequence[Pairs], differences: Floats, rules: Rules, *, intervals: bool) -> list[Group]:
    labels = _labels(paired)
    if labels is None:
        return []
    failed = np.concatenate([np.any(list(map(_failed, pairs.candidate)), axis=0) for pairs in paired])
    alone = replace(rules, margin=None, family=1)
    groups = []
    for code in [*range(1, len(labels.names)), 0]:
        inside = labels.codes == code
        if not inside.any():
            continue
        used = finished(differences[inside])
        interval = None
        if intervals:
            interval = compare([_group_scores(paired[0], inside, rules)], alone).interval
        groups.append(
            Group(
                label=labels.names[code] if code else UNKNOWN,
                n=len(used),
                mean_diff=float((used / len(used)).sum()) if len(used) else None,
                interval=interval,
                wins=int(np.count_nonzero(used > 0)),
                ties=int(np.count_nonzero(used == 0)),
                losses=int(np.count_nonzero(used < 0)),
                failed=int(np.count_nonzero(failed[inside])),
            )
        )
    return groups


def _failed(series: Series) -> Flags:
    """A pair of games with a forfeit still has a score, so there its status tells."""
    if series.opponent and series.statuses:
        return np.array([name != "ok" for name in series.statuses.names])[series.statuses.codes]
    return np.isnan(series.scores)


def _group_scores(pairs: Pairs, inside: Flags, rules: Rules) -> TaskScores:
    if rules.match:
        return TaskScores.against_even([run_scores(pairs.candidate)[0].where(inside)])
    old, new = pairs.task(rules).runs
    return TaskScores([old.where(inside)], [new.where(inside)])


def _labels(paired: Sequence[Pairs]) -> Labels | None:
    labels = [pairs.candidate[0].by for pairs in paired if pairs.candidate[0].by]
    return Labels(np.concatenate([one.codes for one in labels]), labels[0].names) if labels else None
