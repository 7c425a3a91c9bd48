"""The monitor.csv of Stable-Baselines3: each episode's return r, length l and time t."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.facts import Note
from pairsweep.orchestrator.scores.imported.cells import read_numbers
from pairsweep.orchestrator.scores.imported.files import File
from pairsweep.orchestrator.scores.imported.readers.curves import choose_metric
from pairsweep.orchestrator.scores.imported.roles import Hints
from pairsweep.orchestrator.scores.imported.sheet import Sheet, header_key, quoted, repeated
from pairsweep.stats.scores import Floats
from pairsweep.workers.rows.columns import numbers

_STRETCHES = 5
_CHANCE_OF_FALSE_DRIFT = 0.001


def is_monitor(sheet: Sheet, hints: Hints) -> bool:
    return {"r", "l", "t"} <= set(map(header_key, sheet.columns)) and not hints.names_a_key(sheet.columns)


def monitor_sheet(sheets: Sequence[Sheet], file: File, hints: Hints) -> Sheet:
    """The episodes of one training run's monitors, in the order in which they ended."""
    metric = choose_metric(file, sheets[0].columns, hints) if "score" in hints.columns else "r"
    ends = [_column(sheet, "t", hints) + _start(sheet) for sheet in sheets]
    order = np.argsort(np.concatenate(ends), kind="stable")[-(hints.last or 0) :]
    measures = {"score": metric, "steps": "l"}
    if all("is_success" in sheet.columns for sheet in sheets):
        measures["is_success"] = "is_success"
    values = {
        name: np.concatenate([_column(sheet, header, hints) for sheet in sheets])[order]
        for name, header in measures.items()
    }
    if not hints.last and _drifts(values["score"]):
        raise BadInput(
            f"{file.path}: the scores drift over its {len(order):,} episodes, as in training, so their mean is not the "
            "policy's.\nAdd --last N to judge each training run by its last N episodes. Stable-Baselines3 uses 100."
        )
    columns = {name: numbers(own) for name, own in values.items()} | {"run": repeated(file.label, len(order))}
    if (environment := _preamble(sheets[0]).get("env_id")) not in (None, "None"):
        columns["environment"] = repeated(str(environment), len(order))
    notes = [Note("last", f"Only the last {hints.last:,} episodes of each monitor count.")] if hints.last else []
    return Sheet(file.path, columns, lambda row: f"episode {order[row] + 1}", settled=True, scored=True, notes=notes)


def _column(sheet: Sheet, header: str, hints: Hints) -> Floats:
    cells = {header_key(name): own for name, own in sheet.columns.items()}.get(header_key(header))
    if cells is None:
        raise BadInput(f"{sheet.file} has no column {quoted(header)}.")
    decimal = hints.decimal if sheet.semicolons else hints.decimal or "point"
    return read_numbers(cells, sheet.at, f"It is under {quoted(header)}.", decimal, sheet.semicolons).values


def _preamble(sheet: Sheet) -> dict[str, Any]:
    """The JSON on the first line, after "#". A spreadsheet may have spoilt it."""
    try:
        found = json.loads(sheet.first_line.removeprefix("#"))
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}


def _start(sheet: Sheet) -> float:
    start = _preamble(sheet).get("t_start")
    return start if isinstance(start, int | float) else 0.0


def _drifts(scores: Floats) -> bool:
    """Whether successive stretches of episodes differ in rank by more than chance, by an F test."""
    from scipy.special import fdtrc

    if len(scores) < 2 * _STRETCHES:
        return False
    _, position, counts = np.unique(scores, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[position]
    stretches = np.array_split(ranks, _STRETCHES)
    between = sum(len(own) * (own.mean() - ranks.mean()) ** 2 for own in stretches)
    within = sum(len(own) * own.var() for own in stretches)
    if not within:
        return bool(between)
    freedom = len(ranks) - _STRETCHES
    ratio = (between / (_STRETCHES - 1)) / (within / freedom)
    return bool(fdtrc(_STRETCHES - 1, freedom, ratio) < _CHANCE_OF_FALSE_DRIFT)
