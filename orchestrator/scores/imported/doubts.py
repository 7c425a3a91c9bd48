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

_BASELINES = {"baseline", "base"}
_CANDIDATES = {"candidate", "new", "after", "treatment", "b"}
_EARLIER_SIDES = {*_BASELINES, "old", "before", "control"}
_SIDES = {*_EARLIER_SIDES, "a", *_CANDIDATES}
_ROW_NAMES = {"id", "index", "#", "no", "row", "case", "instance", "episode", "trial"}


def policy_columns(sheet: Sheet, others: list[str], hints: Hints, alone: bool) -> list[str]:
    """The policies of a wide table. `alone` is whether it is the only file."""
    policies = [_named(sheet, others, wanted) for wanted in hints.policies] or others
    _refuse_empty(sheet, policies)
    if hints.policies:
        return list(dict.fromkeys(policies))
    unknown = [header for header in others if header != hints.baseline and header_key(header) not in _SIDES]
    _refuse_counters(sheet, unknown, others)
    _refuse_metrics(sheet, unknown, others)
    if not (_options_say_policies(hints, others, alone) or _headers_say_policies(others)):
        headers = listing(list(map(quoted, others)), 8)
        raise BadInput(
            f'{sheet.file} has no column "score", and nothing says whether {headers} are policies.\n'
            f"If they are, name the baseline, as in --baseline {shlex.quote(others[0])}. If only some are, add "
            "--policy HEADER for each, or --ignore the rest. For metrics, choose one with --column score=HEADER."
        )
    # The first policy is the default baseline, and a pivot puts "new" before "old".
    policies = sorted(policies, key=lambda header: header_key(header) not in _EARLIER_SIDES)
    if not hints.baseline and len(policies) > 2:
        _refuse_other_scales(sheet, unknown, policies[0])
    return policies


def _options_say_policies(hints: Hints, headers: Sequence[str], alone: bool) -> bool:
    """Whether an option makes sense only if the columns are policies. Among several files it may be about the files."""
    if hints.baseline in headers:
        return True
    return alone and bool(hints.baseline or hints.paired or hints.groups or "seed" in hints.columns)


def _headers_say_policies(headers: Sequence[str]) -> bool:
    """Whether every header names a side, or one names the baseline and none singles out a candidate."""
    keys = set(map(header_key, headers))
    return keys <= _SIDES or (bool(keys & _BASELINES) and not keys & _CANDIDATES)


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
                f"{sheet.file}: {quoted(header)} looks like a counter. If each other column is a policy, and it "
                f"numbers the cases that they share, add --column seed={word}.\nOtherwise add --column "
                f"checkpoint={word} if it is the training step, or --ignore {word}. With either, name the baseline "
                "with --baseline HEADER, or the metric with --column score=HEADER.\n"
                "If it is a policy too, name each with --policy HEADER."
            )


def _refuse_metrics(sheet: Sheet, unknown: Sequence[str], others: Sequence[str]) -> None:
    """Catches a metric that was overlooked in a table of policies. No column is compared just for passing this."""
    measures = [header for header in unknown if is_measure(header)]
    if not measures:
        return
    policies = [header for header in others if header not in measures]
    flags = "--policy HEADER for each"
    if 1 < len(policies) < 5:
        flags = " ".join(f"--policy {shlex.quote(header)}" for header in policies)
    raise BadInput(
        f'{sheet.file} has no column "score", and {quoted(measures[0])} is the name of a metric.\n'
        f"If the columns are metrics, choose one with --column score=HEADER. If some are policies, add {flags}."
    )


def _refuse_other_scales(sheet: Sheet, unknown: Sequence[str], baseline: str) -> None:
    """Catches a metric of any name whose values lie apart from the baseline's. Passing this too settles nothing."""
    scores = _numbers(sheet, baseline)
    columns = {header: _numbers(sheet, header) for header in unknown}
    if any(np.isnan(values).all() for values in (scores, *columns.values())):
        return  # reading them names the cell that is no number
    for header, values in columns.items():
        if np.nanmin(values) > np.nanmax(scores) or np.nanmax(values) < np.nanmin(scores):
            raise BadInput(
                f"{sheet.file}: the values of {quoted(header)} lie wholly apart from those of {quoted(baseline)}.\n"
                f"If it is another metric, add --ignore {shlex.quote(header)}. If every column is a policy, add "
                f"--baseline {shlex.quote(baseline)}."
            )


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
