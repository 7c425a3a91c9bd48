"""The files that the user named, and the reader for each."""

import glob
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.imported.readers.contests import is_pahcer, pahcer_sheet, read_psytester
from pairsweep.orchestrator.scores.imported.readers.delimited import read_delimited
from pairsweep.orchestrator.scores.imported.readers.evaluations import read_evaluations
from pairsweep.orchestrator.scores.imported.readers.records import document_sheet, read_document, read_lines
from pairsweep.orchestrator.scores.imported.roles import Hints
from pairsweep.orchestrator.scores.imported.sheet import Sheet, check_headers, check_size, plain, tidy
from pairsweep.orchestrator.text import command
from pairsweep.workers.spec.text import printable

_WORKBOOKS = (".xlsx", ".xls", ".xlsm", ".ods", ".numbers")


@dataclass(frozen=True)
class File:
    path: Path
    # The shortest part of the path that tells it from the other files.
    label: str
    # The policy, if it was given as NAME=FILE, and whether other files have that name too.
    name: str | None = None
    shares_name: bool = False


def find_files(words: Sequence[str]) -> list[File]:
    """Expand the words, each of which is a path or a glob pattern, with or without "NAME=" in front."""
    named = [file for word in words for file in _named_paths(word)]
    for path, count in Counter(path.resolve() for _, path in named).items():
        if count > 1:
            raise BadInput(f"{path} is given twice, which would count its scores twice.")
    names = Counter(name for name, _ in named)
    labels = _labels([path for _, path in named])
    return [
        File(path, label, name, shares_name=bool(name) and names[name] > 1)
        for (name, path), label in zip(named, labels, strict=True)
    ]


def _named_paths(word: str) -> list[tuple[str | None, Path]]:
    name, equals, pattern = word.partition("=")
    is_named = equals and name.strip() and not _expand(word)
    if not is_named:
        pattern = word
    paths = _expand(pattern)
    if not paths:
        raise BadInput(f"{pattern}: no such file.")
    return [(tidy(name) if is_named else None, path) for path in paths]


def _expand(word: str) -> list[Path]:
    word = os.path.expanduser(word)
    return [Path(word)] if os.path.exists(word) else [Path(found) for found in sorted(glob.glob(word, recursive=True))]


def _labels(paths: Sequence[Path]) -> list[str]:
    whole = [Path(os.path.abspath(path)) for path in paths]
    # Stable-Baselines3 gives every training run's file one name, so there the folder is the name.
    short = [path.parent if path.name == "evaluations.npz" else path.with_suffix("") for path in whole if path.name]
    for own in (short, whole):
        for depth in range(1, max(len(path.parts) for path in whole) + 1):
            if len(set(found := ["/".join(path.parts[-depth:]) for path in own])) == len(paths):
                return [printable(tidy(label)) for label in found]
    return [str(path) for path in paths]


def read_sheet(file: File, hints: Hints) -> Sheet:
    path = file.path
    if path.is_dir():
        raise BadInput(f"{path} is a folder. Name the files in it or, for a run, use: {command('report', path)}")
    try:
        return _read_by_suffix(file, hints)
    except UnicodeDecodeError:
        raise BadInput(f'{path} is not UTF-8 text. Save it with that encoding ("CSV UTF-8" in Excel).') from None
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror or error}.") from None


def _read_by_suffix(file: File, hints: Hints) -> Sheet:
    path = file.path
    match path.suffix.lower():
        case ".npz":
            return read_evaluations(path, file.label)
        case ".res":
            return read_psytester(path)
        case ".jsonl" | ".ndjson":
            return read_lines(path)
        case ".json":
            if is_pahcer(document := read_document(path)):
                return pahcer_sheet(path, document)
            return document_sheet(path, document, f"{file.label} " if file.shares_name else "")
        case ".parquet" | ".pq":
            return _read_parquet(path)
        case suffix if suffix in _WORKBOOKS:
            raise BadInput(f"{path} is a workbook. Save the sheet as CSV (UTF-8).")
        case _:
            return read_delimited(path, hints.headers)


def _read_parquet(path: Path) -> Sheet:
    from pyarrow import parquet

    try:
        opened = parquet.ParquetFile(path)
        schema = opened.schema_arrow
        check_size(path, opened.metadata.num_rows, len(schema))
        check_headers(path, schema.names)
        flat = [field.name for field in schema if not (pa.types.is_nested(field.type) or field.type == pa.binary())]
        table = opened.read([name for name in flat if not name.startswith("__index_level_")])
        columns = {name: plain(table[name].combine_chunks()) for name in table.column_names}
    except pa.ArrowException as error:
        raise BadInput(f"{path} cannot be read as Parquet: {error}") from None
    return Sheet(path, columns, lambda row: f"row {row + 1}")
