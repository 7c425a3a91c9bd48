"""The columns that say whose score a row is, and how its rollout ended."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pyarrow as pa

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.imported.sheet import Place, Sheet, labels, quoted, tidy
from pairsweep.orchestrator.scores.model import Labels
from pairsweep.stats.scores import Floats
from pairsweep.workers.rows.columns import to_numpy
from pairsweep.workers.spec.faults import Status
from pairsweep.workers.spec.layout import Integers

_STATUSES = ["", *(status.name for status in Status), "failed"]
_SYNONYMS = {
    "ok": ("", "ac", "accepted", "success", "pass", "passed", "done", "finished", "complete", "completed"),
    "failed": ("fail", "failure"),
    "timeout": ("tle",),
    "invalid": ("wa",),
    "error": ("re",),
    "crash": ("crashed",),
    "memory": ("mle", "oom"),
}
_SUMMARY = re.compile(r"(grand |sub)?total:?|sum|mean|average|avg|median|std|stdev", re.IGNORECASE)
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\s\x00-\x1f\u200b-\u200f\ufeff]|\.$")
_WHOLE = re.compile(r"[+-]?\d{1,40}(\.0*)?|[+-]?[1-9]\d{0,2}([, '\u00a0\u202f]\d{3})+")


def first_row(found: Labels, code: int) -> int:
    return int((found.codes == code).argmax())


def check_names(found: Labels, role: str, at: Place) -> None:
    """Refuse a row that sums up the others, and a stray spelling: each would count as one more policy, task or seed."""
    counts = np.bincount(found.codes, minlength=len(found.names))
    most = counts.max()
    alike = dict[str, int]()
    for code, name in enumerate(found.names):
        # "median" is a fair name for a policy that has as many rows as the others.
        if _SUMMARY.fullmatch(name) and (role != "policy" or counts[code] < most):
            problem = f"{quoted(name)} looks like a summary of other rows, not a {role}"
            raise BadInput(f"{at(first_row(found, code))}: {problem}. Remove the row, or rename it.")
        other = alike.setdefault(_UNSEEN.sub("", unicodedata.normalize("NFKC", name)).casefold(), code)
        if other and counts[other] != counts[code]:
            rare, usual = sorted((code, other), key=counts.__getitem__)
            problem = f"the {role} {quoted(found.names[rare])} is {quoted(found.names[usual])} on other rows"
            raise BadInput(f"{at(first_row(found, rare))}: {problem}. Spell it one way, or name the two apart.")


def check_last_row(sheet: Sheet) -> None:
    """Refuse a total below a training curve, where it would pass for the last step."""
    for cells in sheet.columns.values():
        if _SUMMARY.fullmatch(text := str(cells[-1].as_py()).strip()):
            raise BadInput(f"{sheet.at(sheet.rows - 1)}: {quoted(text)} looks like a summary of other rows. Remove it.")


def read_seeds(cells: pa.Array, at: Place) -> Integers | Labels:
    """Whole numbers, or else names such as those of input files."""
    if not cells.null_count:
        with suppress(pa.ArrowInvalid):
            return to_numpy(cells.cast(pa.int64()))
    found = labels(cells)
    if not found.codes.all():
        raise BadInput(f"{at(first_row(found, 0))}: the seed is empty. Fill it in, or remove the row.")
    check_names(found, "seed", at)
    whole = [None, *(_whole(name) for name in found.names[1:])]
    known = [number for number in whole if number is not None]
    if 2 * len(known) < len(whole) - 1 or any(abs(number) >= 2**63 for number in known):
        return found
    if None in whole[1:]:
        code = whole.index(None, 1)
        problem = f"the seed {quoted(found.names[code])} is not a whole number, as the others are"
        raise BadInput(f"{at(first_row(found, code))}: {problem}. Correct or remove the row.")
    return np.array([0, *known], np.int64)[found.codes]


def _whole(text: str) -> int | None:
    # 1.000 is a thousand in some places, so it stays a name.
    if not _WHOLE.fullmatch(text) or text.endswith(".000"):
        return None
    return int(Decimal(re.sub(r"[^\d.+-]", "", text)))


def read_statuses(cells: pa.Array | None, scores: Floats, at: Place) -> Labels:
    """A row without a score has failed, whatever its status."""
    ok = _STATUSES.index("ok")
    failed = _STATUSES.index("failed")
    codes = np.full(len(scores), ok, np.uint8)
    if cells is not None:
        found = labels(cells, lambda text: tidy(text).lower())
        meanings = {name: name for name in _STATUSES} | {w: name for name, words in _SYNONYMS.items() for w in words}
        for code, name in enumerate(found.names):
            if name not in meanings:
                raise BadInput(
                    f"{at(first_row(found, code))}: unknown status {quoted(name)}. Write one of "
                    f"{', '.join(_STATUSES[1:])}, or leave the column out with --ignore HEADER."
                )
        codes = np.array([_STATUSES.index(meanings[name]) for name in found.names], np.uint8)[found.codes]
    codes[(codes == ok) & np.isnan(scores)] = failed
    return Labels(codes, _STATUSES)
