"""Reading the result that a referee printed: a number for each seat, or psyleague's JSON."""

import json
import re
from contextlib import suppress
from math import isfinite
from typing import Any, NamedTuple

_NUMBERS = re.compile(r"[\s,]*(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?:[\s,]+|$))+")


class Result(NamedTuple):
    """For each seat, its number, where the higher wins, and whether the referee marked it as failed."""

    points: tuple[float, float]
    marked: tuple[bool, bool]


def read_result(text: str, invalid_scores: tuple[float, ...] | None) -> Result:
    """Raises `ValueError`, whose message goes on from "the referee"."""
    if (record := _last_record(text)) is not None:
        return _from_record(record)
    first, second = _two(_last_numbers(text))
    if invalid_scores is None:
        return Result((first, second), (_is_codingame_mark(first, second), _is_codingame_mark(second, first)))
    return Result((first, second), (first in invalid_scores, second in invalid_scores))


def _is_codingame_mark(own: float, other: float) -> bool:
    """It never changes who has won. Against 1, a -1 is how a zero-sum game spells an ordinary loss."""
    return own == -1 and other >= 0 and other != 1


def _last_record(text: str) -> dict[str, Any] | None:
    for found in reversed(list(re.finditer(r"(?m)^\{", text))):
        with suppress(ValueError, RecursionError):
            record = json.JSONDecoder().raw_decode(text, found.start())[0]
            if "ranks" in record:
                return record
    return None


def _from_record(record: dict[str, Any]) -> Result:
    first, second = _two(record["ranks"])
    errors = _two(record.get("errors") or [0, 0])
    return Result((0.0 - first, 0.0 - second), (bool(errors[0]), bool(errors[1])))


def _last_numbers(text: str) -> list[float]:
    """The last line of numbers alone. If that is one number, then with the lines of numbers just before it."""
    numbers: list[float] = []
    for line in filter(str.strip, reversed(text.splitlines())):
        if len(line) < 1000 and _NUMBERS.fullmatch(line):
            own = [float(word) for word in line.replace(",", " ").split()]
            if len(own) > 1 and not numbers:
                return own
            numbers = own + numbers
        elif numbers:
            break
    return numbers


def _two(numbers: Any) -> tuple[float, float]:
    if not numbers:
        raise ValueError("printed no result")
    if not (isinstance(numbers, list) and all(isinstance(n, int | float) and isfinite(n) for n in numbers)):
        raise ValueError("printed a result that is not made of numbers")
    if len(numbers) != 2:
        raise ValueError(f"printed a result for {len(numbers)}, and matches are for two players,")
    return float(numbers[0]), float(numbers[1])
