"""Cells as numbers, however a spreadsheet wrote them. What could be read in two ways is refused."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.imported.roles import Decimal
from pairsweep.orchestrator.scores.imported.sheet import EXACT_BELOW, Place, quoted
from pairsweep.stats.scores import Flags, Floats
from pairsweep.workers.rows.columns import numbers, to_numpy

# Not a dash, which an accounting format shows for 0.
_NO_NUMBER = r"^(|[+-]?(nan|inf|infinity)|#?n/?a|<na>|null|none)$"
_RESPELT = (("−", "-"), (r"\s*%$", ""), (r"(\d)[\pZ'’](\d{3})", r"\1\2"), ("^true$", "1"), ("^false$", "0"))
_MARKS: dict[Decimal, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}


@dataclass(frozen=True)
class Numbers:
    """NaN where a cell has no finite number."""

    values: Floats
    # The exact value minus the float, if some integer is beyond 2**53.
    remainders: Floats | None = None
    percent: bool = False


def matching(cells: pa.Array, pattern: str) -> Flags:
    return to_numpy(pc.match_substring_regex(cells, pattern), False)


def empty(cells: pa.Array) -> Flags:
    if not pa.types.is_string(cells.type):
        return to_numpy(cells.is_null())
    return to_numpy(pc.binary_length(pc.utf8_trim_whitespace(cells)), 0) == 0


def read_numbers(cells: pa.Array, at: Place, mend: str, decimal: Decimal | None, semicolons: bool = False) -> Numbers:
    """`mend` ends the message about a cell that is no number."""
    percent = False
    values = None
    if not (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)):
        cells = cells.cast(pa.string())
    # Most files need no respelling. One value that cannot be a group of thousands shows that the point is decimal.
    if not pa.types.is_string(cells.type) or (decimal != "comma" and (not semicolons or _shows_point(cells))):
        with suppress(pa.ArrowInvalid):
            values = to_numpy(cells.cast(pa.float64(), safe=False))
    if values is None:
        cells, percent = _respelt(cells, at, mend, decimal, semicolons)
        values = to_numpy(cells.cast(pa.float64()))
    if not (finite := np.isfinite(values)).all():
        values = np.where(finite, values, np.nan)
    return Numbers(values, None if pa.types.is_floating(cells.type) else _remainders(cells, values), percent)


def _shows_point(cells: pa.Array) -> bool:
    first = cells[:1000]
    return bool((matching(first, _pattern("point")) & ~matching(first, _pattern("comma"))).any())


def _pattern(decimal: Decimal) -> str:
    mark, group = _MARKS[decimal]
    return rf"^[+-]?((\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?$"


def _respelt(cells: pa.Array, at: Place, mend: str, decimal: Decimal | None, semicolons: bool) -> tuple[pa.Array, bool]:
    """The cells as Arrow reads numbers, and whether they were percentages."""

    def refuse(flags: Flags, problem: str) -> BadInput:
        row = int(flags.argmax())
        return BadInput(f"{at(row)}: {quoted(cells[row].as_py())} {problem}")

    text = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    filled = ~matching(text, _NO_NUMBER) & to_numpy(text.is_valid())
    percent = to_numpy(pc.ends_with(text, "%"), False)
    if matching(text, r"[^\d.,+\-e]")[filled].any():
        for pattern, replacement in _RESPELT:
            text = pc.replace_substring_regex(text, pattern, replacement)
    unfit = {mark: filled & ~matching(text, _pattern(mark)) for mark in _MARKS}
    if (neither := unfit["point"] & unfit["comma"]).any():
        raise refuse(neither, f"is not a number. {mend}")
    if percent.any() and (plain := filled & ~percent).any():
        raise refuse(plain, f"has no % sign, but {at(int(percent.argmax()))} has. Write all scores in one unit.")
    either = decimal is None and not any(flags.any() for flags in unfit.values())
    if either and (unclear := matching(text, "[.,]" if semicolons else ",")).any():
        raise refuse(unclear, "may have a decimal mark or a thousands mark. Add --decimal point or --decimal comma.")
    chosen = decimal or min(_MARKS, key=lambda mark: np.count_nonzero(unfit[mark]))
    if unfit[chosen].any():
        why = f"--decimal {chosen} says" if decimal else "the other numbers have"
        raise refuse(unfit[chosen], f"does not have a decimal {chosen}, as {why}. Write all numbers one way.")
    mark, group = _MARKS[chosen]
    text = pc.replace_substring(pc.replace_substring(text, group, ""), mark, ".")
    return text.take(numbers(np.arange(len(text)), filled)), bool(percent.any())


def _remainders(cells: pa.Array, values: Floats) -> Floats | None:
    if not len(large := np.flatnonzero(np.abs(values) >= EXACT_BELOW)):
        return None
    text = cells.take(numbers(large)).cast(pa.string())
    whole = matching(text, r"^[+-]?\d{1,400}(\.0*)?$")
    pairs = zip(text.filter(numbers(whole)).to_pylist(), values[large[whole]].tolist(), strict=True)
    remainders = np.zeros(len(values))
    remainders[large[whole]] = [float(int(exact.partition(".")[0]) - int(near)) for exact, near in pairs]
    return remainders if remainders.any() else None
