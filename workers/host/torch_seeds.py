"""Seeding PyTorch without importing it, even if a rollout is the first to do so."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from pairsweep.workers.rows.board import CURRENT, Board
from pairsweep.workers.system.patches import after_import

# So that its stream is not numpy's, which is the same algorithm.
SALT = 0x5BD1E995


class TorchSeeds:
    """Seeds PyTorch as its import ends: for the current rollout, or else with 0."""

    def __init__(self, board: Board) -> None:
        self._board = board
        # Whether this process is a runner. In a host, the board's current row is another process's.
        self.playing = False
        # Seeds its generator. None until it is imported.
        self.seed: Callable[[int], Any] | None = None
        # In a match: the seed of the game's seat, which the board does not hold.
        self._game_seed: int | None = None
        after_import("torch", self._adopt)

    def begin_game(self, seed: int) -> None:
        """Seed PyTorch now, or as its import ends."""
        self._game_seed = seed ^ SALT
        if self.seed:
            self.seed(self._game_seed)

    def _adopt(self, torch: ModuleType) -> None:
        if generator := getattr(torch, "default_generator", None):
            self.seed = generator.manual_seed
            index = int(self._board.header[CURRENT])
            seed = int(self._board.tasks[2, index]) ^ SALT if self.playing and index >= 0 else 0
            generator.manual_seed(seed if self._game_seed is None else self._game_seed)
