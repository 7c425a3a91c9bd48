"""Committing rows to a run's folder, and reading them back."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from pairsweep.orchestrator.errors import PairsweepError
from pairsweep.orchestrator.files import replace_file, retrying_stale
from pairsweep.workers.rows.partition import SCHEMA

# The newest file is replaced under its own name until it holds this much, to keep files few.
_FULL_BYTES = 4 * 2**20
_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


def partition_files(folder: Path) -> list[Path]:
    return retrying_stale(lambda: sorted(folder.glob("part-*.arrow")))


def read_rows(folder: Path, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
    """Every committed row once, a file at a time, in no particular order. Safe during a run.

    Only `columns` are read. They come in the order of the schema.
    """
    paths = partition_files(folder)
    if len(paths) > 2:
        yield from _read_ahead(paths, columns)
        return
    for path in paths:
        yield from _read_file(path, columns)


def _read_ahead(paths: Sequence[Path], columns: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
    """Decompress each file on another thread, while the caller works on the one before."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as reader:
        current = reader.submit(_read_file, paths[0], columns)
        for path in paths[1:]:
            following = reader.submit(_read_file, path, columns)
            yield from current.result()
            current = following
        yield from current.result()


def _read_file(path: Path, columns: Sequence[str] | None = None) -> list[pa.RecordBatch]:
    def read() -> list[pa.RecordBatch]:
        # Not mapped into memory, where a file that another machine replaces would be a bus error.
        with pa.OSFile(str(path)) as file:
            return _batches(file, columns)

    try:
        return retrying_stale(read)
    except (pa.ArrowInvalid, OSError) as error:
        if number := getattr(error, "errno", None):
            raise PairsweepError(f"cannot read {path} just now: {os.strerror(number)}. Try again.") from None
        mend = "Delete it, and `pairsweep resume` runs its rollouts again."
        raise PairsweepError(f"{path} is damaged ({error}). {mend}") from None


def count_rows(contents: bytes) -> int:
    """The rows in the contents of one file."""
    return sum(map(len, _batches(pa.BufferReader(contents), ["seed"])))


def _batches(file: pa.NativeFile, columns: Sequence[str] | None) -> list[pa.RecordBatch]:
    stored = pa.ipc.open_file(file).schema.names
    if len(stored) < len(SCHEMA) and not set(columns or SCHEMA.names) <= set(stored):
        wanted = pa.schema([field for field in SCHEMA if not columns or field.name in columns])
        return [_with_nulls(batch, wanted) for batch in _batches(file, stored)]
    fields = [SCHEMA.get_field_index(name) for name in columns or ()]
    reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False))
    return [reader.get_batch(index) for index in range(reader.num_record_batches)]


def _with_nulls(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Fill in the columns that were added since the batch was written."""
    names = batch.schema.names
    arrays = [batch[field.name] if field.name in names else pa.nulls(len(batch), field.type) for field in schema]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def combine_batches(batches: Sequence[pa.RecordBatch]) -> list[pa.RecordBatch]:
    """As few batches as Arrow's limit on the size of an array allows."""
    return pa.Table.from_batches(batches, SCHEMA).combine_chunks().to_batches()


class Committer:
    """Each commit is one rename of one file, so it is all there or not at all."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        files = partition_files(folder)
        self._number = int(files[-1].stem.removeprefix("part-")) + 1 if files else 0
        self._newest: list[pa.RecordBatch] = []
        for partial in folder.glob(".*.partial"):
            partial.unlink()
        if not files:
            self.commit([])  # so that readers find the columns from the start

    def commit(self, batches: list[pa.RecordBatch]) -> None:
        rows = self._newest + batches
        size = sum(map(pa.ipc.get_record_batch_size, rows))
        # Large batches are written as they are, which saves a copy.
        rows = combine_batches(rows) if size < _FULL_BYTES else rows
        sink = pa.BufferOutputStream()
        with pa.ipc.new_file(sink, SCHEMA, options=_OPTIONS) as writer:
            for batch in rows:
                writer.write_batch(batch)
        replace_file(self._folder / f"part-{self._number:06}.arrow", memoryview(sink.getvalue()))
        self._newest = rows
        if size >= _FULL_BYTES:
            self._number = self._number + 1
            self._newest = []
