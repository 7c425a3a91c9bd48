"""Reporting scores that were made elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pairsweep.orchestrator.scores.imported.files import File, Input, find_files
from pairsweep.orchestrator.scores.imported.from_files import read_files
from pairsweep.orchestrator.scores.imported.roles import Hints
from pairsweep.orchestrator.scores.model import Scores


def import_scores(inputs: Sequence[Input], rules: Mapping[str, Any], hints: Hints, reference: Path | None) -> Scores:
    """Read files, run folders and tables as a report's source. In `rules`, None is a rule that was not given."""
    files = [_with_rows(file) if file.table is None and file.path.is_dir() else file for file in find_files(inputs)]
    return read_files(files, rules, hints, reference)


def _with_rows(folder: File) -> File:
    """A run is read as its export would be, with its rules and with what the ledger withholds."""
    from pairsweep.orchestrator.actions.export import exported_rows
    from pairsweep.orchestrator.store.run import Run

    return replace(folder, table=exported_rows(Run.open(folder.path)).read_all())
