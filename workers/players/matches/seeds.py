"""The seeds of a game's two seats and of its referee."""

from collections.abc import Sequence

import numpy as np

from pairsweep.workers.rows.board import Board
from pairsweep.workers.spec.layout import mixed

# The party after the seats 0 and 1.
REFEREE_PARTY = 2


def seeds_for(board: Board, rows: Sequence[int], parties: Sequence[int] | int) -> list[int]:
    """Seeds for seats or the referee. They ignore who sits there, so that a pair's two games share their luck."""
    seeds: list[int] = mixed(board.tasks[2].take(rows) * 4 + np.asarray(parties)).tolist()
    return seeds
