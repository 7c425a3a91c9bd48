"""The parts that a report is laid out in. They hold plain text, which each format escapes for itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Literal["plain", "quiet", "note"] = "plain"


@dataclass(frozen=True)
class Verbatim:
    """A command to paste, or a traceback. It is never wrapped."""

    text: str
    language: Literal["sh", "text"] = "sh"


@dataclass(frozen=True)
class Column:
    """A "bar" is drawn in characters, for terminals only. Where room is short, the highest `spare` goes first."""

    header: str
    cells: Sequence[str]
    kind: Literal["number", "text", "verdict", "bar"] = "number"
    spare: int = 0


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    # The rows that only name the group below them.
    headings: frozenset[int] = frozenset()

    @staticmethod
    def of(*columns: Column | None) -> "Table":
        """Without the columns that have nothing in them."""
        return Table([column for column in columns if column and any(column.cells)])

    def without_bars(self) -> "Table":
        return replace(self, columns=[column for column in self.columns if column.kind != "bar"])

    def headed(self, groups: Sequence[tuple[str, int]]) -> "Table":
        """With a heading above each group of so many rows."""
        cells = [list(column.cells) for column in self.columns]
        headings = set()
        row = 0
        for name, size in groups:
            for index, own in enumerate(cells):
                own.insert(row, "" if index else name)
            headings.add(row)
            row += size + 1
        return Table([replace(c, cells=own) for c, own in zip(self.columns, cells, strict=True)], frozenset(headings))

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


Block = Paragraph | Verbatim | Table


@dataclass(frozen=True)
class Section:
    """`key` is how plots find their place."""

    key: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    """A whole report of any kind, ready for any format."""

    title: str
    facts: Sequence[str]
    sections: Sequence[Section]
    conclusion: str
    # What a page says above the conclusion. A verdict also gives its colour.
    label: str


def prose(text: str) -> list[Block]:
    """Sentences, then the indented lines that follow them, which are to be pasted."""
    sentences, *lines = text.split("\n  ")
    return [Paragraph(sentences), Verbatim("\n".join(lines), "text")] if lines else [Paragraph(sentences)]


def shortened(table: Table, most: int | None) -> list[Block]:
    """The table with at most about `most` rows, and a line that says what is left out."""
    hidden = len(table.rows) - most if most else 0
    if hidden < 2:
        return [table]
    cut = Table([replace(column, cells=column.cells[:most]) for column in table.columns])
    return [cut, left_out(hidden)]


def left_out(rows: int) -> Paragraph:
    return Paragraph(f"{rows:,} more rows: --detail shows them.", "quiet")
