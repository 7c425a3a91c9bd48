"""Plots with a panel for each task: learning curves, and score against shift."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from pairsweep.orchestrator.plan.shifts import spelled_point
from pairsweep.orchestrator.render import plot_style as f
from pairsweep.orchestrator.render.plot_style import Plot
from pairsweep.orchestrator.render.sections.overview import confidence
from pairsweep.orchestrator.render.study_plots import curves_of
from pairsweep.orchestrator.report.digits import at
from pairsweep.orchestrator.report.model import PolicyResult, Report, TrainingRun
from pairsweep.orchestrator.report.tasks import task_scores
from pairsweep.orchestrator.scores.facts import Shift
from pairsweep.stats.scores import Floats

_MOST_PANELS = 64
_MOST_LABELS = 12


def learning_curves(report: Report) -> Iterator[Plot]:
    shown = [(own[-1], style) for own, style in curves_of(report, report.yardsticks).values()]
    runs = [run for policy, _ in shown if policy.training for run in policy.training.runs]
    tasks = list(dict.fromkeys(run.problem for run in runs if len(_points(run)) > 1))
    if not (tasks and report.complete):
        return
    every = f.grid_of_panels(tasks[:_MOST_PANELS], "training step", report.metric)
    lines = {}
    for task, axes in every.items():
        for policy, style in shown:
            if line := _draw_policy(axes, policy, task, style):
                lines[at(policy.policy, policy.budget, report)] = line
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    f.legend_above(axes, lines)
    text = (
        "The median over training runs, with their range as a band. Beyond the steps that all of them cover, "
        "each has a thin line. A dashed line is the mean of a policy that has no steps."
    )
    yield f.finish(axes, "training", text + _left_out(len(tasks)), "learning-curves")


def _draw_policy(axes: Axes, policy: PolicyResult, task: str | None, style: dict[str, Any]) -> Any:
    """Draw its curve on a task, or its mean if it has no steps. Returns None if it has neither."""
    runs = policy.training.runs if policy.training else []
    if curves := [curve for run in runs if run.problem == task and len(curve := _points(run))]:
        return _draw_runs(axes, curves, style)
    mean = next((score.mean for score in task_scores(policy) if score.problem in (task, None)), None)
    return None if mean is None else axes.axhline(mean, color=style["color"], linestyle="--", linewidth=1)


def _left_out(tasks: int) -> str:
    return f" These are the first {_MOST_PANELS} of {tasks:,} tasks." if tasks > _MOST_PANELS else ""


def _points(run: TrainingRun) -> Floats:
    """A row of step and mean for each checkpoint that has both."""
    known = {one.step: one.mean for one in run.checkpoints if one.step is not None and one.mean is not None}
    return np.array(list(known.items()), dtype=float).reshape(-1, 2)


def _draw_runs(axes: Axes, curves: list[Floats], style: dict[str, Any]) -> Any:
    """The median is only of steps that every training run covers, or it would jump where a bad one stopped."""
    first = max(curve[0, 0] for curve in curves)
    last = min(curve[-1, 0] for curve in curves)
    every = np.unique(np.concatenate([curve[:, 0] for curve in curves]))
    steps = every[(first <= every) & (every <= last)]
    scores = np.array([np.interp(steps, *curve.T) for curve in curves])
    [line] = axes.plot(steps, np.median(scores, axis=0), markevery=max(1, len(steps) // 8), markersize=3.5, **style)
    # Its edge shows the range where there is only one step.
    axes.fill_between(steps, scores.min(axis=0), scores.max(axis=0), color=style["color"], alpha=0.18, linewidth=0.8)
    for curve in curves:
        own = every[(curve[0, 0] <= every) & (every <= curve[-1, 0])]
        for part in (own[own <= first], own[own >= last]):
            if len(part) > 1 or not len(steps):
                axes.plot(
                    part, np.interp(part, *curve.T), color=style["color"], linewidth=0.5, marker=".", markersize=2
                )
    return line


def shift_curves(report: Report) -> Iterator[Plot]:
    if len(report.shifts) < 2 or not report.complete:
        return
    # The param with the most values runs along the axis. The others, and the tasks, make the panels.
    along = max(report.shifts[0].point, key=lambda name: len({str(shift.point[name]) for shift in report.shifts}))
    groups: dict[str | None, list[Shift]] = {}
    for shift in report.shifts:
        others = spelled_point({name: value for name, value in shift.point.items() if name != along})
        groups.setdefault(" ".join(filter(None, (shift.task, others))), []).append(shift)
    every = f.grid_of_panels(list(groups)[:_MOST_PANELS], along, f"mean {report.metric}")
    lines = {}
    for title, axes in every.items():
        shifts, places = _placed(axes, groups[title], along)
        for own, style in curves_of(report, report.yardsticks).values():
            policy = own[-1]
            by_name = {score.problem: score for score in policy.problems}
            scores = [by_name[shift.problem] for shift in shifts]
            ends = np.array([score.interval or (np.nan, np.nan) for score in scores])
            means = np.array([score.mean for score in scores], dtype=float)
            [lines[at(policy.policy, policy.budget, report)]] = axes.plot(places, means, **style)
            axes.fill_between(places, ends[:, 0], ends[:, 1], color=style["color"], alpha=0.15, linewidth=0)
    f.legend_above(axes, lines)
    text = f"Score against shift, with a {confidence(report)} interval for each mean by itself."
    yield f.finish(axes, "shifts", text + _left_out(len(groups)), "shifts")


def _placed(axes: Axes, shifts: list[Shift], along: str) -> tuple[list[Shift], list[float]]:
    """The shifts in order, and their places on the axis: numbers to scale, and other values evenly."""
    if all(type(shift.point[along]) in (int, float) for shift in shifts):
        ordered = sorted(shifts, key=lambda shift: shift.point[along])
        axes.xaxis.set_major_locator(MaxNLocator(5))
        return ordered, [shift.point[along] for shift in ordered]
    ticks = range(0, len(shifts), math.ceil(len(shifts) / _MOST_LABELS))
    axes.set_xticks(ticks, [f.label(str(shifts[tick].point[along])) for tick in ticks], rotation=45, ha="right")
    return shifts, list(range(len(shifts)))
