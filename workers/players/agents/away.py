"""Refereeing a policy from another revision, whose working directory is not the problem's."""

from typing import Any

from pairsweep.workers.players.agents.referee import Referee
from pairsweep.workers.rows.board import Row


class AwayReferee(Referee):
    """Runs the world in the sweep's folder, so that both sides of a pair meet the same data."""

    def begin(self, seed: int) -> Any:
        with self._sources.at_home():
            return super().begin(seed)

    def advance(self, action: Any, step: int, row: Row) -> tuple[Any, float, bool]:
        with self._sources.at_home():
            return super().advance(action, step, row)

    def answer(self, total: float) -> float | dict[str, Any]:
        with self._sources.at_home():
            return super().answer(total)
