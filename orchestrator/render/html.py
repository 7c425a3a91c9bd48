"""The report as one page that needs no other file and no network."""

from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from pairsweep.orchestrator.render.document import Document, Section, Table, Verbatim, prose
from pairsweep.orchestrator.render.plot_style import Plot
from pairsweep.orchestrator.render.plots import draw_plots
from pairsweep.orchestrator.render.sections.contents import sections
from pairsweep.orchestrator.render.sections.overview import facts
from pairsweep.orchestrator.report.model import Report
from pairsweep.workers.spec.text import printable


def render_html(report: Report) -> str:
    """Histograms and scatter plots need a report that was built with `Options(plots=True)`."""
    parts = _notes_early(sections(report, detail=True))
    document = Document(report.title, facts(report), parts, report.conclusion, _label(report))
    return document_html(document, draw_plots(report))


def document_html(document: Document, plots: list[Plot]) -> str:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.tests |= {
        "table": lambda block: isinstance(block, Table),
        "code": lambda block: isinstance(block, Verbatim),
    }
    template = environment.from_string(files(__package__).joinpath("page.html.jinja").read_text("utf-8"))
    return template.render(document=document, conclusion=prose(document.conclusion), plots=plots)


def _label(report: Report) -> str:
    verdicts = {result.verdict for result in report.comparisons}
    if not report.complete:
        return "unfinished"
    if len(verdicts) == 1:
        return verdicts.pop()
    return "verdicts" if verdicts else "scores"


def _notes_early(found: list[Section]) -> list[Section]:
    """Notes qualify the verdict, which a page has at the top."""
    split = [section.key for section in found].index("overview") + 1
    return found[:split] + sorted(found[split:], key=lambda section: section.key != "notes")
