"""Paired differences grouped by a recorded metric, to see where a candidate wins and loses."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairsweep.orchestrator.report.model import Group
from pairsweep.orchestrator.scores.model import Labels
from pairsweep.orchestrator.scores.sides import Pairs, joined
from pairsweep.stats.compare import compare_pairs
from pairsweep.stats.scores import Floats, Rules, finished

_BINS = 5
_DISTINCT_NUMBERS = 8
_MOST_LABELS = 20
_UNKNOWN = "(not recorded)"


def group_differences(paired: Sequence[Pairs], differences: Floats, rules: Rules, *, intervals: bool) -> list[Group]:
    labels = _labels(paired)
    if labels is None:
        return []
    failed = np.concatenate([np.isnan([series.scores for series in pairs.candidate]).any(axis=0) for pairs in paired])
    alone = replace(rules, margin=None, family=1)
    groups = []
    for code in [*range(1, len(labels.names)), 0]:
        inside = labels.codes == code
        if not inside.any():
            continue
        used = finished(differences[inside])
        interval = None
        if intervals:
            old, new = paired[0].scores(rules)
            interval = compare_pairs(old[inside], new[inside], alone).interval
        groups.append(
            Group(
                label=labels.names[code] if code else _UNKNOWN,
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


def _labels(paired: Sequence[Pairs]) -> Labels | None:
    """Label each pair by the candidate's value, or by the baseline's where the candidate recorded none."""
    values = []
    codes = {"": 0}

    def recoded(labels: Labels) -> Floats:
        return np.array([codes.setdefault(name, len(codes)) for name in labels.names])[labels.codes]

    for pairs in paired:
        new = pairs.candidate[0].by
        old = pairs.baseline[0].by
        if isinstance(new, Labels) and isinstance(old, Labels):
            values.append(np.where(new.codes > 0, recoded(new), recoded(old)))
        elif isinstance(new, np.ndarray) and isinstance(old, np.ndarray):
            values.append(np.where(np.isnan(new), old, new))
        else:
            return None
    return _common(joined(values), list(codes)) if len(codes) > 1 else _bins(joined(values))


def _common(codes: Floats, names: list[str]) -> Labels:
    """The most frequent labels in alphabetical order, and one more for all the others."""
    counts = np.bincount(codes.astype(np.intp), minlength=len(names))
    by_count = sorted(range(1, len(names)), key=lambda code: (-counts[code], names[code]))
    kept = sorted(by_count[:_MOST_LABELS], key=names.__getitem__)
    renumbered = np.full(len(names), len(kept) + 1)
    renumbered[[0, *kept]] = np.arange(len(kept) + 1)
    return Labels(renumbered[codes.astype(np.intp)], ["", *(names[code] for code in kept), "(others)"])


def _bins(values: Floats) -> Labels:
    """Each value if there are few, or else ranges with about equal numbers of pairs."""
    known = np.isfinite(values)
    ordered = np.sort(values[known])
    starts = np.unique(ordered)
    if len(starts) > _DISTINCT_NUMBERS:
        starts = np.unique(ordered[np.arange(_BINS) * len(ordered) // _BINS])
    ends = ordered[np.append(ordered.searchsorted(starts[1:]), len(ordered))[: len(starts)] - 1]
    names = [" to ".join(dict.fromkeys(map(_number, pair))) for pair in zip(starts, ends, strict=True)]
    return Labels(np.where(known, starts.searchsorted(values, "right"), 0), ["", *names])


def _number(value: float) -> str:
    return f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e15 else f"{value:.5g}"
