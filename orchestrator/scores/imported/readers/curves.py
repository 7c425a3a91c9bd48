"""Training curves: Stable-Baselines3's progress.csv, and the CSV exports of TensorBoard and Weights & Biases."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.facts import Note
from pairsweep.orchestrator.scores.imported.cells import empty, read_numbers
from pairsweep.orchestrator.scores.imported.files import File
from pairsweep.orchestrator.scores.imported.keys import check_last_row
from pairsweep.orchestrator.scores.imported.roles import Hints
from pairsweep.orchestrator.scores.imported.sheet import Sheet, header_key, quoted
from pairsweep.orchestrator.text import listing
from pairsweep.stats.scores import Floats
from pairsweep.workers.rows.columns import numbers, texts
from pairsweep.workers.spec.text import suggestion

# What Stable-Baselines3 and CleanRL call the return. The first that a log has is its score.
RETURNS = ("eval/mean_reward", "rollout/ep_rew_mean", "charts/episodic_return")
MOST_POINTS = 500
_TENSORBOARD = {"walltime", "step", "value"}


@dataclass(frozen=True)
class Curve:
    """One metric of one training run, in the order in which it was logged."""

    steps: Floats
    values: Floats


def as_curves(sheet: Sheet, file: File, hints: Hints) -> Sheet:
    """The curves in a sheet that a known tool wrote. Any other sheet is returned as it is."""
    keys = {header_key(header): header for header in sheet.columns}
    # With a column of the user's own, such as the seed, the rows are no longer one training run.
    if sheet.settled or hints.names_a_key(sheet.columns):
        return sheet
    if any(f"{header}__MIN" in sheet.columns for header in sheet.columns):
        return _wandb_chart(sheet, file, hints)
    if keys.keys() >= _TENSORBOARD and "tag" not in keys:
        value = choose_metric(file, sheet.columns, hints) if "score" in hints.columns else keys["value"]
        return curves_sheet(file, {file.label: _curve(sheet, keys["step"], value, hints)}, None)
    step = "_step" if "_step" in sheet.columns else keys.get("time/totaltimesteps")
    if not step:
        return sheet
    metric = choose_metric(file, [header for header in sheet.columns if header != step], hints)
    return curves_sheet(file, {file.label: _curve(sheet, step, metric, hints)}, metric)


def choose_metric(file: File, metrics: Collection[str], hints: Hints) -> str:
    """The metric that the user named, or else the return, or else the only one."""
    if wanted := hints.columns.get("score"):
        alike = [name for name in metrics if header_key(name) == header_key(wanted)]
        if not alike:
            raise BadInput(f"{file.path} has no metric {quoted(wanted)}. {suggestion(wanted, metrics)}")
        return wanted if wanted in alike else alike[0]
    keys = {header_key(name): name for name in metrics}
    for name in RETURNS:
        if header_key(name) in keys:
            return keys[header_key(name)]
    if len(metrics) != 1:
        raise BadInput(
            f"{file.path}: say which metric is the score with --column score=NAME. "
            f"It has: {listing(list(metrics), 12) or 'none'}."
        )
    return next(iter(metrics))


def _curve(sheet: Sheet, step: str, metric: str, hints: Hints) -> Curve:
    """An empty cell is a step at which only other metrics were logged."""
    check_last_row(sheet)
    decimal = hints.decimal if sheet.semicolons else hints.decimal or "point"
    steps, values = (
        read_numbers(sheet.columns[header], sheet.at, f"It is under {quoted(header)}.", decimal, sheet.semicolons)
        for header in (step, metric)
    )
    logged = ~empty(sheet.columns[metric])
    if (lacking := logged & np.isnan(steps.values)).any():
        raise BadInput(f"{sheet.at(int(lacking.argmax()))} has a score, but no {quoted(step)}. Fill it in.")
    return Curve(steps.values[logged], values.values[logged])


def _chart_columns(sheet: Sheet, file: File) -> tuple[str, dict[str, dict[str, str]]]:
    """The header of the x axis, and of each line by metric and run. A line is "RUN - METRIC", and has a __MIN."""
    headers = [header for header in sheet.columns if f"{header}__MIN" in sheet.columns]
    rest = (header for header in sheet.columns if re.sub("__(MIN|MAX)$", "", header) not in headers)
    if not (axis := next(rest, None)):
        raise BadInput(f"{file.path} has no column of steps. Export the chart with its x axis.")
    lines: dict[str, dict[str, str]] = {}
    for header in headers:
        run, _, metric = header.rpartition(" - ")
        if metric != "_step":
            lines.setdefault(metric, {})[run or file.label] = header
    return axis, lines


def _wandb_chart(sheet: Sheet, file: File, hints: Hints) -> Sheet:
    axis, lines = _chart_columns(sheet, file)
    metric = choose_metric(file, lines, hints)
    ignored = set(map(header_key, hints.ignore))
    kept = {run: header for run, header in lines[metric].items() if header_key(run) not in ignored}
    curves = {run: _curve(sheet, axis, header, hints) for run, header in kept.items()}
    if file.name or not file.alone:
        return curves_sheet(file, {f"{file.label} {run}": curve for run, curve in curves.items()}, metric)
    found = curves_sheet(file, curves, metric)
    text = "Each line of the chart counts as a policy with one training run. To join lines, add --group 'NAME=PATTERN'."
    notes = [] if hints.groups else [Note("chart_lines", text)]
    return replace(found, columns=found.columns | {"policy": found.columns["run"]}, notes=notes)


def curves_sheet(file: File, curves: Mapping[str, Curve], metric: str | None) -> Sheet:
    """A row for each training run and step, so that the report is of the last."""
    points = [_points(file, run, curve) for run, curve in curves.items()]
    if not points:
        raise BadInput(f"{file.path} has no rows of scores.")
    steps = np.concatenate([curve.steps for curve in points]).astype(np.int64)
    runs = np.repeat(np.arange(len(points)), [len(curve.steps) for curve in points])
    columns = {
        "run": texts(list(curves)).take(numbers(runs)),
        "checkpoint": numbers(steps),
        "score": numbers(np.concatenate([curve.values for curve in points])),
    }
    return Sheet(file.path, columns, lambda row: f"step {steps[row]}", settled=True, scored=True, metric=metric)


def _points(file: File, run: str, curve: Curve) -> Curve:
    """The value logged last at each step, thinned evenly to `MOST_POINTS` that include the last step."""
    steps = np.floor(curve.steps)
    if not len(steps):
        raise BadInput(f"{file.path}: the training run {quoted(run)} has logged no score. Leave it out.")
    if steps[-1] < steps.max():
        raise BadInput(
            f"{file.path}: {quoted(run)} ends at step {steps[-1]:,.0f} after reaching {steps.max():,.0f}, so it is "
            "not one training run in order. Give each its own file or folder."
        )
    distinct, from_end = np.unique(steps[::-1], return_index=True)
    kept = np.linspace(len(distinct) - 1, 0, min(len(distinct), MOST_POINTS)).round().astype(np.intp)[::-1]
    return Curve(distinct[kept], curve.values[::-1][from_end[kept]])
