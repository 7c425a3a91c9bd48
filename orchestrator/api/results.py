"""What the Python API returns."""

import html
import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from pairsweep.orchestrator.actions.naming import local_run
from pairsweep.orchestrator.actions.paper import latex_of, write_figures
from pairsweep.orchestrator.actions.report import report_run
from pairsweep.orchestrator.report.model import CandidateResult, Report, ReportOptions
from pairsweep.orchestrator.scores.features import Texts
from pairsweep.orchestrator.store.export import wide_rows
from pairsweep.orchestrator.store.run import Run

if TYPE_CHECKING:
    from pairsweep.orchestrator.report.tuning import TuningReport


def _framed(page: str) -> str:
    """A frame keeps the page's styles out of the notebook."""
    return f'<iframe sandbox srcdoc="{html.escape(page)}" style="width:100%;height:40em;border:0"></iframe>'


class Findings(ABC):
    """A report, as a script or a notebook reads it."""

    report: Report

    @abstractmethod
    def _with_plots(self) -> Report: ...

    @property
    def comparison(self) -> CandidateResult:
        """The comparison of a report that has one candidate and at most one budget."""
        if len(found := self.report.comparisons) != 1:
            raise ValueError(f"this report has {len(found)} comparisons: choose from .report.comparisons")
        return found[0]

    @property
    def verdict(self) -> str:
        return self.comparison.verdict

    def latex(self) -> str:
        """A paper's tables and its paragraph of method, as `--latex` prints them."""
        return latex_of(self.report)

    def figures(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write a paper's figures as PDF and SVG, and return their paths."""
        return write_figures(self.report, Path(folder))

    def __repr__(self) -> str:
        from pairsweep.orchestrator.render.terminal import render_lines

        return "\n".join(line.plain for line in render_lines(self.report))

    def _repr_html_(self) -> str:
        from pairsweep.orchestrator.render.html import render_html

        return _framed(render_html(self._with_plots()))


class Results(Findings):
    """A run and its report. `report` has the fields of `pairsweep report --json`."""

    def __init__(self, run: Run, report: Report, by: Texts = None, where: Texts = None) -> None:
        self._breakdown = by, where
        self.path = run.path.absolute()
        self.report = report
        self._shown_as = run.path

    def __fspath__(self) -> str:
        return str(self._shown_as if self._shown_as.absolute() == self.path else self.path)

    def _with_plots(self) -> Report:
        return report_run(Run.open(Path(self)), ReportOptions(plots=True), *self._breakdown)


class StoredComparison(Findings):
    """Two versions, compared from their stored rows. `report` has the fields of `pairsweep report --json`."""

    def __init__(self, report: Report) -> None:
        self.report = report

    def _with_plots(self) -> Report:
        return self.report


class Tuned:
    """A tuning run and its report, which has the fields of `pairsweep tune --json`. It has no verdict."""

    def __init__(self, report: "TuningReport") -> None:
        self.path = Path(report.run).absolute()
        self.report = report

    @property
    def params(self) -> dict[str, Any]:
        """The winner's params, the fixed ones too."""
        if not self.report.best:
            raise ValueError(f"{self.report.run} has no winner. Printing it says why.")
        return self.report.best.params

    def __fspath__(self) -> str:
        return self.report.run if Path(self.report.run).absolute() == self.path else str(self.path)

    def __repr__(self) -> str:
        from pairsweep.orchestrator.render.sections.tuning import tuning_document
        from pairsweep.orchestrator.render.terminal import document_lines

        return "\n".join(line.plain for line in document_lines(tuning_document(self.report)))

    def _repr_html_(self) -> str:
        from pairsweep.orchestrator.render.tuning_plots import tuning_html

        return _framed(tuning_html(self.report))


def report(run: str | os.PathLike[str] | None = None, *, by: Texts = None, where: Texts = None) -> Results | Tuned:
    """The results of a run, finished or not: by default the newest. `by` and `where` are as in the command."""
    opened = Run.open(local_run(run))
    if opened.plan.tuning and not (by or where):
        from pairsweep.orchestrator.report.tuning import report_tuning

        return Tuned(report_tuning(opened))
    return Results(opened, report_run(opened, None, by, where), by, where)


def load(run: str | os.PathLike[str] | None = None) -> pa.Table:
    """A run's committed rollouts in no particular order, with a column for each metric."""
    return wide_rows(Run.open(local_run(run)).folder).read_all()


def export(run: str | os.PathLike[str] | None = None, *, to: str | os.PathLike[str]) -> int:
    """Write a run's rollouts as one table, to a file that ends in .parquet or .csv. Returns the number of rows."""
    from pairsweep.orchestrator.actions.export import export_run

    return export_run(Run.open(local_run(run)), Path(to))
