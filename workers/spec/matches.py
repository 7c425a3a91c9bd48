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
# Labels: the other bot's name, and a digest of the game, which is one or more readings of it with spaces between.
OPPONENT = "opponent"
GAME = "game"
DIGEST_BYTES = 8


class Outcome(NamedTuple):
    """A referee's word on a game. A bot that forfeited has the reason in its row."""

    # The game's own number for each seat, or None if it was broken off.
    points: tuple[float, float] | None
    digest: str


def sealed(course: bytes, ending: object) -> str:
    """A reading of a game, in two parts: of how it was seen to go, and of how it ended."""
    return "-".join(blake2b(part, digest_size=DIGEST_BYTES).hexdigest() for part in (course, repr(ending).encode()))


def course_of(reading: str) -> str:
    return reading.partition("-")[0]


def readings_of(digest: str) -> list[str]:
    return digest.split()


def same_game(first: str, second: str) -> bool:
    """Whether two games' digests agree in any reading."""
    return not set(readings_of(first)).isdisjoint(readings_of(second))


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
