"""The history's scores on one problem, gathered by version."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pairsweep.orchestrator.plan.pairings import BLOCK_LANES
from pairsweep.orchestrator.scores.drift import has_moved
from pairsweep.orchestrator.store.history import History, Play, Record, Snapshot
from pairsweep.stats.games import game_results
from pairsweep.stats.scores import Floats
from pairsweep.workers.spec.layout import Integers
from pairsweep.workers.spec.matches import rival


class Played(NamedTuple):
    """A record, and which of its problems is meant."""

    record: Record
    problem: int


@dataclass(frozen=True, eq=False)
class VersionScores:
    """Seeds are sorted. A failure's score is NaN."""

    name: str
    note: str | None
    commit: str | None
    edited: bool
    created: float
    # False if it was only ever a baseline or a yardstick.
    candidate: bool
    seeds: Integers
    scores: Floats
    ms: Floats
    # On each seed, the rollouts that failed, or the games that it forfeited.
    failed: Integers


@dataclass
class _Plays:
    """Every play of one version, from the earliest on."""

    reads: dict[str, str] = field(default_factory=dict)
    plays: list[tuple[Record, Play]] = field(default_factory=list)
    # For each play, its seeds, scores, times and failures.
    columns: list[tuple[NDArray[Any], ...]] = field(default_factory=list)

    def agrees(self, record: Record, play: Play) -> bool:
        """Whether it found the same in every file and variable that both read, or that their code names."""
        first, own = self.plays[0]
        if any(first.variables.get(name) != record.variables.get(name) for name in (*own.variables, *play.variables)):
            return False
        return all(self.reads.get(name, found) == found for name, found in play.reads.items())

    def has_other_files(self, play: Play) -> bool:
        return any(name.startswith("read:") for name in self.reads.keys() ^ play.reads.keys())

    def scores_alike(self, record: Record, play: Play, columns: tuple[NDArray[Any], ...]) -> bool:
        """Whether its scores settle any doubt: over files that only one opened, or variables that no code names."""
        has_other_files = self.has_other_files(play)
        if not (has_other_files or (play.inherits and record.variables != self.plays[0][0].variables)):
            return True
        seeds, scores = (np.concatenate([own[part] for own in self.columns]) for part in (0, 1))
        shared, ours, theirs = np.intersect1d(seeds, columns[0], return_indices=True)
        if not len(shared):
            return False
        if has_other_files:
            return np.array_equal(scores[ours], columns[1][theirs], equal_nan=True)
        # A solver that watches the clock never repeats, and must not get a second try with each new variable.
        return not has_moved(scores[ours], columns[1][theirs])


class _Roll:
    """Sorts plays into versions."""

    def __init__(self) -> None:
        self.versions: list[_Plays] = []
        self._by_key: dict[str, list[_Plays]] = {}
        self._by_recipe: dict[str | None, _Plays] = {}

    def add(self, record: Record, play: Play, columns: tuple[NDArray[Any], ...]) -> None:
        alike = self._by_key.setdefault(play.key, [])
        agreeing = (one for one in alike if one.agrees(record, play))
        version = next((one for one in agreeing if one.scores_alike(record, play, columns)), None)
        source = self._by_recipe.get(play.recipe)
        if not version and source and source.agrees(record, play) and record.snapshots[play.table or ""].folder != ".":
            # A commit or a version that was built anew gets no second row, and adds no scores to the first.
            source.plays.append((record, play))
            return
        if not version:
            version = _Plays()
            alike.append(version)
            self.versions.append(version)
        if play.recipe:
            self._by_recipe[play.recipe] = version
        version.reads |= play.reads
        version.plays.append((record, play))
        version.columns.append(columns)


class Opponent(NamedTuple):
    record: Record
    play: Play


def opponent_of(record: Record) -> Opponent | None:
    """A match's baseline, under the last of its budgets."""
    return next((Opponent(record, play) for play in reversed(record.plays) if play.policy == record.opponent), None)


def meetings_with(record: Record, opponent: Opponent) -> list[int]:
    """The first play of each of the record's blocks in which a bot met this very opponent."""
    known = _Plays(opponent.play.reads, [opponent])
    rivals = {index: record.plays[rival(index)] for index in range(0, len(record.plays), BLOCK_LANES)}
    alike = {index: play for index, play in rivals.items() if play.key == opponent.play.key}
    return [index for index, play in alike.items() if known.agrees(record, play) and not known.has_other_files(play)]


def gather_versions(
    history: History, results: Sequence[Played], opponent: Opponent | None = None
) -> list[VersionScores]:
    """The versions in these results, which run from the earliest on. A seed's first score stands.

    In matches, a score is that of a pair of games against `opponent`.
    """
    tables = [history.scores(record) for record, _ in results]
    roll = _Roll()
    for (record, problem), table, current in zip(results, tables, _current_inputs(results, tables), strict=True):
        rows = table if current.all() else table[current]
        for index in meetings_with(record, opponent) if opponent else range(len(record.plays)):
            if record.plays[index].problem == problem:
                roll.add(record, record.plays[index], (_pair_columns if opponent else _columns)(rows, index))
    return list(map(_merged, roll.versions))


def _columns(rows: NDArray[np.void], play: int) -> tuple[NDArray[Any], ...]:
    scores = rows["score"][:, play]
    return rows["seed"], scores, rows["ms"][:, play], np.isnan(scores)


def _pair_columns(rows: NDArray[np.void], first: int) -> tuple[NDArray[Any], ...]:
    lanes = [first, first + BLOCK_LANES - 1]
    own = rows["score"][:, lanes]
    results = game_results(own, rows["score"][:, list(map(rival, lanes))])
    return rows["seed"], results.mean(axis=1), rows["ms"][:, lanes].max(axis=1), np.isnan(own).sum(axis=1)


def _current_inputs(results: Sequence[Played], tables: list[NDArray[np.void]]) -> list[NDArray[np.bool_]]:
    """For each table, the seeds whose input file was the one that the newest run had. Another is another case."""
    seeds = np.concatenate([table["seed"] for table in tables])
    inputs = np.concatenate([table["input"][:, one.problem] for one, table in zip(results, tables, strict=True)])
    known = np.flatnonzero(inputs)[::-1]
    current = np.ones(len(seeds), bool)
    _, newest, places = np.unique(seeds[known], return_index=True, return_inverse=True)
    current[known] = inputs[known] == inputs[known][newest][places]
    return np.split(current, np.cumsum([len(table) for table in tables])[:-1])


def _merged(version: _Plays) -> VersionScores:
    seeds, scores, ms, failed = map(np.concatenate, zip(*version.columns, strict=True))
    seeds, first = np.unique(seeds, return_index=True)
    as_candidate = [(record, play) for record, play in version.plays if play.candidate]
    record, play = (as_candidate or version.plays)[0]
    notes = [record.note for record, _ in as_candidate if record.note]
    snapshots = [own.snapshots[one.table] for own, one in version.plays if one.table in own.snapshots]
    # What was first played uncommitted may have been committed since.
    snapshot: Snapshot | None = min(snapshots, key=lambda one: (not one.commit, one.edited), default=None)
    return VersionScores(
        name=record.name_of(play.policy) + (f" ({play.setting})" if play.setting else ""),
        note=notes[-1] if notes else None,
        commit=snapshot.commit if snapshot else None,
        edited=bool(snapshot and snapshot.edited),
        created=version.plays[0][0].created,
        candidate=bool(as_candidate),
        seeds=seeds,
        scores=scores[first],
        ms=ms[first].astype(float),
        failed=failed[first],
    )


def metrics_at(history: History, results: Sequence[Played], seeds: Integers) -> dict[str, NDArray[Any]]:
    """Each metric's value on these sorted seeds, from the newest run that recorded one."""
    found: dict[str, NDArray[Any]] = {}
    for record, problem in results:
        metrics = history.metrics(record)
        if not metrics:
            continue
        _, ours, theirs = np.intersect1d(seeds, history.scores(record)["seed"], return_indices=True)
        for name, rows in metrics.items():
            values = rows[problem, theirs]
            is_text = values.dtype.kind == "U"
            if name not in found or is_text != (found[name].dtype == object):
                found[name] = np.full(len(seeds), "", object) if is_text else np.full(len(seeds), np.nan)
            known = values != "" if is_text else ~np.isnan(values)
            found[name][ours[known]] = values[known]
    return found
