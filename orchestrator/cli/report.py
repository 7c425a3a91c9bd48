import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from pairsweep.orchestrator.actions.paper import check_figures, latex_of, write_figures
from pairsweep.orchestrator.cli import options as o
from pairsweep.orchestrator.errors import BadInput

if TYPE_CHECKING:
    from pairsweep.orchestrator.render.document import Document
    from pairsweep.orchestrator.report.model import Report
    from pairsweep.orchestrator.report.tuning import TuningReport
    from pairsweep.orchestrator.sweep.schema import Sweep

GATE_FAILED = 3

Markdown = Annotated[bool, Option("--markdown", help="Print Markdown, for a pull request.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Also write one self-contained page, with plots.")]
Latex = Annotated[bool, Option("--latex", help="Print a paper's tables and its paragraph of method.")]
Figures = Annotated[Path | None, Option(metavar="FOLDER", help="Also write a paper's figures, as PDF and SVG.")]
Detail = Annotated[bool, Option("--detail", help="Show every table, and every row of it.")]
Resamples = Annotated[
    int | None, Option(min=100, max=1_000_000, help="For the resampled figures over several problems.")
]
PaperBootstrap = Annotated[
    bool, Option("--paper-bootstrap", help="Give aggregates Agarwal et al.'s intervals, which cover less.")
]


def report(
    run: o.RunOrUrl = None,
    json: o.Json = False,
    markdown: Markdown = False,
    latex: Latex = False,
    html: Html = None,
    figures: Figures = None,
    detail: Detail = False,
    by: o.By = None,
    where: o.Where = None,
    require: o.Require = None,
    resamples: Resamples = None,
    paper_bootstrap: PaperBootstrap = False,
) -> None:
    """Report a run, finished or not."""
    from pairsweep.orchestrator.actions.naming import local_run
    from pairsweep.orchestrator.actions.report import report_run
    from pairsweep.orchestrator.report.model import ReportOptions
    from pairsweep.orchestrator.store.run import Run

    check_formats(json, markdown, html, latex, figures)
    opened = Run.open(local_run(run))
    if opened.plan.tuning:
        from pairsweep.orchestrator.report.tuning import report_tuning

        refuse_for_tuning(require=require, by=by, where=where, latex=latex, figures=figures)
        show_tuning(report_tuning(opened), json=json, markdown=markdown, html=html, detail=detail)
        return
    check_gate(opened.plan.sweep, require)
    built = report_run(opened, ReportOptions(resamples, paper_bootstrap, plots=html is not None), by, where)
    show_report(
        built, json=json, markdown=markdown, latex=latex, html=html, figures=figures, detail=detail, require=require
    )


def check_formats(
    json: bool, markdown: bool, html: Path | None, latex: bool = False, figures: Path | None = None
) -> None:
    """Refuse what could not be written, before any work."""

    printed = [flag for flag, given in (("--json", json), ("--markdown", markdown), ("--latex", latex)) if given]
    if len(printed) > 1:
        raise BadInput(f"{printed[0]} and {printed[1]} both print to stdout. Choose one.")
    if figures:
        check_figures(figures)
    if html and (html.is_dir() or not html.parent.is_dir()):
        raise BadInput(f"--html {html}: name a file in a folder that exists, such as report.html.")


def check_gate(sweep: "Sweep", require: o.Gate | None) -> None:
    refuse_hopeless_gate(require, sweep.margin, len(sweep.policies), "a margin, like margin = 0.5")


def refuse_hopeless_gate(require: o.Gate | None, margin: float | None, policies: int, how_to_set: str) -> None:
    """Refuse a gate that no result could pass, before any work."""
    if require == o.Gate.no_worse and margin is None:
        raise BadInput(f"--require no-worse needs {how_to_set}: the largest loss that does not matter.")
    if require and policies < 2:
        raise BadInput("--require needs a candidate to compare with the baseline.")


def show_report(
    report: "Report",
    *,
    json: bool = False,
    markdown: bool = False,
    latex: bool = False,
    html: Path | None = None,
    figures: Path | None = None,
    detail: bool = False,
    require: o.Gate | None = None,
) -> None:
    """Print a report, and exit with 3 if it fails the gate. For `html`, build it with `ReportOptions(plots=True)`."""
    _escape_unprintable()
    if html:
        from pairsweep.orchestrator.render.html import render_html

        write_page(html, render_html(report))
    if figures:
        _say(f"Wrote {', '.join(path.name for path in write_figures(report, figures))} in {figures}")
    if json:
        print(report.to_json(), flush=True)
    elif latex:
        print(latex_of(report), flush=True)
    elif markdown:
        from pairsweep.orchestrator.render.markdown import render_markdown

        print(render_markdown(report, detail), flush=True)
    else:
        from pairsweep.orchestrator.render.terminal import print_report

        print_report(report, detail)
    if require and not report.passes(require.value):
        from pairsweep.orchestrator.report.digits import at
        from pairsweep.orchestrator.text import listing

        failed = [result for result in report.contenders if not result.passes(require.value)]
        names = listing([f"{at(result.candidate, result.budget, report)} ({result.verdict})" for result in failed])
        _say(f"--require {require.value} is not met{f' by {names}' if names else ''}.")
        raise Exit(GATE_FAILED)


def refuse_for_tuning(**options: object) -> None:
    """Refuse the first of these options that was given."""
    for name, value in options.items():
        if value:
            raise BadInput(f"--{name} needs a comparison, and a tuning run has none. `pairsweep confirm` makes one.")


def show_tuning(
    report: "TuningReport", *, json: bool, markdown: bool = False, html: Path | None = None, detail: bool = False
) -> None:
    """Print a tuning run's report, and exit with 1 if it ended without a winner."""
    from pairsweep.orchestrator.render.sections.tuning import tuning_document

    if html:
        from pairsweep.orchestrator.render.tuning_plots import tuning_html

        write_page(html, tuning_html(report))
    if json:
        print(report.to_json(), flush=True)
    else:
        show_document(tuning_document(report, detail), markdown=markdown)
    if report.complete and not report.best:
        raise Exit(1)


def show_document(document: "Document", *, markdown: bool) -> None:
    _escape_unprintable()
    if markdown:
        from pairsweep.orchestrator.render.markdown import document_markdown

        print(document_markdown(document))
    else:
        from pairsweep.orchestrator.render.terminal import print_document

        print_document(document)


def write_page(path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}.") from None
    _say(f"Wrote {path}")


def _escape_unprintable() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _say(text: str) -> None:
    from pairsweep.workers.spec.text import one_line

    print(one_line(text), file=sys.stderr)
