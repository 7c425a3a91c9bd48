"""A file's cells under their headers, before anyone knows what they mean."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.facts import Note
from pairsweep.orchestrator.scores.model import Labels
from pairsweep.workers.rows.columns import numbers, texts, to_numpy

MOST_BYTES = 1_000_000_000
MOST_SCORES = 20_000_000
MOST_COLUMNS = 5_000
# A float holds every integer below this.
EXACT_BELOW = 2.0**53

Place = Callable[[int], str]


@dataclass(frozen=True)
class Sheet:
    file: Path
    columns: dict[str, pa.Array]
    # Where a row is, such as "line 7".
    place: Place
    # The format says what each column is, so there is nothing to ask.
    settled: bool = False
    # Semicolons come from places where 1.234 may be a thousand and more.
    semicolons: bool = False
    notes: list[Note] = field(default_factory=list)
    # The cells are as a program stored them, and not text that was made safe for a spreadsheet.
    typed: bool = False
    # The reader has chosen the score among a log's metrics already, and `metric` is what the log calls it.
    scored: bool = False
    metric: str | None = None
    first_line: str = ""

    def __post_init__(self) -> None:
        if not self.rows:
            raise BadInput(f"{self.file} has no rows of scores.")

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def at(self, row: int) -> str:
        return f"{self.file}, {self.place(row)}"


def read_bytes(file: Path, most: int = MOST_BYTES) -> bytes:
    if file.stat().st_size <= most:
        with open(file, "rb") as stream:
            # A pipe has no size to ask for.
            if len(data := stream.read() if file.is_file() else stream.read(most + 1)) <= most:
                return data
    raise BadInput(f"{file} is over the limit of {most // 10**6:,} MB for its format. Parquet holds more.")


def check_size(file: object, scores: int, columns: int = 0) -> None:
    if scores > MOST_SCORES:
        raise BadInput(f"{file}: {scores:,} scores are over the limit of {MOST_SCORES:,}.")
    if columns > MOST_COLUMNS:
        raise BadInput(f"{file}: {columns:,} columns are over the limit of {MOST_COLUMNS:,}.")


def check_headers(file: Path, headers: Sequence[str]) -> None:
    seen = set()
    for header in headers:
        if header in seen:
            raise BadInput(f"{file}: two columns are headed {quoted(header)}. Rename or remove one.")
        seen.add(header)


def plain(column: pa.Array) -> pa.Array:
    """Numbers, flags or text, whatever type a program gave them."""
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return column
    return column.cast(pa.float64() if pa.types.is_floating(column.type) else pa.string())


def tidy(text: str) -> str:
    """A name without the differences that nobody can see."""
    return unicodedata.normalize("NFC", text).strip()


def header_key(header: str) -> str:
    """One spelling for "Training Run", "training-run", "trainingRun" and "training_run"."""
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", header)).casefold()


def quoted(value: object) -> str:
    text = str(value)
    return f'"{text[:60]}..."' if len(text) > 60 else f'"{text}"'


def labels(column: pa.Array, clean: Callable[[str], str] = tidy) -> Labels:
    """The cells as text, named in order of appearance. An empty cell has no label."""
    found = column.dictionary_encode()
    names = {"": 0}
    own = [names.setdefault(clean(text), len(names)) for text in found.dictionary.cast(pa.string()).to_pylist()]
    return Labels(np.array([*own, 0], np.int32)[to_numpy(found.indices, -1)], list(names))


def repeated(text: str, count: int) -> pa.Array:
    return texts([text]).take(numbers(np.zeros(count, np.int8)))


def arrow_reader(data: bytes) -> pa.BufferReader:
    """A reader of a copy that Arrow owns. A thread of Arrow's that lets go of Python's bytes during exit aborts."""
    owned = pa.allocate_buffer(len(data))
    memoryview(owned).cast("B")[:] = data
    return pa.BufferReader(owned)


def one_label(name: str, count: int) -> Labels:
    return Labels(np.ones(count, np.int32), ["", name])
