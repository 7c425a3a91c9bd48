"""The results of pahcer and psytester, where a failure looks like a score."""

from pathlib import Path
from typing import Any

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.facts import Note
from pairsweep.orchestrator.scores.imported.readers.records import (
    MOST_JSON_BYTES,
    check_objects,
    column_of,
    parse_lines,
)
from pairsweep.orchestrator.scores.imported.sheet import Place, Sheet, quoted, read_bytes
from pairsweep.workers.spec.text import counted

HIGHER_IS_BETTER = Note(
    "objective", "Contest results do not say which way is better. Higher was assumed; for costs, add --objective min."
)


def is_pahcer(document: Any) -> bool:
    cases = document.get("cases") if isinstance(document, dict) else None
    return isinstance(cases, list) and all(isinstance(case, dict) for case in cases)


def pahcer_sheet(file: Path, document: dict[str, Any]) -> Sheet:
    """A failed case has a message, or the score 0."""
    cases = document["cases"]

    def place(row: int) -> str:
        return f"case {row + 1}"

    scores = [_number(file, place, row, case, "score") for row, case in enumerate(cases)]
    seconds = [_number(file, place, row, case, "execution_time") for row, case in enumerate(cases)]
    failed = [not score or case.get("error_message") for score, case in zip(scores, cases, strict=True)]
    columns = {
        "seed": [case.get("seed") for case in cases],
        "score": scores,
        "status": ["failed" if flag else "ok" for flag in failed],
        "elapsed_ms": [own and own * 1000 for own in seconds],
    }
    kept = {name: column_of(own) for name, own in columns.items()}
    return Sheet(file, kept, place, settled=True, notes=[HIGHER_IS_BETTER])


def read_psytester(file: Path) -> Sheet:
    """The last line for a seed wins, and a score that is absent, 0 or less is a failure."""
    records, place = parse_lines(file, read_bytes(file, MOST_JSON_BYTES))
    check_objects(file, records, place)
    for row, record in enumerate(records):
        if not isinstance(record.get("id"), int):
            raise BadInput(f'{file}, {place(row)}: a psytester result needs a whole number as its "id".')
    rows = list({record["id"]: row for row, record in enumerate(records)}.values())
    scores = [_number(file, place, row, records[row], "score") for row in rows]
    columns = {
        "seed": [records[row]["id"] for row in rows],
        "score": scores,
        "status": ["ok" if score and score > 0 else "failed" for score in scores],
    }
    notes = [HIGHER_IS_BETTER]
    if replaced := len(records) - len(rows):
        text = f"{file}: {counted(replaced, 'duplicate line')} gave way to the last for the same id, as in psytester."
        notes.append(Note("duplicates", f"{text} Running a seed again until it scores well inflates the result."))
    kept = {name: column_of(own) for name, own in columns.items()}
    return Sheet(file, kept, lambda row: place(rows[row]), settled=True, notes=notes)


def _number(file: Path, place: Place, row: int, record: dict[str, Any], key: str) -> float | None:
    if not isinstance(value := record.get(key), int | float | None):
        raise BadInput(f'{file}, {place(row)}: "{key}" must be a number without quotes, not {quoted(value)}.')
    return value
