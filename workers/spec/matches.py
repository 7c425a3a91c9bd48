"""A game's two rows, one for each bot, and the limits that its referee and its slot agree on."""

from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from pairsweep.workers.spec.faults import Failure, Status
from pairsweep.workers.spec.job import Lane

MAX_OPENINGS_BYTES = 50 * 10**6

# The `score` of a bot that did not forfeit.
WIN = 1.0
DRAW = 0.5
LOSS = 0.0

# Metrics: the bot's seat, 0 or 1, and the game's own number for it, which decided the result.
SEAT = "seat"
POINTS = "points"
# Labels: the other bot's name, and a digest that is the same for two games only if they went the same way.
OPPONENT = "opponent"
GAME = "game"
DIGEST_BYTES = 8


class Outcome(NamedTuple):
    """A referee's word on a game. A bot that forfeited has the reason in its row."""

    # The game's own number for each seat, or None if it was broken off.
    points: tuple[float, float] | None
    digest: str


def sealed(course: bytes, points: tuple[float, float] | None) -> str:
    """A game's digest, in two parts: of how it was seen to go, and of how it ended."""
    return "-".join(blake2b(part, digest_size=DIGEST_BYTES).hexdigest() for part in (course, repr(points).encode()))


def course_of(digest: str) -> str:
    return digest.partition("-")[0]


def result(own: float, other: float) -> float:
    if own == other:
        return DRAW
    return WIN if own > other else LOSS


def rival(lane: int) -> int:
    """The lane that sits across the board. A match's block is two games, each of two neighbouring lanes."""
    return lane ^ 1


def other_seat(lane: int) -> int:
    """The same bot's lane in the block's other game."""
    return lane ^ 3


def patience(lane: Lane) -> float:
    """The seconds that a referee may take over a move, or a bot to get ready."""
    return max(lane.deadline, 60.0)


def move_limit(lane: Lane) -> float:
    """The seconds after which a move is not waited for. Under a budget for each step, it has long been forfeited."""
    budget = lane.budget
    return 2 * budget.seconds + 2 if budget and budget.per_step and budget.seconds else lane.deadline


def stuck(lane: Lane) -> Failure:
    return Failure(Status.timeout, f"had not moved after {move_limit(lane):g} s")


def read_openings(path: Path) -> list[str]:
    """The lines of an openings file, without blank ones and comments. Raises `ValueError`."""
    try:
        if path.stat().st_size > MAX_OPENINGS_BYTES:
            raise ValueError(f"{path.name} is over the limit of {MAX_OPENINGS_BYTES // 10**6} MB.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path.name} is not UTF-8 text. Save it with that encoding.") from None
    if "\0" in text:
        raise ValueError(f"{path.name} is not UTF-8 text. Save it with that encoding.")
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
    if not lines:
        raise ValueError(f"{path.name} has no opening. Write one on each line.")
    return lines
