"""A policy's `search` key: a range or a list of choices for each param that `tune` may set."""

import json
import math
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator

from pairsweep.workers.spec.text import suggestion

MAX_SEARCHED = 32
_MAX_CHOICES = 1000
# Whole numbers are exact up to here.
_LARGEST = 2**52


@dataclass(frozen=True)
class Range:
    """Both ends are included. If both are whole numbers, so is every value."""

    low: int | float
    high: int | float
    log: bool = False

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)


def _checked(value: Any) -> Any:
    if isinstance(value, Range):
        return value
    if isinstance(value, list | tuple):
        return _choices(list(value))
    if isinstance(value, dict):
        return _range(value)
    raise ValueError(f"give {{ low = 0.1, high = 10.0 }} or a list of choices, not {value!r}.")


def _choices(values: list[Any]) -> list[Any]:
    if not 1 <= len(values) <= _MAX_CHOICES:
        raise ValueError(f"give from 1 to {_MAX_CHOICES:,} choices, not {len(values):,}.")
    try:
        spelled = [json.dumps(value) for value in values]
    except TypeError as error:
        raise ValueError(f"only text, numbers, booleans, lists and tables can be choices ({error}).") from None
    for text in spelled:
        if spelled.count(text) > 1:
            raise ValueError(f"{text} is listed twice.")
    return list(map(json.loads, spelled))


def _range(keys: dict[str, Any]) -> Range:
    known = ("low", "high", "log")
    if unknown := sorted(keys.keys() - known):
        raise ValueError(f'unknown key "{unknown[0]}". {suggestion(unknown[0], known)}')
    for end in ("low", "high"):
        if end not in keys:
            raise ValueError(f'"{end}" is missing. A range is like {{ low = 0.1, high = 10.0 }}.')
        number = keys[end]
        if type(number) not in (int, float) or not abs(number) <= _LARGEST:
            raise ValueError(f"{end} must be a number within ±{_LARGEST:.1e}, not {number!r}.")
    found = Range(**keys)
    if not isinstance(found.log, bool):
        raise ValueError(f"log must be true or false, not {found.log!r}.")
    if found.low >= found.high or (not found.whole and math.isclose(found.low, found.high, rel_tol=1e-12)):
        raise ValueError(f"low must be below high, but they are {found.low} and {found.high}.")
    if found.log and found.low <= 0:
        raise ValueError(f"a logarithmic range must start above 0, not at {found.low}.")
    return found


Search = dict[str, Annotated[Range | list[Any], BeforeValidator(_checked)]]
