"""The seeds of a game's two seats and of its referee."""

from pairsweep.workers.rows.board import Board
from pairsweep.workers.spec.layout import mixed


def seed_for(board: Board, index: int, party: int) -> int:
    """A seed for a seat or the referee. It ignores who sits there, so that a pair's two games share their luck."""
    return int(mixed(board.tasks[2, index : index + 1] * 4 + party)[0])
