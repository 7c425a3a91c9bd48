"""A game under a referee that is a command."""

from pathlib import Path

from pairsweep.workers.players.base import Workplace
from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.spec.job import Problem


class RefereeCommand:
    def __init__(self, problem: Problem, workplace: Workplace, replay: Path | None) -> None:
        raise SetupFault("referee commands cannot be played yet.")
