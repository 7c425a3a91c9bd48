"""The report in a terminal. Users' text is only ever put in `Text`, which reads no markup."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from pairsweep.orchestrator.render.document import Column, Document, Paragraph, Section, Table, Verbatim
from pairsweep.orchestrator.render.sections.contents import sections
from pairsweep.orchestrator.render.sections.overview import facts
from pairsweep.orchestrator.report.model import Report
from pairsweep.workers.spec.text import one_line, printable

WIDTH = 80
_GAP = "  "
_VERDICTS = {"better": "green", "worse": "red", "withheld": "yellow"}
_TONES = {"plain": "", "quiet": "dim", "note": ""}
_UNTITLED = ("overview", "failures", "notes")


def print_report(report: Report, detail: bool = False) -> None:
    print_document(_document(report, detail), detail)


def print_document(document: Document, detail: bool = False) -> None:
    console = Console(highlight=False)
    width = max(40, min(console.width, WIDTH)) if console.is_terminal else WIDTH
    console.print(Text("\n").join(document_lines(document, detail, width)), soft_wrap=True)


def render_lines(report: Report, detail: bool = False, width: int = WIDTH) -> list[Text]:
    return document_lines(_document(report, detail), detail, width)


def document_lines(document: Document, detail: bool = False, width: int = WIDTH) -> list[Text]:
    lines = list(_wrapped(f"{document.title}: {', '.join(document.facts)}", width, "dim"))
    for section in document.sections:
        lines += [Text(), *_section(section, width, detail)]
    colour = _VERDICTS.get(document.label, "")
    return [*lines, Text(), *_wrapped(document.conclusion, width, f"bold {colour}")]


def _document(report: Report, detail: bool) -> Document:
    verdicts = {result.verdict for result in report.comparisons}
    label = verdicts.pop() if len(verdicts) == 1 else ""
    return Document(report.title, facts(report), sections(report, detail=detail), report.conclusion, label)


def _section(section: Section, width: int, detail: bool) -> Iterator[Text]:
    untitled = ("overview",) if detail else _UNTITLED
    if section.title and section.key not in untitled:
        yield Text(one_line(section.title), "bold")
    for index, block in enumerate(section.blocks):
        if index and (isinstance(block, Table) or (isinstance(block, Paragraph) and block.tone == "note")):
            yield Text()
        if isinstance(block, Table):
            yield from _table(block, width, detail)
        elif isinstance(block, Verbatim):
            indent, style = ("  ", "cyan") if block.language == "sh" else ("    ", "dim")
            yield from (Text(indent + line, style) for line in printable(block.text).split("\n"))
        else:
            yield from _wrapped(block.text, width, _TONES[block.tone])


def _wrapped(text: str, width: int, style: str) -> Iterator[Text]:
    """Broken at spaces only, so that a name or a path is never cut. An indented line is a command, and stays whole."""
    for paragraph in printable(text).split("\n"):
        line, *words = [paragraph] if paragraph.startswith(" ") else paragraph.split(" ")
        for word in words:
            if cell_len(line) + cell_len(word) >= width:
                yield Text(line, style)
                line = word
            else:
                line += f" {word}"
        yield Text(line, style)


def _table(table: Table, width: int, detail: bool) -> Iterator[Text]:
    """Lay a table out. Too wide a one loses its spare columns, and then gives long names their own lines."""
    columns = [Column(one_line(c.header), list(map(one_line, c.cells)), c.kind, c.spare) for c in table.columns]
    columns = _without_spare(columns, width, detail)
    sizes = list(map(_size, columns))
    excess = _excess(columns, width)
    if excess > sizes[0] - 2 and len(columns) > 2:
        # Even so the figures do not fit, so they go into two tables.
        half = (len(columns) + 1) // 2
        yield from _table(Table(columns[:half], table.headings), width, detail)
        yield Text()
        yield from _table(Table(columns[:1] + columns[half:], table.headings), width, detail)
        return
    sizes[0] = max(2, sizes[0] - max(0, excess))
    if any(column.header for column in columns):
        yield from _row(columns, sizes, None)
    for row, name in enumerate(columns[0].cells):
        if row not in table.headings:
            yield from _row(columns, sizes, row)
            continue
        if row:
            yield Text()
        yield Text(name, "bold")


def _size(column: Column) -> int:
    return max(map(cell_len, (column.header, *column.cells)))


def _excess(columns: list[Column], width: int) -> int:
    return sum(map(_size, columns)) + len(_GAP) * (len(columns) - 1) - width


def _without_spare(columns: list[Column], width: int, detail: bool) -> list[Column]:
    """Drop spare columns until the rest fit. With `detail`, only bars are spare."""
    kept = list(columns)
    while _excess(kept, width) > 0:
        spare = [column for column in kept if column.spare and (column.kind == "bar" or not detail)]
        if not spare:
            break
        kept.remove(max(spare, key=lambda column: column.spare))
    return kept


def _row(columns: list[Column], sizes: list[int], row: int | None) -> Iterator[Text]:
    """One row, or for None the headers."""
    line = Text()
    for index, (column, size) in enumerate(zip(columns, sizes, strict=True)):
        if row is None:
            cell = column.header
            style = "dim"
        else:
            cell = column.cells[row]
            style = _VERDICTS.get(cell, "") if column.kind == "verdict" else ""
        if index:
            line.append(_GAP)
        elif cell_len(cell) > size:
            yield Text(cell, style)
            cell = ""
        padding = " " * (size - cell_len(cell))
        line.append(padding + cell if column.kind == "number" else cell + padding, style)
    line.rstrip()
    yield line
