"""Ranking every version that has played a problem."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pairsweep.orchestrator.actions.history.importing import import_results, pahcer_setting
from pairsweep.orchestrator.actions.history.problems import OneProblem
from pairsweep.orchestrator.actions.runs import ledger_folder
from pairsweep.orchestrator.errors import BadInput, PairsweepError
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan.positions import spans_among, within
from pairsweep.orchestrator.plan.seeds import is_holdout, spans_of, union
from pairsweep.orchestrator.protocol.entries import run_name
from pairsweep.orchestrator.report.standings import Standings, common_seeds, rank_versions
from pairsweep.orchestrator.scores.features import Breakdown, Values, as_labels, from_first_lines, unknown_feature
from pairsweep.orchestrator.scores.versions import (
    Opponent,
    Played,
    VersionScores,
    gather_versions,
    meetings_with,
    metrics_at,
    opponent_of,
)
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.history import History, Record
from pairsweep.orchestrator.store.newest import run_places
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.load import load_sweep
from pairsweep.orchestrator.sweep.schema import Sweep
from pairsweep.orchestrator.text import listing
from pairsweep.stats.scores import Objective, Rules
from pairsweep.workers.spec import words
from pairsweep.workers.spec.layout import Integers
from pairsweep.workers.spec.text import one_line, suggestion


@dataclass(frozen=True)
class Ranking:
    """What to rank, as the user asked."""

    # A sweep file, its folder, or a run. None is the nearest sweep.
    place: Path | None = None
    problem: str | None = None
    n: int | None = None
    breakdown: Breakdown = Breakdown()  # noqa: RUF009 (frozen)
    imports: Sequence[Path] = ()
    objective: Objective | None = None
    # Also rank the runs whose problem of that name had other code or settings.
    every_form: bool = False


def standings_of(asked: Ranking) -> Standings:
    if asked.n is not None and asked.n < 1:
        raise BadInput(f"-n must be at least 1, not {asked.n}.")
    history = History(ledger_folder(asked.place if asked.place and asked.place.exists() else None))
    records = _scored_records(history, asked.imports)
    newest = _deciding_record(records, asked.place)
    sweep = _todays_sweep(history.home, newest)
    played, changed = _played(history, records, newest, asked)
    opponent = opponent_of(newest) if newest else None
    played = _of_one_kind(played, opponent)
    versions = gather_versions(history, played, opponent)
    seeds = _tuning_only(np.unique(np.concatenate([version.seeds for version in versions])), sweep)
    features = _features(history, played, seeds, asked.breakdown.names, sweep)
    allowed = seeds[asked.breakdown.kept(features, len(seeds))]
    ranked = _ranked_seeds(versions, allowed, asked)
    groups = None
    if asked.breakdown.by:
        groups = asked.breakdown.groups(_at(features, seeds.searchsorted(ranked)))
    objective = _objective(asked, newest, sweep, history.home)
    rules = Rules(objective, failure_score=newest.failure_score if newest else None, match=bool(opponent))
    included = {one.record.id for one in played}
    return Standings(
        problem=asked.problem or (newest.problems[0][0] if newest else None),
        objective=rules.objective,
        n=len(ranked),
        seeds=spans_among(ranked),
        by=asked.breakdown.title,
        where=asked.breakdown.filter,
        versions=rank_versions(versions, ranked, rules, groups),
        opponent=opponent.play.policy if opponent else None,
        other_runs=[record.name for record in records if record.id not in included],
        changed=changed,
    )


def _of_one_kind(played: list[Played], opponent: Opponent | None) -> list[Played]:
    """A score in a match means something only beside others against the same opponent."""
    if not opponent:
        return [one for one in played if not one.record.opponent]
    return [one for one in played if one.record.opponent and meetings_with(one.record, opponent)]


def _at(features: dict[str, Values], places: Integers) -> dict[str, Values]:
    return {name: values[places] for name, values in features.items()}


def _scored_records(history: History, imports: Sequence[Path]) -> list[Record]:
    records = [record for record in _records(history, imports) if record.scored]
    if not records:
        raise BadInput(f"no run has finished on tuning seeds in {history.home}. Start one, or pass --import.")
    return records


def _records(history: History, imports: Sequence[Path]) -> list[Record]:
    """The history, with what it lacked: other tools' results, and runs that were fetched or are older than it."""
    records = history.records()
    added = import_results(history, records, imports)
    known = {record.name for record in records if record.finished and record.is_current}
    for folder in {folder for place in run_places(history.home) for folder in RunFolder.find(place)}:
        if run_name(folder.path, history.home) not in known and not folder.has_driver():
            added |= _catch_up(folder, history)
    return history.records() if added else records


def _catch_up(folder: RunFolder, history: History) -> bool:
    from pairsweep.orchestrator.actions.history.recording import remember

    try:
        run = Run.open(folder.path)
        record = history.record(run.plan.id)
        is_known = record and record.finished and record.is_current
        return run.home.resolve() == history.home and not is_known and remember(run).scored
    except (PairsweepError, OSError) as error:
        notice(one_line(f"Leaving out {folder.path}: {error}"))
        return False


def _deciding_record(records: list[Record], place: Path | None) -> Record | None:
    """The run whose problem is ranked: the one that was named, or else the newest of the sweep."""
    runs = [record for record in records if not record.stamp]
    if place and not place.exists():
        return _record_named(place, runs)
    if place and RunFolder(place).holds_run():
        return _record_of(Run.open(place), runs)
    if place and place.is_file():
        runs = [record for record in runs if record.sweep_file == place.name]
        if not runs and not any(record.stamp for record in records):
            raise BadInput(f"no run of {place} has finished on tuning seeds.")
    return runs[-1] if runs else None


def _record_named(name: Path, records: list[Record]) -> Record:
    """A run as the standings call it. It may have been pruned."""
    for record in reversed(records):
        if str(name) in (record.name, record.name.removeprefix("runs/")):
            return record
    raise BadInput(f"{name}: no such file or folder, and no ranked run has that name.")


def _record_of(run: Run, records: list[Record]) -> Record:
    for record in records:
        if record.id == run.plan.id:
            return record
    raise BadInput(f"{run.path} is not a finished run on tuning seeds, so it has no standings.")


def _todays_sweep(home: Path, newest: Record | None) -> Sweep | None:
    name = newest.sweep_file if newest else "sweep.toml"
    return load_sweep(home / name) if name and (home / name).exists() else None


def _problem_of(record: Record | None, name: str | None) -> int:
    problems = record.problems if record else []
    names = [own for own, _ in problems if own]
    if name is not None and name not in names:
        raise BadInput(f'--problem: there is no problem "{name}". {suggestion(name, names)}')
    if name is None and len(problems) > 1:
        notice(one_line(f"Ranking on {names[0]}. --problem takes {listing(names[1:])}."))
    return next((index for index, (own, _) in enumerate(problems) if own == name), 0)


def _played(
    history: History, records: list[Record], newest: Record | None, asked: Ranking
) -> tuple[list[Played], list[str]]:
    """The records of the newest one's problem, and what was otherwise in the rest."""
    # Another tool's result does not say what its problem was, and only commands can have played it.
    is_contest = not newest or any("command" in snapshot.table for snapshot in newest.snapshots.values())
    index = _problem_of(newest, asked.problem)
    problem = OneProblem(history, newest, index) if newest else None
    played = []
    changed = []
    for record in reversed(records):
        if record.stamp and is_contest:
            played.append(Played(record, 0))
        elif newest and problem:
            own, differences = _index_in(record, problem, newest.problems[index][0])
            if own is not None and (not differences or (asked.every_form and record.objective == newest.objective)):
                played.append(Played(record, own))
            else:
                changed += differences
    return played[::-1], list(dict.fromkeys(changed))


def _index_in(record: Record, problem: OneProblem, name: str | None) -> tuple[int | None, list[str]]:
    """Which of a record's problems is this one. Failing that, the one of its name, and how it differs."""
    namesake: tuple[int | None, list[str]] = None, []
    for index, (own, _) in enumerate(record.problems):
        if not (differences := problem.admit(record, index)):
            return index, []
        if own == name:
            namesake = index, differences
    return namesake


def _tuning_only(seeds: Integers, sweep: Sweep | None) -> Integers:
    """Another tool may have played what is now a holdout, and choosing by those seeds would spend it."""
    holdouts = [own for name, own in sweep.seeds.items() if is_holdout(name)] if sweep else []
    return seeds[~within(seeds, union(span for own in holdouts for span in spans_of(own)))]


def _ranked_seeds(versions: list[VersionScores], allowed: Integers, asked: Ranking) -> Integers:
    if not len(allowed):
        raise BadInput(f"no tuning seed has {asked.breakdown.filter or 'a score'}.")
    if asked.n is None:
        return common_seeds([replace(one, seeds=one.seeds[np.isin(one.seeds, allowed)]) for one in versions])
    if asked.n > len(allowed):
        raise BadInput(f"-n {asked.n}: only {len(allowed):,} seeds have been played.")
    return allowed[: asked.n]


def _objective(asked: Ranking, newest: Record | None, sweep: Sweep | None, home: Path) -> Objective:
    recorded = newest.objective if newest else None
    if recorded and asked.objective not in (None, recorded):
        raise BadInput(f'--objective is for imported results. These runs have objective = "{recorded}".')
    pahcers = (pahcer_setting(home, "problem", "objective") or "").lower()
    match recorded or asked.objective or (sweep.objective if sweep else pahcers):
        case "max":
            return "max"
        case "min":
            return "min"
    raise BadInput("imported results do not say which way is better. Pass --objective max or --objective min.")


def _features(
    history: History, played: list[Played], seeds: Integers, names: list[str], sweep: Sweep | None
) -> dict[str, Values]:
    first_line = sweep.features if sweep else []
    recorded = metrics_at(history, played, seeds) if set(names) - {"seed"} else {}
    features: dict[str, Values] = {}
    for name in names:
        if sweep and name in first_line:
            lines = recorded.get(words.FIRST_LINE, [""] * len(seeds))
            lines = [
                line or _line_in_file(sweep, history.home, int(seed)) for line, seed in zip(lines, seeds, strict=True)
            ]
            features[name] = from_first_lines(as_labels(lines), first_line.index(name))
        elif name == "seed":
            features[name] = seeds.astype(float)
        elif name in recorded:
            values = recorded[name]
            features[name] = as_labels(values.astype(str)) if values.dtype == object else values
        else:
            raise unknown_feature(name, "run", [*first_line, *recorded, "seed"])
    return features


def _line_in_file(sweep: Sweep, home: Path, seed: int) -> str:
    """For a seed that only another tool has played."""
    if sweep.problem and sweep.problem.input:
        with suppress(OSError, LookupError), open(words.input_path(sweep.problem, home, seed), "rb") as file:
            return words.first_line(file.read(words.FIRST_LINE_BYTES))
    return ""
