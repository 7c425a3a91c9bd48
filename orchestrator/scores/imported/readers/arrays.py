"""Tables whose columns have types: Parquet, and what a Python program holds in memory."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.imported.files import File
from pairsweep.orchestrator.scores.imported.readers.records import column_of, document_sheet
from pairsweep.orchestrator.scores.imported.roles import Hints
from pairsweep.orchestrator.scores.imported.sheet import Sheet, check_headers, check_size, plain, quoted

_SHAPES = (
    "Expected a path, a data frame, an Arrow table, a dict of columns, a list of rows or scores, "
    "or a dict of runs x tasks arrays."
)


def read_parquet(path: Path) -> Sheet:
    from pyarrow import parquet

    try:
        opened = parquet.ParquetFile(path)
        check_size(path, opened.metadata.num_rows)
        return _arrow_sheet(path, opened.read(_flat_columns(path, opened.schema_arrow)))
    except pa.ArrowException as error:
        raise BadInput(f"{path} cannot be read as Parquet: {error}") from None


def memory_sheet(file: File, hints: Hints) -> Sheet:
    where = file.path
    table = file.table
    if isinstance(table, Mapping):
        return _mapping_sheet(file, hints)
    if hasattr(table, "columns"):
        return _frame_sheet(where, table)
    values = _listed(table)
    if not isinstance(values, list):
        raise BadInput(f"{where} is of type {type(table).__name__}. {_SHAPES}")
    if values and isinstance(values[0], list):
        return document_sheet(where, _by_task(where, values, hints.tasks), file.run_prefix, ())
    return document_sheet(where, values, file.run_prefix, hints.headers)


def _listed(values: Any) -> Any:
    """Arrays of any library as lists of plain values."""
    if isinstance(values, Mapping):
        return {str(key): _listed(own) for key, own in values.items()}
    if isinstance(values, list | tuple | range):
        return [_listed(value) for value in values]
    if hasattr(values, "to_pylist"):
        return values.to_pylist()
    # A masked array's list has None for what is masked.
    return np.asanyarray(values).tolist() if hasattr(values, "__array__") else values


def _mapping_sheet(file: File, hints: Hints) -> Sheet:
    """A dict of columns or, under a policy's name, whatever a JSON file may hold."""
    where = file.path
    document = _listed(file.table)
    if file.name or not all(isinstance(own, list) for own in document.values()):
        return document_sheet(where, document, file.run_prefix, hints.headers)
    rows = max(map(len, document.values()), default=0)
    check_size(where, rows, len(document))
    # Only the columns of unpaired policies may differ in length.
    if len(set(map(len, document.values()))) > 1 and (hints.paired or hints.names_a_role(document)):
        raise BadInput(f"{where}: the columns of a table must be of one length.")
    columns = {key: column_of(own + [None] * (rows - len(own))) for key, own in document.items()}
    return Sheet(where, columns, lambda row: f"row {row + 1}")


def _by_task(where: Path, runs: list[Any], tasks: Sequence[str]) -> dict[str, list[Any]]:
    """The columns of a runs x tasks array, as rliable takes it."""
    width = len(runs[0])
    if not all(isinstance(run, list) and len(run) == width for run in runs):
        raise BadInput(f"{where}: each training run needs a score on each of {width} tasks. Write NaN for a failure.")
    if any(isinstance(score, list) for score in runs[0]):
        raise BadInput(f"{where} has over two dimensions. For the last step of training curves, give array[..., -1].")
    names = list(map(str, tasks or range(1, width + 1)))
    if len(names) != width or len(set(names)) != width:
        raise BadInput(f"tasks: {where} needs {width} different names, one for each column, not {quoted(names)}.")
    return dict(zip(names, map(list, zip(*runs, strict=True)), strict=True))


def _frame_sheet(where: Path, frame: Any) -> Sheet:
    try:
        # A named index of pandas holds keys, as after set_index("seed") or a pivot.
        if any(getattr(getattr(frame, "index", None), "names", ())):
            frame = frame.reset_index()
        table = pa.table(frame)
        check_size(where, len(table))
        return _arrow_sheet(where, table.select(_flat_columns(where, table.schema)))
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise BadInput(f"{where} cannot be read as a table: {error}") from None


def _flat_columns(where: Path, schema: pa.Schema) -> list[str]:
    check_size(where, 0, len(schema))
    check_headers(where, schema.names)
    flat = [field.name for field in schema if not (pa.types.is_nested(field.type) or field.type == pa.binary())]
    return [name for name in flat if not name.startswith("__index_level_")]


def _arrow_sheet(where: Path, table: pa.Table) -> Sheet:
    columns = {name: plain(table[name].combine_chunks()) for name in table.column_names}
    return Sheet(where, columns, lambda row: f"row {row + 1}", typed=True)
