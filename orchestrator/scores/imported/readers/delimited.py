"""CSV and its relatives, as programs and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.imported.cells import empty
from pairsweep.orchestrator.scores.imported.roles import Decimal
from pairsweep.orchestrator.scores.imported.sheet import (
    Sheet,
    arrow_reader,
    check_headers,
    check_size,
    header_key,
    quoted,
    read_bytes,
    tidy,
)
from pairsweep.workers.rows.columns import numbers

# The comma is last, since it also occurs inside numbers.
_SEPARATORS = "\t;|,"
_LOOK_AHEAD = 60
_NUMBER = re.compile(r"[-+−]?([\d.,]*\d\.?(e[-+]?\d+)? ?%?|nan|inf)", re.IGNORECASE)

Record = tuple[int, list[str]]


def read_delimited(file: Path, known: Collection[str], decimal: Decimal | None) -> Sheet:
    """`known` has the keys of headers that tell the header from a title above it."""
    data = read_bytes(file)
    try:
        return _read(file, data, known, decimal)
    except csv.Error as error:
        raise BadInput(f"{file} cannot be read as CSV: {error}. Look for a quote that is never closed.") from None


def _read(file: Path, data: bytes, known: Collection[str], decimal: Decimal | None) -> Sheet:
    separator = "\t" if decimal and _is_one_number_a_line(data) else _separator(data, known)
    first = list(islice(_records(data, separator), _LOOK_AHEAD))
    if not first:
        raise BadInput(f"{file} is empty.")
    index = _header(first, known)
    line = first[index][0]
    headers = [tidy(cell) for cell in first[index][1]]
    if all(_NUMBER.fullmatch(header) for header in headers if header):
        if len(headers) > 1:
            raise BadInput(
                f"{file}, line {line}: expected a header, found numbers. Add a line such as policy,seed,score. "
                "If each line is one number, add --decimal comma or --decimal point."
            )
        headers = ["score"]
        index -= 1
        line -= 1
    check_size(file, 0, len(headers))
    check_headers(file, [header for header in headers if header])

    def below() -> Iterator[Record]:
        return islice(_records(data, separator), index + 1, None)

    table = _table(file, data, separator, line, headers, below())
    columns = _without_blank_rows([column.combine_chunks() for column in table.columns])
    return Sheet(
        file,
        _under_headers(headers, columns),
        lambda row: f"line {next(islice(below(), row, None))[0]}",
        semicolons=separator == ";",
        first_line=data[:1000].decode("utf-8-sig", "replace").partition("\n")[0],
    )


def _is_one_number_a_line(data: bytes) -> bool:
    lines = islice(_records(data, "\t"), _LOOK_AHEAD)
    return all(len(cells) == 1 and _NUMBER.fullmatch(cells[0].strip()) for _, cells in lines)


def _under_headers(headers: list[str], columns: list[pa.Array]) -> dict[str, pa.Array]:
    named = {}
    for position, (header, column) in enumerate(zip(headers, columns, strict=True)):
        # A first column without a header is a data frame's index.
        if header or (position and not empty(column).all()):
            named[header or f"column {position + 1}"] = column
    return named


def _parse(data: bytes, separator: str, line: int, width: int) -> pa.Table:
    names = [str(position) for position in range(width)]

    def read(handler: Callable[[Any], str] | None) -> pa.Table:
        return arrow_csv.read_csv(
            arrow_reader(data),
            arrow_csv.ReadOptions(use_threads=not handler, skip_rows=line, column_names=names, block_size=1 << 22),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in data, invalid_row_handler=handler),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )

    try:
        return read(None)
    except pa.ArrowInvalid:
        # Blank rows of another width need a Python function, which Arrow's threads must not hold during exit.
        return read(lambda row: "error" if row.text.replace(separator, "").strip() else "skip")


def _table(file: Path, data: bytes, separator: str, line: int, headers: list[str], below: Iterator[Record]) -> pa.Table:
    """Read the rows below the header, which is on `line`, as text. `below` is only used to find a faulty one."""
    try:
        table = _parse(data, separator, line, len(headers))
    except pa.ArrowInvalid as error:
        has_rows = False
        for at, cells in below:
            has_rows = True
            if len(cells) != len(headers):
                raise BadInput(
                    f"{file}, line {at}: {quoted(separator.join(cells))} does not have the {len(headers)} cells of the "
                    f"header on line {line}. Complete or remove the line, or quote a value with {separator!r} in it."
                ) from None
        raise BadInput(f"{file}: {error}." if has_rows else f"{file} has no rows of scores.") from None
    check_size(file, len(table))
    # Arrow lets a quote that is never closed swallow the rest of the file.
    if len(table) and "\n" in (last := table[-1][-1].as_py()) and data.count(b'"') % 2:
        raise BadInput(f"{file}: a quote in the last column is never closed, before {quoted(last.splitlines()[0])}.")
    return table


def _records(data: bytes, separator: str) -> Iterator[Record]:
    """The rows that are not blank, each with the line on which it ends."""
    reader = csv.reader(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline=""), delimiter=separator)
    return ((reader.line_num, cells) for cells in reader if "".join(cells).strip())


def _separator(data: bytes, known: Collection[str]) -> str:
    """The one that reveals the most known headers, or else the first that splits most lines.

    `csv.Sniffer` would do, but for title lines and decimal commas.
    """

    def merit(separator: str) -> tuple[int, bool]:
        rows = [cells for _, cells in islice(_records(data, separator), _LOOK_AHEAD)]
        revealed = max((_known_count(cells, known) for cells in rows), default=0)
        return revealed, 2 * sum(len(cells) > 1 for cells in rows) > len(rows)

    return max(_SEPARATORS, key=merit)


def _known_count(cells: list[str], known: Collection[str]) -> int:
    return sum(header_key(cell) in known for cell in cells if len(cell) < 200)


def _header(records: list[Record], known: Collection[str]) -> int:
    """The position of the header: the line with the most known headers, or else the first that is no title."""
    counts = [_known_count(cells, known) for _, cells in records]
    if max(counts):
        return counts.index(max(counts))
    width = Counter(len(cells) for _, cells in reversed(records)).most_common(1)[0][0]
    for index, (_, cells) in enumerate(records):
        filled = [cell.strip() for cell in cells if cell.strip()]
        if all(map(_NUMBER.fullmatch, filled)):
            return max(0, index - 1)
        if len(cells) == width and len(filled) > 1 and not cells[0].startswith("#"):
            return index
    return 0


def _without_blank_rows(columns: list[pa.Array]) -> list[pa.Array]:
    blank = np.ones(len(columns[0]), bool)
    for column in columns:
        if not (blank := blank & empty(column)).any():
            return columns
    return [column.filter(numbers(~blank)) for column in columns]
