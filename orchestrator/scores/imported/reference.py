"""The two scores of each task that normalise to 0 and 1."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pyarrow as pa

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.imported.cells import matching, read_numbers
from pairsweep.orchestrator.scores.imported.files import File
from pairsweep.orchestrator.scores.imported.formats import read_sheet
from pairsweep.orchestrator.scores.imported.roles import Decimal, Hints, find_roles
from pairsweep.orchestrator.scores.imported.sheet import labels, quoted
from pairsweep.orchestrator.text import listing
from pairsweep.workers.spec.text import suggestion


def read_references(path: Path, tasks: Collection[str], decimal: Decimal | None) -> dict[str, tuple[float, float]]:
    if len(tasks) < 2:
        raise BadInput("--reference puts several tasks on one scale, but the scores have no task column, or one task.")
    references = _read(path, tasks, decimal)
    if missing := [name for name in tasks if name not in references]:
        raise BadInput(
            f"{path} has no row for {listing(list(map(quoted, missing)))}. {suggestion(missing[0], references)}"
        )
    return {name: references[name] for name in tasks}


def _read(path: Path, tasks: Collection[str], decimal: Decimal | None) -> dict[str, tuple[float, float]]:
    sheet = read_sheet(File(path, path.stem), Hints())
    task = find_roles(sheet, Hints()).get("task") or next(iter(sheet.columns))
    names = labels(sheet.columns[task])
    ends = [cells for header, cells in sheet.columns.items() if header != task and _has_numbers(cells)]
    if len(ends) != 2:
        raise BadInput(f"{path}: expected two columns of numbers, as in task,random,human; found {len(ends)}.")
    mend = "Each task needs two reference scores."
    zero, one = (read_numbers(cells, sheet.at, mend, decimal, sheet.semicolons).values for cells in ends)
    references = {}
    for row, name in enumerate(names.names[code] for code in names.codes):
        if name in references:
            raise BadInput(f"{sheet.at(row)}: the task {quoted(name)} is a duplicate. Keep one row for each.")
        if name in tasks and (zero[row] == one[row] or np.isnan(zero[row] + one[row])):
            raise BadInput(f"{sheet.at(row)}: {quoted(name)} needs two different reference scores.")
        references[name] = float(zero[row]), float(one[row])
    return references


def _has_numbers(cells: pa.Array) -> bool:
    return bool(matching(cells.cast(pa.string()), r"^\W*\d").any())
