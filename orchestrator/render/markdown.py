"""The report as Markdown, for a pull request."""

import re

from pairsweep.orchestrator.render.document import Block, Document, Table, Verbatim, prose
from pairsweep.orchestrator.render.sections.contents import sections
from pairsweep.orchestrator.render.sections.overview import facts
from pairsweep.orchestrator.render.sections.paper import method_section, task_sections
from pairsweep.orchestrator.report.model import Report
from pairsweep.workers.spec.text import one_line, printable

# What Markdown or GitHub would read as a tag, emphasis, link, mention, formula, emoji or list.
_ACTIVE = re.compile(r"[<>&`*_~\\|@$#]|\][(\[:]|\[[^\d+-]|://|www\.|:[\w+-]+:")
_OPENS_BLOCK = re.compile(r"[-+=]+$|\d+[.)]$")


def render_markdown(report: Report, detail: bool = False) -> str:
    parts = sections(report, detail=detail)
    if (
        report.complete
        and not report.is_match
        and any(policy.problems or policy.training for policy in report.policies)
    ):
        parts += [*task_sections(report), method_section(report)]
    return document_markdown(Document(report.title, facts(report), parts, report.conclusion, label=""))


def document_markdown(document: Document) -> str:
    parts = [
        f"### {_text(document.title)}",
        *map(_block, prose(document.conclusion)),
        _text(f"Measured: {', '.join(document.facts)}."),
    ]
    for section in document.sections:
        if section.title and section.key != "overview":
            parts.append(f"#### {_text(section.title)}")
        parts += map(_block, section.blocks)
    return "\n\n".join(parts)


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _text(text: str) -> str:
    """Each word that could act is put in a code span, where it stays exactly as it was written."""
    words = one_line(text.replace("\n", " ")).split()
    for index, word in enumerate(words):
        if _ACTIVE.search(word) or (not index and _OPENS_BLOCK.match(word)):
            fence = _fence(word, 1)
            pad = " " if "`" in word else ""
            words[index] = f"{fence}{pad}{word}{pad}{fence}"
    return " ".join(words)


def _block(block: Block) -> str:
    if isinstance(block, Verbatim):
        fence = _fence(block.text, 3)
        return f"{fence}{block.language}\n{printable(block.text)}\n{fence}"
    if not isinstance(block, Table):
        return _text(block.text)
    table = block.without_bars()
    headers = [column.header for column in table.columns]
    first, *rows = ([_text(cell).replace("|", "\\|") for cell in row] for row in (headers, *table.rows))
    for row in table.headings:
        rows[row][0] = f"**{rows[row][0]}**"
    rule = ["--:" if column.kind == "number" else ":--" for column in table.columns]
    return "\n".join(f"| {' | '.join(row)} |" for row in (first, rule, *rows))
