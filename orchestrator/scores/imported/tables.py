"""A sheet, long or wide, in the long form."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.facts import Note
from pairsweep.orchestrator.scores.imported.cells import empty, read_numbers
from pairsweep.orchestrator.scores.imported.doubts import check_one_policy, policy_columns, step_column
from pairsweep.orchestrator.scores.imported.files import File
from pairsweep.orchestrator.scores.imported.keys import check_names, first_row, read_seeds, read_statuses
from pairsweep.orchestrator.scores.imported.long_form import Exported, LongForm
from pairsweep.orchestrator.scores.imported.matches import match_labels
from pairsweep.orchestrator.scores.imported.roles import Hints, find_roles
from pairsweep.orchestrator.scores.imported.sheet import Sheet, check_size, header_key, labels, one_label, quoted, tidy
from pairsweep.orchestrator.scores.model import Labels
from pairsweep.orchestrator.text import listing
from pairsweep.workers.rows.columns import numbers
from pairsweep.workers.spec.job import LUCK
from pairsweep.workers.spec.matches import GAME, OPPONENT, SEAT
from pairsweep.workers.spec.text import counted

_EXPORT = {"policy", "seed", "seed_set", "status", "score", "lane", "position"}
_MEASURES = ("elapsed_ms", "reward", "is_success", "simulations", "transitions", "steps", "position")
_WANDB_RUNS = {"Name", "State"}
_MEND = "Write a number, or leave the cell empty for a failure."


def long_form(sheet: Sheet, file: File, hints: Hints) -> LongForm:
    sheet = _without(sheet, set(map(header_key, hints.ignore)))
    exported = sheet.columns.keys() >= _EXPORT
    sheet = replace(sheet, settled=sheet.settled or exported)
    if sheet.columns.keys() >= _WANDB_RUNS and sheet.columns.keys() & {"Runtime", "Created"}:
        sheet, hints = _as_runs_table(sheet, hints)
    roles = find_roles(sheet, hints)
    others = [name for name in sheet.columns if name not in roles.values() and header_key(name) != "unnamed:0"]
    if _is_wide(sheet, roles, others, hints):
        return _wide(sheet, roles, *_policies_and_rest(sheet, others, file, hints), hints)
    if "score" not in roles:
        roles["score"] = others.pop()
    form = _long(sheet, roles, others, file, hints, _unescaped if exported and not sheet.typed else tidy)
    return _as_export(form, sheet, roles) if exported else form


def _as_runs_table(sheet: Sheet, hints: Hints) -> tuple[Sheet, Hints]:
    """In the table of runs that Weights & Biases exports, a row is a training run, and "seed" is what trained it."""
    roles = {"run": "ID" if "ID" in sheet.columns else "Name", "status": "State"}
    if "run" in hints.columns or hints.columns.get("policy") == "Name":
        del roles["run"]
    told = set(map(header_key, hints.columns.values()))
    return _without(sheet, {"seed"} - told), replace(hints, columns=roles | dict(hints.columns))


def _without(sheet: Sheet, keys: set[str]) -> Sheet:
    kept = {header: cells for header, cells in sheet.columns.items() if header_key(header) not in keys}
    return replace(sheet, columns=kept)


def _policies_and_rest(sheet: Sheet, others: list[str], file: File, hints: Hints) -> tuple[list[str], list[str]]:
    policies = policy_columns(sheet, others, hints, file.alone and not file.name)
    if file.name:
        raise _names_its_own(file)
    return policies, [header for header in others if header not in policies]


def _names_its_own(file: File) -> BadInput:
    return BadInput(f"{file.name}={file.path}: this file names its own policies. Give it without a name.")


def _is_wide(sheet: Sheet, roles: dict[str, str], others: list[str], hints: Hints) -> bool:
    """Whether each of the `others` is a policy's column. Refuses a sheet that fits neither shape."""
    if "score" not in roles and ("policy" in roles or "status" in roles or not others):
        raise BadInput(
            f'{sheet.file} has no column "score". Say which it is with --column score=HEADER. '
            f"Its columns are: {listing(list(sheet.columns), 12)}."
        )
    wide = "score" not in roles and len(others) > 1
    if hints.policies and not wide:
        raise BadInput(f"--policy is for a table with a column for each policy, which {sheet.file} is not.")
    if hints.paired and not wide and "seed" not in roles:
        raise BadInput(f"--paired is for a table with a column for each policy. Give {sheet.file} a seed column.")
    return wide


def _keys(sheet: Sheet, roles: dict[str, str], clean: Callable[[str], str]) -> tuple[dict[str, Labels], dict[str, Any]]:
    """The labels and numbers that say whose score each row of the sheet is."""
    named: list[str] = [role for role in ("policy", "task", "run", "checkpoint", "budget") if role in roles]
    found: dict[str, Labels] = {role: labels(sheet.columns[roles[role]], clean) for role in named}
    if "policy" in found and not found["policy"].codes.all():
        raise BadInput(f"{sheet.at(first_row(found['policy'], 0))}: the policy is empty. Fill it in on every row.")
    if not sheet.settled:
        for role in found.keys() & {"policy", "task", "run"}:
            check_names(found[role], role, sheet.at)
    found = {role: own for role, own in found.items() if len(own.names) > 1}
    if "seed" not in roles:
        return found, {}
    seeds = read_seeds(sheet.columns[roles["seed"]], sheet.at)
    found["seeded"] = one_label("yes", sheet.rows)
    return (found | {"seed": seeds}, {}) if isinstance(seeds, Labels) else (found, {"seed": seeds})


def _long(
    sheet: Sheet, roles: dict[str, str], others: list[str], file: File, hints: Hints, clean: Callable[[str], str]
) -> LongForm:
    found, values = _keys(sheet, roles, clean)
    found |= _owners(sheet, found, others, file)
    if not sheet.settled and not found.keys() & {"seeded", "checkpoint"}:
        found, others = _with_steps(sheet, found, others)
    decimal = "point" if sheet.settled and not sheet.semicolons else hints.decimal
    read = read_numbers(sheet.columns[roles["score"]], sheet.at, _MEND, decimal, sheet.semicolons)
    found["status"] = read_statuses(sheet.columns.get(roles.get("status", "")), read.values, sheet.at)
    ok = found["status"].codes == found["status"].names.index("ok")
    if read.remainders is not None:
        values["remainder"] = read.remainders
    for name in _MEASURES:
        if sheet.settled and name in others and not empty(sheet.columns[name]).all():
            values[name] = read_numbers(sheet.columns[name], sheet.at, _MEND, decimal).values
    notes = sheet.notes + ([] if "status" in roles else _unscored(read.values, sheet.at))
    scores = read.values if ok.all() else np.where(ok, read.values, np.nan)
    return LongForm(
        sheet.at, scores, found, values, read.percent, [] if sheet.settled else others, notes, metric=sheet.metric
    )


def _owners(sheet: Sheet, found: dict[str, Labels], others: list[str], file: File) -> dict[str, Labels]:
    """The labels that come from the file and not from its rows. Files under one name are its training runs."""
    owners = {}
    if file.name and "policy" in found and len(found["policy"].names) > 2:
        raise _names_its_own(file)
    if not (file.name or sheet.settled or "policy" in found):
        check_one_policy(sheet, others)
    if file.name or "policy" not in found:
        owners["policy"] = one_label(file.name or file.label, sheet.rows)
    if file.shares_name and "run" not in found:
        owners["run"] = one_label(file.label, sheet.rows)
    if sheet.scored and "environment" in sheet.columns:
        owners["environment"] = labels(sheet.columns["environment"])
    return owners


def _with_steps(sheet: Sheet, found: dict[str, Labels], others: list[str]) -> tuple[dict[str, Labels], list[str]]:
    """The labels with any column of training steps, and the columns that are still not used."""
    step = step_column(sheet, found, others)
    if not step:
        return found, others
    return found | {"checkpoint": labels(sheet.columns[step])}, [header for header in others if header != step]


def _unscored(scores: NDArray[Any], at: Callable[[int], str]) -> list[Note]:
    if not (missing := np.isnan(scores)).any():
        return []
    text = f"Counted as failed: {counted(int(missing.sum()), 'missing or non-finite score')}"
    return [Note("missing_scores", f"{text}, the first at {at(int(missing.argmax()))}.")]


def _wide(sheet: Sheet, roles: dict[str, str], policies: list[str], unused: list[str], hints: Hints) -> LongForm:
    rows = sheet.rows
    notes = list(sheet.notes)
    check_size(sheet.file, rows * len(policies))
    found, values = _keys(sheet, roles, tidy)
    if not found.keys() & {"seeded", "checkpoint"}:
        found, unused = _with_steps(sheet, found, unused)
    if "seeded" not in found and hints.paired:
        found["seeded"] = one_label("yes", rows)
        values["seed"] = np.arange(1, rows + 1)
    elif not found.keys() & {"seeded", "run", "checkpoint"}:
        text = f"{sheet.file} has no seed column, so its scores are not paired. If each row is one case that every "
        notes.append(Note("unpaired", text + "policy met, add --paired."))
    columns = [sheet.columns[header] for header in policies]
    if len({column.type for column in columns}) > 1:
        columns = [column.cast(pa.string()) for column in columns]
    cells = pa.concat_arrays(columns)
    kept = np.arange(rows * len(policies))
    # Unpaired columns may differ in length. Beside a seed, an empty cell is a rollout that gave no score.
    if "seeded" not in found and (blank := empty(cells)).any():
        cells = cells.filter(numbers(~blank))
        kept = kept[~blank]
        text = f"{sheet.file}: {counted(int(blank.sum()), 'empty cell')} counted as missing, not as failed."
        notes.append(Note("missing_scores", f"{text} Write NaN for a failure."))
    column, row = np.divmod(kept, rows)

    def at(index: int) -> str:
        return f"{sheet.at(int(row[index]))}, column {quoted(policies[column[index]])}"

    mend = f'{_MEND}\nWith no "score", each column is a policy, but for --column ROLE=HEADER and --ignore HEADER.'
    read = read_numbers(cells, at, mend, hints.decimal, sheet.semicolons)
    found = {role: own[row] for role, own in found.items()}
    found |= {"policy": Labels(column + 1, ["", *policies]), "status": read_statuses(None, read.values, at)}
    values = {name: own[row] for name, own in values.items()}
    if read.remainders is not None:
        values["remainder"] = read.remainders
    return LongForm(at, read.values, found, values, read.percent, unused, notes + _unscored(read.values, at))


def _unescaped(text: str) -> str:
    """An exported CSV has an apostrophe before what a spreadsheet would run."""
    return re.sub(r"^'(?=\s*[=+\-@＝＋－＠]|[\t\r\n])", "", text)


def _as_export(form: LongForm, sheet: Sheet, roles: dict[str, str]) -> LongForm:
    from pydantic import TypeAdapter, ValidationError

    found = form.labels | {role: labels(sheet.columns[role]) for role in ("seed_set", "lane")}
    # The score is the nearest float already, whatever digits the file shows for it.
    values = {name: column for name, column in form.numbers.items() if name != "remainder"}
    if roles["score"] == "score" and (cells := sheet.columns.get("score_remainder")) and not empty(cells).all():
        values["remainder"] = np.nan_to_num(read_numbers(cells, sheet.at, _MEND, None).values)
    values |= _ties(sheet)
    recorded = None
    if (cells := sheet.columns.get("pairsweep")) and not (blank := empty(cells)).all():
        try:
            recorded = TypeAdapter(Exported).validate_json(str(cells[int(blank.argmin())].as_py()))
        except ValidationError:
            raise BadInput(f'{sheet.at(int(blank.argmin()))}: "pairsweep" is not as export wrote it.') from None
    if recorded and recorded.lucky and roles["score"] == "score":
        values |= _luck(sheet)
    if recorded.rules.match if recorded else sheet.columns.keys() >= {GAME, OPPONENT, SEAT}:
        found = match_labels(sheet, found, recorded)
    return replace(form, labels=found, numbers=values, exports=[recorded])


def _ties(sheet: Sheet) -> dict[str, Any]:
    cells = sheet.columns.get("tied_batch")
    if cells is None or empty(cells).all():
        return {}
    # The positions still tell a row's batch after a filter or a join.
    columns = {"tied_batch": cells, "tied_place": sheet.columns["position"]}
    return {name: read_numbers(own, sheet.at, _MEND, None).values for name, own in columns.items()}


def _luck(sheet: Sheet) -> dict[str, Any]:
    """An export's luck, unless its column was dropped or ignored. That leaves the real scores to be judged."""
    cells = sheet.columns.get(LUCK)
    return {} if cells is None else {LUCK: read_numbers(cells, sheet.at, _MEND, None).values}
