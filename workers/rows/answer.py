"""What a rollout returned, written into its row."""

import reprlib
from collections.abc import Mapping
from contextlib import suppress
from math import isfinite
from numbers import Integral
from typing import Any, Protocol

from pairsweep.workers.rows import board as cell
from pairsweep.workers.rows.board import WIDTH
from pairsweep.workers.spec.faults import Failure, Status, headline, user_traceback

COLUMNS = {
    "simulations": cell.SIMULATIONS,
    "transitions": cell.TRANSITIONS,
    "steps": cell.STEPS,
    "invalid_actions": cell.INVALID_ACTIONS,
    "is_success": cell.SUCCESS,
    "reward": cell.REWARD,
}
_LABEL_LIMIT = 1000


class Rows(Protocol):
    """The board, or a cohort's sheet."""

    cells: "memoryview[float]"

    def note(self, index: int, **columns: Any) -> None: ...


def _number(value: Any) -> float | None:
    if not isinstance(value, str | bytes):
        with suppress(TypeError, ValueError, OverflowError, RuntimeError):
            return float(value)
    return None


def record_answer(board: Rows, index: int, answer: Any) -> None:
    """`answer` is a score, or a mapping with "score" and other metrics. Anything else is `invalid`."""
    at = index * WIDTH
    if type(answer) is int and -(2**53) < answer < 2**53:
        board.cells[at + cell.SCORE] = answer
        return
    if isinstance(answer, Mapping):
        _record_metrics(board, index, answer)
        if "score" not in answer:
            raise Failure(Status.invalid, f'returned a dict without "score": {reprlib.repr(list(answer))}')
        answer = answer["score"]
    score = answer if type(answer) is float else _number(answer)
    if score is None:
        raise Failure(Status.invalid, f"returned {reprlib.repr(answer)}, not a number")
    if not isfinite(score):
        raise Failure(Status.invalid, f"the score is {score}")
    board.cells[at + cell.SCORE] = score
    if abs(score) >= 2**53 and isinstance(answer, Integral):
        board.cells[at + cell.REMAINDER] = int(answer) - int(score)


def _record_metrics(board: Rows, index: int, answer: Mapping[Any, Any]) -> None:
    metrics = {}
    labels = {}
    for key, value in answer.items():
        if key == "score" or value is None:
            continue
        number = value if type(value) is float else _number(value)
        if number is None:
            labels[str(key)] = str(value)[:_LABEL_LIMIT]
        elif key in COLUMNS and abs(number) < 2**63:
            board.cells[index * WIDTH + COLUMNS[key]] = number
        else:
            metrics[str(key)] = number
    if labels:
        board.note(index, metrics=metrics, labels=labels)
    elif metrics:
        board.note(index, metrics=metrics)


def record_failure(board: Rows, index: int, error: BaseException) -> Status:
    """Note why a rollout failed. Returns the status that finishes its row."""
    if isinstance(error, Failure):
        board.note(index, fail_reason=str(error))
        return error.status
    board.note(index, fail_reason=headline(error), traceback=user_traceback(error))
    return Status.memory if isinstance(error, MemoryError) else Status.error
