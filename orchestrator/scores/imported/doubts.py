"""Columns without a role. Where one could be a counter, a step or a second metric, the user must say what it is."""

import re
import shlex
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.imported.cells import empty, read_numbers
from pairsweep.orchestrator.scores.imported.roles import Hints, is_measure, is_step
from pairsweep.orchestrator.scores.imported.sheet import Sheet, header_key, labels, quoted
from pairsweep.orchestrator.scores.model import Labels
from pairsweep.orchestrator.text import listing
from pairsweep.stats.scores import Floats
from pairsweep.workers.spec.text import suggestion

_SIDES = {"baseline", "candidate", "old", "new", "before", "after", "control", "treatment", "a", "b"}
_ROW_NAMES = {"id", "index", "#", "no", "row", "case", "instance", "episode", "trial"}


def policy_columns(sheet: Sheet, others: list[str], hints: Hints, alone: bool) -> list[str]:
    """The policies of a wide table. `alone` is whether it is the only file."""
    policies = [_named(sheet, others, wanted) for wanted in hints.policies] or others
    _refuse_empty(sheet, policies)
    if hints.policies:
        return list(dict.fromkeys(policies))
    unknown = [header for header in others if header != hints.baseline and header_key(header) not in _SIDES]
    _refuse_counters(sheet, unknown, others)
    told = hints.paired or hints.groups or hints.baseline in others or (alone and (hints.columns or hints.ignore))
    _refuse_metrics(sheet, unknown, others, bool(told), alone)
    return policies


def _named(sheet: Sheet, headers: Sequence[str], wanted: str) -> str:
    alike = [header for header in headers if header_key(header) == header_key(wanted)]
    if not alike:
        raise BadInput(f"--policy: {sheet.file} has no column {quoted(wanted)}. {suggestion(wanted, headers)}")
    return wanted if wanted in alike else alike[0]


def _refuse_empty(sheet: Sheet, policies: Sequence[str]) -> None:
    for header in policies:
        if empty(sheet.columns[header]).all():
            raise BadInput(f"{sheet.file}: the column {quoted(header)} is empty. Fill it in, or add --ignore HEADER.")


def _refuse_counters(sheet: Sheet, unknown: Sequence[str], others: Sequence[str]) -> None:
    values = {header: _numbers(sheet, header) for header in others}
    # Where the cases are sorted by size, every policy's scores rise.
    all_rise = all(_rises(np.diff(own)) for own in values.values())
    for header in unknown:
        own = values[header]
        rises = not all_rise and len(own) > 4 and (np.diff(own) > 0).all()
        if header_key(header) in _ROW_NAMES or is_step(header) or rises or _numbers_rows(own):
            word = shlex.quote(header)
            raise BadInput(
                f"{sheet.file}: {quoted(header)} looks like a counter. Add --column seed={word} if it numbers shared "
                f"cases, --column checkpoint={word} if it is the training step, or --ignore {word}.\n"
                "Each other column is then a policy, unless you name the score with --column score=HEADER. "
                "If it is a policy too, name each with --policy HEADER."
            )


def _refuse_metrics(sheet: Sheet, unknown: Sequence[str], others: Sequence[str], told: bool, alone: bool) -> None:
    measures = [header for header in unknown if is_measure(header)]
    if not unknown or (told and not measures):
        return
    if measures:
        why = f"{quoted(measures[0])} is the name of a metric"
    elif not alone:
        why = "there are other files"
    elif not _on_one_scale([_numbers(sheet, header) for header in others]):
        why = "they are not on one scale"
    else:
        return
    policies = [header for header in others if header not in measures]
    flags = "--policy HEADER for each"
    if 1 < len(policies) < 5:
        flags = " ".join(f"--policy {shlex.quote(header)}" for header in policies)
    raise BadInput(
        f'{sheet.file} has no column "score", and {listing(list(map(quoted, others)), 8)} may not be policies, since '
        f"{why}.\nIf they are metrics, choose one with --column score=HEADER. If they are policies, add {flags}."
    )


def _on_one_scale(columns: Sequence[Floats]) -> bool:
    """Whether the columns' ranges leave no gap, and all or none hold only whole numbers."""
    known = [own[~np.isnan(own)] for own in columns]
    # A column of words is refused later, with the cell's place.
    if not all(map(len, known)):
        return True
    lows, highs = np.array(sorted((own.min(), own.max()) for own in known)).T
    has_gap = (lows[1:] > np.maximum.accumulate(highs)[:-1]).any()
    return not has_gap and len({bool((own % 1).any()) for own in known}) == 1


def step_column(sheet: Sheet, keys: Mapping[str, Labels], others: Sequence[str]) -> str | None:
    """The column of training steps, among rows that would otherwise be averaged. Refuses one that only may be."""
    if not others:
        return None
    codes = np.array([np.zeros(sheet.rows, np.int32), *(found.codes for found in keys.values())])
    order = np.lexsort(codes)
    same_series = ~np.diff(codes[:, order]).any(axis=0)
    doubtful = []
    for header in others:
        values = _numbers(sheet, header)[order]
        changes = np.diff(values)[same_series]
        if not np.nan_to_num(changes).any():
            continue
        counter = _rises(changes) or _counts(values, changes)
        if counter and is_step(header):
            return header
        if counter or is_step(header):
            doubtful.append(header)
    if doubtful:
        word = shlex.quote(doubtful[0])
        raise BadInput(
            f"{sheet.file}: {quoted(doubtful[0])} may count training steps, and a training curve must not be averaged."
            f"\nAdd --column checkpoint={word} to judge the last step, --column seed={word} if it numbers shared "
            f"cases, --column run={word} if it numbers training runs, or --ignore {word}."
        )
    return None


def check_one_policy(sheet: Sheet, others: list[str]) -> None:
    """Without a policy column a file is one policy, unless another column may be naming several."""
    for header in others:
        names = labels(sheet.columns[header]).names[1:] if pa.types.is_string(sheet.columns[header].type) else []
        if 1 < len(names) <= sheet.rows / 2 and any(re.search(r"[^\W\deE]", name) for name in names):
            raise BadInput(
                f'{sheet.file} has no column "policy". If {quoted(header)} names the policies, add '
                f"--column policy=HEADER. If the file is one policy, give it as NAME={sheet.file}."
            )


def _numbers(sheet: Sheet, header: str) -> Floats:
    """A column's numbers, or NaN throughout if it holds anything else."""
    for decimal in ("point", "comma"):
        try:
            return read_numbers(sheet.columns[header], str, "", decimal).values
        except BadInput:
            continue
    return np.full(sheet.rows, np.nan)


def _numbers_rows(values: Floats) -> bool:
    """Whether a column counts throughout, or again and again from the start. Scores may cycle near any level."""
    changes = np.diff(values)
    if not _counts(values, changes):
        return False
    lowest, second = np.unique(values)[:2]
    return not np.ptp(changes) or lowest in (0, 1, second - lowest)


def _rises(changes: Floats) -> bool:
    return bool((changes >= 0).all() and np.count_nonzero(changes) > 1)


def _counts(values: Floats, changes: Floats) -> bool:
    """Whether most rows add one same amount or, in any order, the values are evenly spaced and equally common."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 3 or np.isnan(distinct).all():
        return False
    stride = np.median(changes)
    regular = np.count_nonzero(changes == stride)
    if stride and (regular == len(changes) or regular > max(3, len(changes) / 2)):
        return True
    return len(values) > 4 and not np.ptp(counts) and not np.ptp(np.diff(distinct))
