"""Whose fault it was. Only a `Failure` becomes a row."""

import traceback
from enum import IntEnum

_TEXT_LIMIT = 8000


class Status(IntEnum):
    ok = 0
    timeout = 1
    invalid = 2
    error = 3
    crash = 4
    memory = 5


class Failure(Exception):
    """The policy's fault: its rollout ends with this status and reason."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class SetupFault(BaseException):
    """The fault of the problem, its tools or the machine. The run stops, and can be resumed.

    It is no `Exception`, so that a policy's own `except Exception` cannot swallow it.
    """


class ProblemFault(SetupFault):
    """A `SetupFault` of the problem's own code. Its message begins with the problem's table."""


class FalseStart(BaseException):
    """A file that the rollout asked for was not in place yet. It begins again."""


class Lost(Exception):
    """Nobody's fault: the slot died or was suspended. The batch is run again."""


class OutOfMemory(Lost):
    """The kernel ended a process that was within its limit. The batch is run again, with fewer beside it."""


class Untraceable(Exception):
    """A program cannot be traced, or would not run as it does by hand. Its batch begins again, untraced."""


def headline(error: BaseException) -> str:
    """An exception as Python prints its last line."""
    return "".join(traceback.format_exception_only(error)).strip()[:500]


def user_traceback(error: BaseException) -> str:
    """The traceback from the user's first frame on."""
    frame = error.__traceback__
    while frame and frame.tb_frame.f_globals.get("__name__", "").startswith(("pairsweep.", "importlib")):
        frame = frame.tb_next
    return "".join(traceback.format_exception(type(error), error, frame))[-_TEXT_LIMIT:].rstrip()


def late(deadline: float) -> Failure:
    return Failure(Status.timeout, f"passed the deadline of {deadline:g} s")


def oversized(limit: int) -> Failure:
    return Failure(Status.memory, f"passed the memory limit of {limit / 1e6:,.0f} MB")


LOAD_LIMIT = 600.0
