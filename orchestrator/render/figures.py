"""A report's figures as files for a paper."""

import io
from collections.abc import Iterator

import matplotlib

from pairsweep.orchestrator.render import plot_style
from pairsweep.orchestrator.render.plots import difference_plots, is_drawable
from pairsweep.orchestrator.render.study_plots import budget_plots, improvement_plots, problem_plots
from pairsweep.orchestrator.render.task_plots import learning_curves, shift_curves
from pairsweep.orchestrator.report.model import Report

_DRAWINGS = (difference_plots, learning_curves, problem_plots, improvement_plots, budget_plots, shift_curves)
# Without a date, the same report gives the same files.
_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def figure_files(report: Report) -> dict[str, bytes]:
    """By name, the contents of each figure as PDF and as SVG, and of a file with their captions."""
    files = {}
    captions = []
    for plot in paper_plots(report):
        captions.append(f"{plot.name}: {plot.caption}\n")
        for kind, metadata in _METADATA.items():
            content = io.BytesIO()
            plot.figure.savefig(content, format=kind, metadata=metadata)
            files[f"{plot.name}.{kind}"] = content.getvalue()
    return files | {"captions.txt": "".join(captions).encode()} if files else {}


def paper_plots(report: Report) -> Iterator[plot_style.Plot]:
    """Save each before taking the next, while its style holds."""
    if not is_drawable(report):
        return
    # As wide as a page's text, and without the Type 3 fonts that publishers refuse.
    with plot_style.styled(), matplotlib.rc_context({"figure.figsize": (6.5, 3), "font.size": 8, "pdf.fonttype": 42}):
        for draw in _DRAWINGS:
            yield from draw(report)
