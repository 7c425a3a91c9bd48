"""Paired differences grouped by a recorded metric, to see where a candidate wins and loses."""

from collections.abc import Sequence

import numpy as np

from pairsweep.orchestrator.report.model import Group
from pairsweep.orchestrator.scores.model import Labels
from pairsweep.orchestrator.scores.sides import Pairs, joined
from pairsweep.stats.paired import compare_pairs
from pairsweep.stats.scores import Floats, Rules, finished

_BINS = 5
_DISTINCT_NUMBERS = 8
_MOST_LABELS = 20
_UNKNOWN = "(not recorded)"


def group_differences(found: Sequence[Pairs], differences: Floats, rules: Rules, intervals: bool) -> list[Group]:
    """A pair takes the candidate's value, or the baseline's where the candidate recorded none."""
    values, names = [], None
    for match in found:
        new, old = match.candidate[0].by, match.baseline[0].by
        if isinstance(new, Labels) and isinstance(old, Labels):
            names = names or {"": 0}
            own, other = (np.array([names.setdefault(n, len(names)) for n in s.names])[s.codes] for s in (new, old))
            values.append(np.where(own > 0, own, other))
        elif isinstance(new, np.ndarray) and isinstance(old, np.ndarray):
            values.append(np.where(np.isnan(new), old, new))
        else:
            return []
    labels = _common(joined(values), list(names)) if names else _bins(joined(values))
    failed = np.concatenate([np.isnan([series.scores for series in match.candidate]).any(axis=0) for match in found])
    alone = Rules(rules.objective, None, rules.failure_score, rules.scale, rules.alpha)
    groups = []
    for code in [*range(1, len(labels.names)), 0]:
        if not (inside := labels.codes == code).any():
            continue
        own = finished(differences[inside])
        interval = None
        if intervals:
            before, after = found[0].scores(rules)
            interval = compare_pairs(before[inside], after[inside], alone).interval
        counts = (int(np.count_nonzero(flags)) for flags in (own > 0, own == 0, own < 0, failed[inside]))
        mean = float((own / len(own)).sum()) if len(own) else None
        groups.append(Group(labels.names[code] if code else _UNKNOWN, len(own), mean, interval, *counts))
    return groups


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
