"""Ranking versions by their scores relative to each seed's best. A ranking gives no verdict."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import numpy as np
from pydantic_core import to_json

from pairsweep.orchestrator.scores.features import UNKNOWN
from pairsweep.orchestrator.scores.model import Labels
from pairsweep.orchestrator.scores.versions import VersionScores
from pairsweep.stats.logistic import EVEN, elo_of
from pairsweep.stats.relative import best_scores, relative_to_best
from pairsweep.stats.scores import Floats, Rules, finished
from pairsweep.workers.spec.layout import Integers


@dataclass(frozen=True)
class GroupStanding:
    label: str
    n: int
    relative: float


@dataclass(frozen=True, kw_only=True)
class Standing:
    """A version on the ranked seeds. One that lacks some has no rank, mean or relative score, and counts its own."""

    rank: int | None = None
    name: str
    note: str | None
    commit: str | None
    # Whether its sources differ from that commit's.
    edited: bool
    # When it was first played.
    started: str
    n: int
    mean: float | None = None
    relative: float | None = None
    # In matches, against the standings' opponent. `relative` is then its share of the points, as `mean` is.
    elo: float | None = None
    bests: int | None = None
    failed: int
    max_ms: float | None
    groups: list[GroupStanding] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Standings:
    """The JSON of `pairsweep standings` has exactly these fields. `versions` has the best first."""

    problem: str | None
    objective: str
    # The ranked seeds: how many, and as ranges, each with its first and its last seed.
    n: int
    seeds: list[tuple[int, int]]
    by: str | None
    where: str | None
    versions: list[Standing]
    # In matches, the bot that all these versions played.
    opponent: str | None = None
    # The runs that played another opponent or problem, or this one before its code or settings changed.
    other_runs: list[str]
    # The problem's files and variables that were otherwise in those.
    changed: list[str]

    def to_json(self) -> str:
        return json.dumps(json.loads(to_json(self, inf_nan_mode="null")), indent=1)


def common_seeds(versions: Sequence[VersionScores]) -> Integers:
    """The seeds that most candidates played. If most did not play all of those, the newest one's seeds."""
    scored = [version for version in versions if len(version.seeds)]
    # A baseline plays every seed that any candidate does, so it has no say.
    played = [version.seeds for version in [one for one in scored if one.candidate] or scored]
    if not played:
        return np.empty(0, np.int64)
    seeds, counts = np.unique(np.concatenate(played), return_counts=True)
    common = seeds[2 * counts > len(played)]
    complete = sum(bool(np.isin(common, own).all()) for own in played)
    return common if len(common) and 2 * complete > len(played) else played[-1]


def rank_versions(
    versions: Sequence[VersionScores], seeds: Integers, rules: Rules, groups: Labels | None
) -> list[Standing]:
    """Rank the versions that played all these sorted seeds. The others follow, from the newest on."""
    best = np.full(len(seeds), np.nan)
    places = []
    for version in versions:
        _, ours, theirs = np.intersect1d(seeds, version.seeds, assume_unique=True, return_indices=True)
        best[ours] = best_scores(np.array([best[ours], version.scores[theirs]]), rules.objective)
        places.append(theirs)
    ranked = []
    others = []
    for version, own in zip(versions, places, strict=True):
        if len(own) == len(seeds):
            ranked.append(_ranked(version, own, best, rules, groups))
        else:
            others.append(_counted(version, np.arange(len(version.seeds))))
    ranked.sort(key=lambda one: -(one.relative or 0))
    ranks: dict[float | None, int] = {}
    placed = [replace(one, rank=ranks.setdefault(one.relative, rank)) for rank, one in enumerate(ranked, 1)]
    return placed + others[::-1]


def _counted(version: VersionScores, places: Integers) -> Standing:
    times = finished(version.ms[places])
    return Standing(
        name=version.name,
        note=version.note,
        commit=version.commit,
        edited=version.edited,
        started=datetime.fromtimestamp(version.created, UTC).isoformat(timespec="microseconds"),
        n=len(places),
        failed=int(version.failed[places].sum()),
        max_ms=round(float(times.max()), 3) if len(times) else None,
    )


def _ranked(version: VersionScores, places: Integers, best: Floats, rules: Rules, groups: Labels | None) -> Standing:
    scores = version.scores[places]
    relative = scores if rules.match else relative_to_best(scores, best, Rules(rules.objective)).clip(min=0)
    scored = finished(rules.fill(scores))
    return replace(
        _counted(version, places),
        mean=float(scored.mean()) if len(scored) else None,
        relative=float(relative.mean()),
        elo=elo_of(float(scores.mean()) - EVEN) if rules.match else None,
        bests=int(np.count_nonzero(scores == best)),
        groups=_by_group(relative, groups) if groups else [],
    )


def _by_group(relative: Floats, groups: Labels) -> list[GroupStanding]:
    counts = np.bincount(groups.codes, minlength=len(groups.names))
    totals = np.bincount(groups.codes, relative, minlength=len(groups.names))
    codes = [code for code in (*range(1, len(counts)), 0) if counts[code]]
    return [GroupStanding(groups.names[c] or UNKNOWN, int(counts[c]), float(totals[c] / counts[c])) for c in codes]
