"""What the runner needs from each kind of policy."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pairsweep.workers.code.hearing import Hearing
from pairsweep.workers.code.loader import Sources
from pairsweep.workers.rows.board import Board
from pairsweep.workers.spec.job import Job, Lane


@dataclass(frozen=True)
class Workplace:
    """What the players of one host share. `scratch` outlives a killed runner, but not the host."""

    job: Job
    board: Board
    sources: Sources
    scratch: Path
    hearing: Hearing


class Player:
    """Plays the rollouts of one lane. Only `play` is on the policy's clock.

    Any method may raise `Failure` to end the rollout, or `SetupFault` to stop the run. Other exceptions
    are the policy's errors. Counters written to `board.row(index)` survive a kill.
    """

    # Takes the seed. Returns a score, a mapping with "score", or whatever `finish` turns into one.
    play: Callable[[int], Any]
    # True when `prepare` and `finish` do nothing, which saves the runner a microsecond or two.
    bare = False

    def __init__(self, lane: Lane) -> None:
        self.deadline = lane.deadline
        self.runs_in_child = lane.policy.traits.runs_in_child
        # How long `prepare` or `finish` may take before the rollout is killed as a timeout.
        self.patience = max(lane.deadline, 60.0)

    def prepare(self, index: int, seed: int, policy_seed: int) -> None:
        """Get ready for row `index` of the board."""

    def finish(self, answer: Any) -> Any:
        """Judge and score what `play` returned. The row has its times by now."""
        return answer

    def salvage(self, index: int) -> None:
        """Keep what explains a failed rollout, and clear up. After a kill, the next runner calls this."""

    def trace(self, on_step: Callable[[Any], None], folder: Path) -> None:
        """For a replay: tell `on_step` of each step from now on, and keep a rollout's files in `folder`."""

    def film(self, on_frame: Callable[[Callable[[], Any], float], None]) -> None:
        """For a replay's video: hand `on_frame` a way to draw each step, and the frames a second."""
