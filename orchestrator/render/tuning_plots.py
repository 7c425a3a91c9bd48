"""A tuning run's page, with plots of the score against each param."""

import json

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, PercentFormatter

from pairsweep.orchestrator.render import plot_style as f
from pairsweep.orchestrator.render.html import document_html
from pairsweep.orchestrator.render.plot_style import Plot
from pairsweep.orchestrator.render.sections.tuning import shown, tuning_document
from pairsweep.orchestrator.report.tuning import Influence, TuningReport

_IN_A_ROW = 3
_CAPTION = (
    "A dot for each candidate, darker in later rounds, with the luck of its seeds taken out. Higher is better, and "
    "the worst lie on the lower edge. Red is the estimate while the other params are the winner's, which is dashed."
)


def tuning_html(report: TuningReport) -> str:
    return document_html(tuning_document(report, detail=True), _plots(report))


def _plots(report: TuningReport) -> list[Plot]:
    plots = []
    with f.styled():
        for first in range(0, len(report.influences), _IN_A_ROW):
            row = report.influences[first : first + _IN_A_ROW]
            panels = f.panels(len(row), 3, share_y=True)
            for axes, influence in zip(panels, row, strict=True):
                _draw(axes, report, influence)
            panels[0].set_ylabel("difference from the winner")
            if report.scale == "relative":
                panels[0].yaxis.set_major_formatter(PercentFormatter(1))
            is_last = first + _IN_A_ROW >= len(report.influences)
            plots.append(f.finish(panels[0], "params", _CAPTION if is_last else ""))
    return plots


def _draw(axes: Axes, report: TuningReport, influence: Influence) -> None:
    values = [tried.point[influence.name] for tried in report.tried]
    along = [value for value, _ in influence.curve]
    best = influence.best
    searched = influence.searched
    if isinstance(searched, list):
        places = {json.dumps(choice): place for place, choice in enumerate(searched)}
        step = -(-len(searched) // 8)
        axes.set_xticks(range(0, len(searched), step), [f.label(shown(choice)) for choice in searched[::step]])
        scatter = np.random.default_rng(0).uniform(-0.2, 0.2, len(values))
        values = [places[json.dumps(value)] + shift for value, shift in zip(values, scatter, strict=True)]
        along = [places[json.dumps(value)] for value in along]
        best = places[json.dumps(best)]
    elif searched["log"]:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        # Under a factor of ten, the major ticks may all lie outside.
        axes.xaxis.set_minor_formatter("{x:g}" if searched["high"] < 10 * searched["low"] else NullFormatter())
    differences = np.array([tried.difference for tried in report.tried])
    # A few disasters must not flatten the rest.
    floor = max(differences.min(), -3 * np.quantile(np.abs(differences), 0.75))
    shades = colormaps["Blues"]([0.3 + 0.7 * tried.round / len(report.rounds) for tried in report.tried])
    axes.scatter(values, np.maximum(differences, floor), s=12, c=shades, linewidths=0)
    changes = np.maximum([change for _, change in influence.curve], floor)
    axes.plot(along, changes, "D" if isinstance(searched, list) else "-", color=f.RED)
    axes.axvline(best, color=f.GREY, linestyle="--", linewidth=0.8)
    axes.set_xlabel(f.label(influence.name))
