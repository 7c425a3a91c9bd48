"""JSON and JSON lines."""

import io
import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json as arrow_json

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.imported.roles import is_measure, is_step
from pairsweep.orchestrator.scores.imported.sheet import (
    EXACT_BELOW,
    Place,
    Sheet,
    arrow_reader,
    check_size,
    header_key,
    plain,
    quoted,
    read_bytes,
)
from pairsweep.workers.rows.columns import numbers, texts, to_numpy

MOST_JSON_BYTES = 300_000_000
_SHAPES = (
    "These shapes are read: {task: [scores]}, {policy: {task: [scores]}}, {column: [cells]}, a list of scores, "
    "a list of objects with a policy and a score, and pahcer's results."
)


def column_of(values: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, values))
    if kinds in ({float}, {int}):
        with suppress(OverflowError):
            return numbers(np.array(values, np.float64 if float in kinds else np.int64))
    if kinds == {str}:
        codes = {text: code for code, text in enumerate(dict.fromkeys(values))}
        return texts(list(codes)).take(numbers(np.fromiter(map(codes.__getitem__, values), np.int32, len(values))))
    return texts([None if value is None else str(value) for value in values])


def _parse(file: Path, text: str, line: int = 0, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        mend = " For one object a line, name the file .jsonl." if error.msg == "Extra data" and not line else ""
        where = f"line {line or error.lineno}, column {error.colno}"
        raise BadInput(f"{file}, {where}: not valid JSON: {error.msg}.{mend}") from None
    except (ValueError, RecursionError):
        raise BadInput(f"{file}: the JSON is nested too deeply, or has a number of thousands of digits.") from None


def read_document(file: Path) -> Any:
    def once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise BadInput(f"{file}: the key {quoted(key)} occurs twice in one object. Merge or rename them.")
            found[key] = value
        return found

    return _parse(file, read_bytes(file, MOST_JSON_BYTES).decode("utf-8-sig"), object_pairs_hook=once)


def _lines(data: bytes) -> Iterator[tuple[int, str]]:
    lines = enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig"), 1)
    return ((number, line.rstrip()) for number, line in lines if line.strip())


def _line_of(data: bytes) -> Place:
    return lambda row: f"line {next(islice(_lines(data), row, None), ('?',))[0]}"


def parse_lines(file: Path, data: bytes) -> tuple[list[Any], Place]:
    return [_parse(file, line, number) for number, line in _lines(data)], _line_of(data)


def read_lines(file: Path) -> Sheet:
    """Arrow is several times faster, but knows no NaN, and may round a large integer or take a name for a date."""
    data = read_bytes(file, MOST_JSON_BYTES)
    with suppress(pa.ArrowException):
        table = arrow_json.read_json(arrow_reader(data), arrow_json.ReadOptions(block_size=1 << 22))
        table.validate(full=True)
        check_size(file, len(table), table.num_columns)
        columns = {name: table[name].combine_chunks() for name in table.column_names}
        if all(map(_as_written, columns.values())):
            return Sheet(file, {name: plain(cells) for name, cells in columns.items()}, _line_of(data))
    return records_sheet(file, *parse_lines(file, data))


def _as_written(cells: pa.Array) -> bool:
    if pa.types.is_floating(cells.type):
        return not (np.abs(to_numpy(cells)) >= EXACT_BELOW).any()
    return not (pa.types.is_timestamp(cells.type) or pa.types.is_nested(cells.type))


def check_objects(file: Path, records: list[Any], place: Place) -> None:
    if set(map(type, records)) - {dict}:
        row = next(row for row, record in enumerate(records) if not isinstance(record, dict))
        found = quoted(json.dumps(records[row]))
        raise BadInput(f'{file}, {place(row)}: expected an object such as {{"seed": 1, "score": 2.5}}, found {found}.')


def records_sheet(file: Path, records: list[Any], place: Place) -> Sheet:
    check_objects(file, records, place)
    keys = dict.fromkeys(chain.from_iterable(records))
    check_size(file, len(records), len(keys))
    return Sheet(file, {key: column_of([record.get(key) for record in records]) for key in keys}, place)


def document_sheet(file: Path, document: Any, run_prefix: str, known: Collection[str]) -> Sheet:
    """A list of rows or scores, an object with some `known` column, or each task's scores by training run."""
    if isinstance(document, list):
        if set(map(type, document)) <= {int, float, bool, type(None)}:
            document = [{"score": score} for score in document]
        return records_sheet(file, document, lambda row: f"item {row + 1}")
    if not isinstance(document, dict):
        raise BadInput(f"{file}: {_SHAPES}")
    if any(header_key(key) in known and not isinstance(own, dict) for key, own in document.items()):
        lengths = {len(own) if isinstance(own, list) else None for own in document.values()}
        if len(lengths) > 1 or None in lengths:
            raise BadInput(f"{file}: as columns of a table, its values must be lists of one length. {_SHAPES}")
        return Sheet(file, {key: column_of(own) for key, own in document.items()}, lambda row: f"item {row + 1}")
    return _tasks_sheet(file, document, run_prefix)


def _tasks_sheet(file: Path, document: dict[str, Any], run_prefix: str) -> Sheet:
    nested = all(isinstance(own, dict) for own in document.values())
    rows = list(_task_rows(file, document if nested else {"": document}))
    columns = {
        "policy": [row[0] for row in rows],
        "task": [row[1] for row in rows],
        "run": [f"{run_prefix}{row[2]}" for row in rows],
        "score": [row[3] for row in rows],
    }
    kept = {name: column_of(own) for name, own in columns.items() if nested or name != "policy"}
    return Sheet(file, kept, lambda row: f"{quoted(rows[row][1])}, item {rows[row][2]}", settled=True)


def _task_rows(file: Path, policies: dict[str, dict[str, Any]]) -> Iterator[tuple[str, str, int, Any]]:
    for policy, tasks in policies.items():
        for task, scores in tasks.items():
            if not isinstance(scores, list) or not scores:
                raise BadInput(f"{file}: {quoted(task)} has no list of scores. {_SHAPES}")
            if any(isinstance(score, dict | list) for score in scores):
                raise BadInput(f"{file}: {quoted(task)} is a list, but not of scores. {_SHAPES}")
            if is_step(task) or is_measure(task):
                raise BadInput(
                    f"{file}: {quoted(task)} looks like a metric, not a task. For an object of columns, add "
                    f"--column score=KEY; otherwise rename it. {_SHAPES}"
                )
            yield from ((policy, task, run, score) for run, score in enumerate(scores, 1))
