"""The seeds of a game's two seats and of its referee."""

import random
import sys

import numpy as np

from pairsweep.workers.rows.board import Board
from pairsweep.workers.spec.layout import mixed


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if generator := getattr(sys.modules.get("torch"), "default_generator", None):
        generator.manual_seed(seed ^ 0x5BD1E995)


def seed_for(board: Board, index: int, party: int) -> int:
    """A seed for a seat or the referee. It ignores who sits there, so that a pair's two games share their luck."""
    return int(mixed(board.tasks[2, index : index + 1] * 4 + party)[0])
