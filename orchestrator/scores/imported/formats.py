"""The reader for each kind of file."""

from dataclasses import replace

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.imported.files import File
from pairsweep.orchestrator.scores.imported.readers.arrays import memory_sheet, read_parquet
from pairsweep.orchestrator.scores.imported.readers.contests import is_pahcer, pahcer_sheet, read_psytester
from pairsweep.orchestrator.scores.imported.readers.curves import as_curves
from pairsweep.orchestrator.scores.imported.readers.delimited import read_delimited
from pairsweep.orchestrator.scores.imported.readers.evaluations import read_evaluations
from pairsweep.orchestrator.scores.imported.readers.events import read_events
from pairsweep.orchestrator.scores.imported.readers.monitors import is_monitor, monitor_sheet
from pairsweep.orchestrator.scores.imported.readers.records import document_sheet, read_document, read_lines
from pairsweep.orchestrator.scores.imported.roles import Hints
from pairsweep.orchestrator.scores.imported.sheet import Sheet

_WORKBOOKS = (".xlsx", ".xls", ".xlsm", ".ods", ".numbers")


def read_sheet(file: File, hints: Hints) -> Sheet:
    """Read a file. The log of a known tool comes back with the headers that have roles."""
    try:
        if "tfevents" in file.path.name:
            return read_events(file, hints)
        paths = [file.path, *file.siblings]
        sheets = [_read_table(replace(file, path=path), hints) for path in paths]
        if all(is_monitor(sheet, hints) for sheet in sheets):
            return monitor_sheet(sheets, file, hints)
        if file.siblings:
            raise BadInput(f"{file.path} and the monitors beside it must all have the columns r, l and t.")
        return as_curves(sheets[0], file, hints)
    except UnicodeDecodeError:
        raise BadInput(f'{file.path} is not UTF-8 text. Save it with that encoding ("CSV UTF-8" in Excel).') from None
    except OSError as error:
        raise BadInput(f"{error.filename or file.path}: {error.strerror or error}.") from None


def _read_table(file: File, hints: Hints) -> Sheet:
    path = file.path
    if file.table is not None:
        return memory_sheet(file, hints)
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
            return document_sheet(path, document, file.run_prefix, hints.headers)
        case ".parquet" | ".pq":
            return read_parquet(path)
        case suffix if suffix in _WORKBOOKS:
            raise BadInput(f"{path} is a workbook. Save the sheet as CSV (UTF-8).")
        case _:
            return read_delimited(path, hints.headers, hints.decimal)
