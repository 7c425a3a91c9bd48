"""The long form, split into the series that a report compares."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.plan.pairings import Entrant, pair_lanes
from pairsweep.orchestrator.scores.imported.long_form import LongForm
from pairsweep.orchestrator.scores.imported.matches import as_match_lanes, exported_games
from pairsweep.orchestrator.scores.imported.sheet import quoted
from pairsweep.orchestrator.scores.model import Counter, Series, with_pairings
from pairsweep.orchestrator.text import listing
from pairsweep.stats.scores import Floats
from pairsweep.stats.ties import Ties
from pairsweep.workers.spec.matches import GAME
from pairsweep.workers.spec.text import counted

MOST_POLICIES = 2_000
MOST_SERIES = 100_000
_KEYS = ("policy", "task", "budget", "run", "checkpoint", "seeded", "lane")
_COUNTERS = ("reward", "is_success", "simulations", "transitions", "steps")

Rows = NDArray[np.intp]


def split_series(form: LongForm, baseline: str) -> list[Series]:
    if (count := len(form.labels["policy"].names) - 1) > MOST_POLICIES:
        raise BadInput(f"there are {count:,} policies, and the limit is {MOST_POLICIES:,}. Is that the right column?")
    seeds = form.labels["seed"].codes.astype(np.int64) if "seed" in form.labels else form.numbers.get("seed")
    groups = _groups(form)
    _check_alike(form, [int(rows[0]) for rows in groups])
    games = exported_games(form)
    series = []
    for rows in groups:
        keys = {role: _label(form, role, int(rows[0])) for role in _KEYS}
        own = None
        if keys["seeded"] and seeds is not None:
            rows = _in_order(form, rows, seeds)
            own = seeds[rows]
        measures = {name: column[rows] for name, column in form.numbers.items() if name != "seed"}
        series.append(
            Series(
                str(keys["policy"]),
                form.scores[rows],
                own,
                problem=keys["task"],
                budget=keys["budget"],
                training_run=keys["run"],
                checkpoint=keys["checkpoint"],
                statuses=form.labels["status"][rows],
                elapsed_ms=None if np.isnan(times := measures.get("elapsed_ms", [np.nan])).all() else np.asarray(times),
                remainders=measures.get("remainder"),
                luck=_known_luck(measures.get("luck")),
                ties=_ties(own, measures.get("tied_batch"), measures.get("tied_place")),
                counters={name: Counter.of(measures[name]) for name in _COUNTERS if name in measures},
                **(games.of(form.labels[GAME].codes[rows]) if games else {}),
            )
        )
    return _as_planned(_with_steps(series, form, groups), form, groups, baseline)


def _as_planned(series: list[Series], form: LongForm, groups: Sequence[Rows], baseline: str) -> list[Series]:
    """Pair the lanes of an export as its run did."""
    if "lane" not in form.labels:
        return series
    if GAME in form.labels:
        return as_match_lanes(series, [int(_label(form, "lane", int(rows[0])) or 0) for rows in groups])
    entrants = [Entrant(one.policy == baseline, one.checkpoint, (one.problem, one.budget)) for one in series]
    return with_pairings(series, pair_lanes(entrants))


def _label(form: LongForm, role: str, row: int) -> str | None:
    found = form.labels.get(role)
    return (found.names[found.codes[row]] or None) if found else None


def _known_luck(luck: Floats | None) -> Floats | None:
    """A problem that does not measure luck has none in any row."""
    return None if luck is None or np.isnan(luck).all() else np.nan_to_num(luck)


def _ties(seeds: NDArray[np.int64] | None, sizes: Floats | None, places: Floats | None) -> tuple[Ties, ...]:
    """The cohorts of an export's lane, if its run found that their seeds may share luck."""
    size = 0 if sizes is None else Counter.of(sizes).maximum
    if seeds is None or places is None or not size >= 1:
        return ()
    # The others are from a file without ties.
    known = ~np.isnan(places)
    return (Ties(seeds[known], int(size), places[known].astype(np.int64)),)


def _groups(form: LongForm) -> list[Rows]:
    """The rows of each series, in order of appearance or, for an export, of its lanes."""
    key = np.zeros(len(form.scores), np.int64)
    size = 1
    for found in (form.labels[role] for role in _KEYS if role in form.labels):
        key *= len(found.names)
        key += found.codes
        if (size := size * len(found.names)) > 2**31:
            distinct, key = np.unique(key, return_inverse=True)
            size = len(distinct)
    # NumPy sorts 16-bit keys in linear time.
    small = key.astype(np.uint16) if size < 2**16 else key
    order = np.argsort(small, kind="stable")
    ordered = small[order]
    if len(starts := np.flatnonzero(ordered[1:] != ordered[:-1]) + 1) >= MOST_SERIES:
        kinds = "policy, task, budget, training run and checkpoint"
        raise BadInput(f"there are {len(starts) + 1:,} combinations of {kinds}. The limit is {MOST_SERIES:,}.")

    def place(rows: Rows) -> tuple[int, str]:
        lane = _label(form, "lane", int(rows[0]))
        return (len(lane), lane) if lane else (int(rows[0]), "")

    return sorted(np.split(order, starts), key=place)


def _check_alike(form: LongForm, firsts: Sequence[int]) -> None:
    """An empty cell among filled ones would make a series of its own."""
    for role in (role for role in ("task", "budget", "run", "checkpoint", "seeded") if role in form.labels):
        seen: dict[tuple[str | None, bool], int] = {}
        for row in firsts:
            # A plain policy may stand beside trained ones.
            policy = None if role in ("task", "budget") else _label(form, "policy", row)
            seen.setdefault((policy, bool(_label(form, role, row))), row)
            if (policy, True) in seen and (policy, False) in seen:
                without = form.at(seen[policy, False])
                other = form.at(seen[policy, True])
                raise BadInput(f"{without} has no {role.removesuffix('ed')}, but {other} has one. Fill it in.")


def _in_order(form: LongForm, rows: Rows, seeds: NDArray[np.int64]) -> Rows:
    """By seed, so that the order of a file's rows changes nothing, or as the run planned them."""
    own = seeds[rows]
    if not (own[1:] > own[:-1]).all():
        order = np.argsort(own, kind="stable")
        rows = rows[order]
        own = own[order]
        if len(repeats := np.flatnonzero(own[1:] == own[:-1])):
            raise _duplicate(form, int(rows[repeats[0]]), int(rows[repeats[0] + 1]), int(own[repeats[0]]), len(repeats))
    return rows[np.argsort(form.numbers["position"][rows], kind="stable")] if "position" in form.numbers else rows


def _duplicate(form: LongForm, first: int, second: int, seed: int, count: int) -> BadInput:
    policy = quoted(_label(form, "policy", first))
    mend = "Keep one row for each."
    if form.unused:
        mend += f" If another column ({listing(list(form.unused))}) tells them apart, add --column ROLE=HEADER."
    if "run" not in form.labels:
        mend += " If the seed is the training run and these are its episodes, add --seed-is run."
    return BadInput(
        f"{form.at(second)}: seed {_label(form, 'seed', first) or seed} of {policy} is a duplicate of "
        f"{form.at(first)} ({counted(count, 'such row')}).\n{mend}"
    )


def _with_steps(series: list[Series], form: LongForm, groups: Sequence[Rows]) -> list[Series]:
    runs: dict[tuple[str | None, ...], list[int]] = {}
    for index, one in enumerate(series):
        if one.checkpoint:
            runs.setdefault((one.policy, one.problem, one.budget, one.training_run), []).append(index)
    for members in runs.values():
        names = [str(series[index].checkpoint) for index in members]
        if (steps := _steps(names)) is None:
            raise BadInput(
                f"{form.at(int(groups[members[-1]][0]))}: the checkpoints {listing(list(map(quoted, names)))} cannot "
                "be put in order. Write each one's training step, as a whole number."
            )
        for index, step in zip(members, steps, strict=True):
            series[index] = replace(series[index], step=step)
    return series


def _steps(names: Sequence[str]) -> Sequence[int | None] | None:
    """The checkpoints' training steps: the names themselves, or the one number in which they differ."""
    if all(re.fullmatch(r"\d{1,18}(\.0)?|\d(\.\d+)?[eE]\+?(0?\d|1[0-7])", name) for name in names):
        steps = [int(float(name)) for name in names]
    elif len(set(names)) == 1:
        return [None] * len(names)
    elif len({tuple(re.split(r"\d{1,18}", name)) for name in names}) == 1:
        columns = zip(*(map(int, re.findall(r"\d{1,18}", name)) for name in names), strict=True)
        varying = {column for column in columns if len(set(column)) > 1}
        steps = list(varying.pop()) if len(varying) == 1 else []
    else:
        return None
    return steps if len(set(steps)) == len(set(names)) else None
