"""Taking pahcer's and psytester's past results into the history."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan.identity import digest
from pairsweep.orchestrator.store.history import History, Play, Record, score_table
from pairsweep.orchestrator.sweep.load import read_toml
from pairsweep.workers.spec.text import counted, one_line

_PATTERNS = ("result_*.json", "json/result_*.json", "*.res")


def pahcer_setting(home: Path, table: str, key: str) -> str | None:
    with suppress(BadInput, LookupError, TypeError):
        return str(read_toml(home / "pahcer_config.toml")[table][key])
    return None


def import_results(history: History, records: Sequence[Record], named: Sequence[Path]) -> bool:
    """Import the named files and folders, and the results beside the sweep. Returns whether any were new."""
    home = history.home
    stamps = {record.id: record.stamp for record in records}
    asked = [file for path in named for file in _named_files(path)]
    usual = [*(home / (pahcer_setting(home, "test", "out_dir") or "pahcer")).glob(_PATTERNS[1]), *home.glob("*.res")]
    count = 0
    for file in dict.fromkeys([*asked, *sorted(usual)]):
        try:
            status = file.stat()
            record_id = digest(os.path.relpath(os.path.abspath(file), home))
            stamp = f"{status.st_size} {status.st_mtime_ns}"
            if stamps.get(record_id) != stamp:
                _import(history, file, record_id, stamp)
                stamps[record_id] = stamp
                count += 1
        except (BadInput, OSError, UnicodeDecodeError) as error:
            reason = str(error) if isinstance(error, BadInput) else f"{file}: {error}"
            if file in asked:
                raise BadInput(reason) from None
            notice(one_line(f"Not imported: {reason}"))
    if count:
        notice(f"Imported {counted(count, 'result')}.")
    return bool(count)


def _named_files(path: Path) -> Iterator[Path]:
    files = sorted(file for pattern in _PATTERNS for file in path.glob(pattern)) if path.is_dir() else [path]
    if not (files and path.exists()):
        raise BadInput(f"--import {path}: no result_*.json of pahcer's and no .res file of psytester's is there.")
    yield from files


def _import(history: History, file: Path, record_id: str, stamp: str) -> None:
    from pairsweep.orchestrator.scores.imported.readers.contests import is_pahcer, pahcer_sheet, read_psytester
    from pairsweep.orchestrator.scores.imported.readers.records import read_document

    document: Any = {}
    if file.suffix == ".res":
        sheet = read_psytester(file)
        name = f"psytester/{file.stem}"
    elif is_pahcer(document := read_document(file)):
        sheet = pahcer_sheet(file, document)
        name = f"pahcer/{file.stem.removeprefix('result_')}"
    else:
        raise BadInput(f"{file} is neither pahcer's result nor psytester's. `pairsweep analyze` reads other scores.")
    columns = {header: column.to_pylist() for header, column in sheet.columns.items()}
    seeds = columns["seed"]
    if not all(type(seed) is int and 0 <= seed < 2**62 for seed in seeds) or len(set(seeds)) < len(seeds):
        raise BadInput(f"{file}: each case needs a seed of its own, which is a whole number.")
    table = score_table(len(seeds), 1, 1)
    table["seed"] = seeds
    scores = np.array(columns["score"], float)
    table["score"][:, 0] = np.where((np.array(columns["status"]) == "ok") & np.isfinite(scores), scores, np.nan)
    table["ms"][:, 0] = np.array(columns.get("elapsed_ms", np.nan), float)
    created = file.stat().st_mtime
    with suppress(LookupError, ValueError, TypeError):
        created = datetime.fromisoformat(document["start_time"]).timestamp()
    note = " ".join(str(document[key]) for key in ("comment", "tag_name") if document.get(key))
    record = Record(
        id=record_id,
        name=_text(name),
        created=created,
        note=_text(note) or None,
        plays=[Play(policy="solver", key=record_id)],
        scored=True,
        stamp=stamp,
    )
    history.add(record, table)


def _text(text: str) -> str:
    return text.encode(errors="replace").decode()
