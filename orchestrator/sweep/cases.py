"""Seed sets that are files of cases.

A case's seed is a digest of its contents. So whatever goes by seeds, such as overlap, the ledger and reuse, goes by
contents, whichever file or row a case is in.
"""

import csv
import hashlib
import io
import json
import re
from pathlib import Path
from typing import Any

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.sweep.schema import SeedSet, Sweep
from pairsweep.workers.spec.cases import FIRST_CASE_SEED, Case, Cases
from pairsweep.workers.spec.job import Problem

MAX_CASES = 100_000
MAX_CASE_BYTES = 20_000_000
# Spreadsheets keep 15 digits.
_SEED_LIMIT = 10**15
# "007" is a name, not a number.
_WHOLE = re.compile(r"[+-]?(0|[1-9][0-9]{0,99})")
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]{0,99})(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")


def with_case_seeds(sweep: Sweep, home: Path) -> Sweep:
    """List the seeds of each set that is a file of cases."""
    sets = dict(sweep.seeds)
    for name, seeds in sweep.seeds.items():
        if seeds.cases and seeds.seeds is None:
            sets[name] = seeds.model_copy(update={"seeds": list(_read(home, seeds.cases))})
    return sweep.model_copy(update={"seeds": sets})


def cases_of(sweep: Sweep, seeds: SeedSet, home: Path) -> Cases:
    """The cases that a set's seeds stand for, if it has any."""
    if not seeds.cases:
        return {}
    _refuse_unplayable(sweep, seeds.cases)
    cases = _read(home, seeds.cases)
    if gone := [seed for seed in seeds.values if seed not in cases]:
        raise BadInput(f"{seeds.cases} no longer has the case with seed {gone[0]}.")
    return {seed: cases[seed] for seed in seeds.values}


def _refuse_unplayable(sweep: Sweep, file: str) -> None:
    problems = sweep.problems.values() or [sweep.problem or Problem()]
    if any(problem.traits.is_match for problem in problems):
        raise BadInput(f"{file}: a match takes no cases. Give its problem `openings`.")
    if any(table.command for table in sweep.policies.values()):
        raise BadInput(f"{file}: a command takes no cases. Give its problem an `input` for each seed.")


def _read(home: Path, file: str) -> Cases:
    path = home / file
    reader = {".csv": _csv_cases, ".jsonl": _json_cases}.get(path.suffix.lower())
    if not reader:
        raise BadInput(f"{file}: the name of a file of cases must end in .csv or .jsonl.")
    try:
        if path.stat().st_size > MAX_CASE_BYTES:
            raise BadInput(f"{file}: a file of cases may be at most {MAX_CASE_BYTES // 10**6} MB.")
        listed = reader(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BadInput(f"cannot read the cases in {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{file}: not UTF-8 text. Save it with that encoding.") from None
    except (ValueError, csv.Error) as error:
        raise BadInput(f"{file}: {error}.") from None
    if not 1 <= len(listed) <= MAX_CASES:
        raise BadInput(f"{file} has {len(listed):,} cases. It needs from 1 to {MAX_CASES:,}.")
    lines: dict[int, int] = {}
    for line, case in listed.items():
        if (first := lines.setdefault(_seed_of(case), line)) != line:
            raise BadInput(f"{file}: lines {first} and {line} are the same case, which would count twice. Remove one.")
    return {seed: listed[line] for seed, line in lines.items()}


def _json_cases(text: str) -> dict[int, Case]:
    """The cases by their line."""
    cases = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            cases[number] = json.loads(line)
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number} is not JSON ({error.msg})") from None
        if not isinstance(cases[number], dict):
            raise ValueError(f'line {number} is not an object, such as {{"size": 3}}')
    return cases


def _csv_cases(text: str) -> dict[int, Case]:
    """The cases by their line."""
    reader = csv.reader(io.StringIO(text), strict=True, skipinitialspace=True)
    rows = {}
    for row in reader:
        if "".join(row).strip():
            rows[reader.line_num] = [cell.strip() for cell in row]
    if not rows:
        return {}
    header = rows.pop(min(rows))
    _check_header(header)
    for line, row in rows.items():
        if len(row) != len(header):
            raise ValueError(f"line {line} has {len(row)} cells, and the header {len(header)}")
    return {line: dict(zip(header, map(_value, row), strict=True)) for line, row in rows.items()}


def _check_header(header: list[str]) -> None:
    if re.search(r"[;\t]", header[0]):
        raise ValueError("its cells must be separated by commas, not semicolons or tabs")
    if not all(header) or len(set(header)) < len(header):
        raise ValueError("each column needs a name of its own in the first line")
    if all(map(_NUMBER.fullmatch, header)):
        raise ValueError("its first line must name the columns, and has only numbers")


def _value(cell: str) -> Any:
    """A cell is read by itself, so that a case is the same beside any others."""
    if _WHOLE.fullmatch(cell):
        return int(cell)
    if _NUMBER.fullmatch(cell):
        return float(cell)
    return {"true": True, "false": False, "": None}.get(cell.lower(), cell)


def _seed_of(case: Case) -> int:
    digest = hashlib.sha256(json.dumps(_canonical(case), sort_keys=True).encode()).digest()
    return FIRST_CASE_SEED + int.from_bytes(digest[:16]) % (_SEED_LIMIT - FIRST_CASE_SEED)


def _canonical(value: Any) -> Any:
    """Makes 2.0 equal to 2, since spreadsheets and pandas turn either into the other."""
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_canonical, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
