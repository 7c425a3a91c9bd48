"""A report's tables and method as LaTeX, to be read with \\input."""

import re
import unicodedata

from pairsweep.orchestrator.render.document import Paragraph, Section, Table
from pairsweep.orchestrator.render.sections.paper import paper_sections
from pairsweep.orchestrator.report.model import Report
from pairsweep.workers.spec.text import one_line

_OPENING = (
    "% The rules are booktabs' where that is loaded. No package is needed.\n"
    r"\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}\providecommand{\bottomrule}{\hline}"
)
# A float cannot be longer than a page.
_ROWS_A_FLOAT = 40
_SYMBOLS = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    # After the end of a row, these would be its options.
    **{char: f"{{{char}}}" for char in "[]*"},
    **{char: char for char in "ßøØæÆœŒłŁ–—×±"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_SYMBOLS |= {char: f"$\\{name}$" for char, name in zip("αβγδεζηθκλμνξπρστφχψω", _GREEK.split(), strict=True)}
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")


def render_latex(report: Report) -> str:
    return "\n\n".join([_OPENING, *(part for section in paper_sections(report) for part in _section(section))])


def escaped(text: str) -> str:
    """Text that prints as it was written, and does nothing else."""
    plain = "".join(map(_character, unicodedata.normalize("NFC", one_line(text))))
    return re.sub(r"([-',])(?=\1)", r"\1{}", plain)  # ligatures


def _character(char: str) -> str:
    if char in _SYMBOLS:
        return _SYMBOLS[char]
    if char.isascii() or (char < "\u0180" and _ACCENTED.fullmatch(unicodedata.normalize("NFD", char))):
        return char
    # pdfLaTeX stops at a character that its fonts lack. XeLaTeX and LuaLaTeX take any.
    return rf"\ifdefined\Umathchar {char}\else{{[U+{ord(char):04X}]}}\fi{{}}"


def _section(section: Section) -> list[str]:
    text = " ".join(escaped(block.text) for block in section.blocks if isinstance(block, Paragraph))
    pieces = [
        (table, table.rows[start : start + _ROWS_A_FLOAT])
        for table in section.blocks
        if isinstance(table, Table)
        for start in range(0, len(table.rows), _ROWS_A_FLOAT)
    ]
    if not pieces:
        return [rf"\paragraph{{{escaped(section.title)}}} {text}"]
    floats: list[list[str]] = []
    room = 0
    for table, rows in pieces:
        if len(rows) > room:
            floats.append([])
            room = _ROWS_A_FLOAT
        floats[-1].append(_tabular(table, rows))
        room -= len(rows) + 3
    return [_float(f"{text} Continued." if index else text, tabulars) for index, tabulars in enumerate(floats)]


def _float(caption: str, tabulars: list[str]) -> str:
    opening = [r"\begin{table}[htbp]", r"\centering\small", rf"\caption{{{caption}}}", r"\smallskip"]
    return "\n".join([*opening, "\n\\par\\medskip\n".join(tabulars), r"\end{table}"])


def _tabular(table: Table, rows: list[tuple[str, ...]]) -> str:
    numeric = [column.kind == "number" for column in table.columns]
    lines = [
        rf"\begin{{tabular}}{{{''.join('r' if number else 'l' for number in numeric)}}}",
        r"\toprule",
        _row([escaped(column.header) for column in table.columns]),
        r"\midrule",
    ]
    for row in rows:
        cells = zip(map(escaped, row), numeric, strict=True)
        lines.append(_row([cell.replace("-", "$-$") if number else cell for cell, number in cells]))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _row(cells: list[str]) -> str:
    # The braces keep a first cell from being read as an argument of the rule above it.
    return "{}" + " & ".join(cells) + r" \\"
