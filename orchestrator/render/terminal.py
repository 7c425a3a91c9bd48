"""The report in a terminal. Users' text is only ever put in `Text`, which reads no markup."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from pairsweep.orchestrator.render.document import Column, Paragraph, Table, Verbatim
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
    console = Console(highlight=False)
    width = max(40, min(console.width, WIDTH)) if console.is_terminal else WIDTH
    console.print(Text("\n").join(render_lines(report, detail, width)), soft_wrap=True)


def render_lines(report: Report, detail: bool = False, width: int = WIDTH) -> list[Text]:
    lines = list(_wrapped(f"{report.title}: {', '.join(facts(report))}", width, "dim"))
    for section in sections(report, detail):
        lines.append(Text())
        if section.title and (section.key not in _UNTITLED or (detail and section.key != "overview")):
            lines.append(Text(one_line(section.title), "bold"))
        for index, block in enumerate(section.blocks):
            if index and (isinstance(block, Table) or (isinstance(block, Paragraph) and block.tone == "note")):
                lines.append(Text())
            if isinstance(block, Table):
                lines += _table(block, width, detail)
            elif isinstance(block, Verbatim):
                indent, style = ("  ", "cyan") if block.language == "sh" else ("    ", "dim")
                lines += [Text(indent + line, style) for line in printable(block.text).split("\n")]
            else:
                lines += _wrapped(block.text, width, _TONES[block.tone])
    verdicts = {result.verdict for result in report.comparisons}
    colour = _VERDICTS.get(verdicts.pop(), "") if len(verdicts) == 1 else ""
    return [*lines, Text(), *_wrapped(report.conclusion, width, f"bold {colour}")]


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
    """Too wide a table loses its spare columns (with `detail` only its bars), then gives names their own lines."""
    columns = [Column(one_line(c.header), list(map(one_line, c.cells)), c.kind, c.spare) for c in table.columns]
    sized = [(column, max(map(cell_len, (column.header, *column.cells)))) for column in columns]

    def excess() -> int:
        return sum(size + len(_GAP) for _, size in sized) - len(_GAP) - width

    while excess() > 0 and (spare := [p for p in sized if p[0].spare and (p[0].kind == "bar" or not detail)]):
        sized.remove(max(spare, key=lambda pair: pair[0].spare))
    if excess() > sized[0][1] - 2 and len(sized) > 2:
        # Even so the figures do not fit, so they go into two tables.
        half = (len(sized) + 1) // 2
        yield from _table(Table([column for column, _ in sized[:half]], table.headings), width, detail)
        yield Text()
        yield from _table(Table([column for column, _ in sized[:1] + sized[half:]], table.headings), width, detail)
        return
    sized[0] = sized[0][0], max(2, sized[0][1] - max(0, excess()))
    for row in range(-any(column.header for column, _ in sized), len(columns[0].cells)):
        if row in table.headings:
            yield from [Text()] * bool(row) + [Text(columns[0].cells[row], "bold")]
            continue
        line = Text()
        for index, (column, size) in enumerate(sized):
            cell = column.header if row < 0 else column.cells[row]
            style = "dim" if row < 0 else _VERDICTS.get(cell, "") if column.kind == "verdict" else ""
            if not index and cell_len(cell) > size:
                yield Text(cell, style)
                cell = ""
            padding = " " * (size - cell_len(cell))
            line.append(_GAP * bool(index) + (padding + cell if column.kind == "number" else cell + padding), style)
        line.rstrip()
        yield line
