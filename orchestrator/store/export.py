"""A run's rows as one wide table, for `export` and the Python API."""

from collections.abc import Iterator, Sequence
from typing import BinaryIO, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.workers.rows.columns import numbers, texts, to_numpy
from pairsweep.workers.rows.partition import SCHEMA

MOST_METRICS = 2000
_TERMS = "pairsweep"
_MAPS = ("metrics", "labels")
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"


def wide_rows(folder: RunFolder) -> pa.RecordBatchReader:
    """Stream a run's rows, with a column for each metric and label. `read_all()` gives a table.

    A name that is taken gets its map's name in front, as in "metrics.seed".
    """
    keys = _map_keys(folder)
    kept = [name for name in SCHEMA.names if name not in _MAPS]
    fields = {name: SCHEMA.field(name).type for name in kept}
    for name in _MAPS:
        for key in keys[name]:
            while key in fields or key == _TERMS:
                key = f"{name}.{key}"
            fields[key] = SCHEMA.field(name).type.item_type
    schema = pa.schema(fields)

    def batches() -> Iterator[pa.RecordBatch]:
        for rows in _every_row(folder):
            wide = [column for name in _MAPS for column in _widened(rows[name], keys[name])]
            yield pa.RecordBatch.from_arrays([rows[name] for name in kept] + wide, schema=schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _every_row(folder: RunFolder, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
    for part in [folder, *folder.rounds()]:
        yield from part.read_rows(columns)


def _map_keys(folder: RunFolder) -> dict[str, list[str]]:
    """The sorted keys that occur in each of the map columns."""
    keys: dict[str, set[str]] = {name: set() for name in _MAPS}
    for rows in _every_row(folder, _MAPS):
        for name in _MAPS:
            keys[name].update(rows[name].keys.unique().to_pylist())
        count = sum(map(len, keys.values()))
        if count > MOST_METRICS:
            raise BadInput(
                f"{folder.rollouts} has {count:,} or more differently named metrics. The limit is {MOST_METRICS:,}."
            )
    return {name: sorted(keys[name]) for name in _MAPS}


def _widened(column: pa.MapArray, keys: list[str]) -> Iterator[pa.Array]:
    offsets = to_numpy(column.offsets)
    found = column.keys.dictionary_encode()
    codes = to_numpy(found.indices)
    names = {name: code for code, name in enumerate(found.dictionary.to_pylist())}
    rows = np.repeat(np.arange(len(column)), np.diff(offsets))
    for key in keys:
        entries = np.flatnonzero(codes == names.get(key, -1))
        positions = np.full(len(column), -1)
        positions[rows[entries]] = entries
        yield column.items.take(numbers(positions, positions >= 0))


def with_terms(rows: pa.RecordBatchReader, terms: str) -> pa.RecordBatchReader:
    """With a last column, "pairsweep", whose first cell tells `analyze` how the run judged its scores."""
    schema = rows.schema.append(pa.field(_TERMS, pa.string()))

    def batches() -> Iterator[pa.RecordBatch]:
        for index, batch in enumerate(filter(len, rows)):
            cells = pa.concat_arrays([texts([None if index else terms]), pa.nulls(len(batch) - 1, pa.string())])
            yield pa.RecordBatch.from_arrays([*batch.columns, cells], schema=schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def write_table(rows: pa.RecordBatchReader, file: BinaryIO, kind: Literal["parquet", "csv"]) -> int:
    """Write a batch at a time, and return the number of rows. CSV leaves out the captured output, which is bytes."""
    from pyarrow import csv, parquet

    count = 0
    schema = rows.schema
    if kind == "csv":
        kept = [field for field in schema if not pa.types.is_binary(field.type)]
        names = _inert(texts([field.name for field in kept])).to_pylist()
        schema = pa.schema([field.with_name(name) for field, name in zip(kept, names, strict=True)])
    with (csv.CSVWriter if kind == "csv" else parquet.ParquetWriter)(file, schema) as writer:
        for batch in rows:
            if kind == "csv":
                batch = pa.RecordBatch.from_arrays([_inert(batch[field.name]) for field in kept], schema=schema)
            writer.write_batch(batch)
            count += len(batch)
    return count


def _inert(column: pa.Array) -> pa.Array:
    if not pa.types.is_string(column.type):
        return column
    found = column.dictionary_encode()
    return pc.replace_substring_regex(found.dictionary, _FORMULA, r"'\1", max_replacements=1).take(found.indices)
