"""A report as a paper takes it: LaTeX, and a folder of figures."""

from pathlib import Path
from typing import TYPE_CHECKING

from pairsweep.orchestrator.errors import BadInput

if TYPE_CHECKING:
    from pairsweep.orchestrator.report.model import Report


def latex_of(report: "Report") -> str:
    from pairsweep.orchestrator.render.latex import render_latex

    _refuse_unfinished(report)
    if report.is_match:
        raise BadInput("LaTeX tables are of scores by task, and a match has none. --markdown gives its Elo.")
    return render_latex(report)


def check_figures(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file. Name a folder for the figures.")


def write_figures(report: "Report", folder: Path) -> list[Path]:
    """Write the figures that apply to the report, and return their paths."""
    check_figures(folder)
    _refuse_unfinished(report)
    from pairsweep.orchestrator.render.figures import figure_files

    if not (files := figure_files(report)):
        raise BadInput("there is nothing to draw. Figures need an interval, checkpoints, tasks, budgets or shifts.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
    except OSError as error:
        raise BadInput(f"cannot write {error.filename or folder}: {error.strerror}.") from None
    return [folder / name for name in files]


def _refuse_unfinished(report: "Report") -> None:
    if not report.complete:
        raise BadInput(f"{report.title} is unfinished, so its figures are provisional. `pairsweep resume` finishes it.")
