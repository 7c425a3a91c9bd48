"""What a comparison is made of: each task's scores, and the design that says what they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from pairsweep.stats.scores import Floats


class Design(Enum):
    # One task, on which each side has one score for each shared seed.
    PAIRS = auto()
    # Training runs that all met the same seeds, on one task or on several.
    CROSSED = auto()
    # One task, with no seeds in common.
    GROUPS = auto()
    # Several tasks, each of them as in PAIRS.
    TASK_PAIRS = auto()
    # Several tasks, otherwise.
    TASK_GROUPS = auto()

    @property
    def shares_seeds(self) -> bool:
        return self in (Design.PAIRS, Design.CROSSED, Design.TASK_PAIRS)


@dataclass(frozen=True)
class TaskScores:
    """Both sides on one task: an array for each training run, or one for a plain policy. NaN is a failure."""

    baseline: Sequence[Floats]
    candidate: Sequence[Floats]
    # The raw scores that normalise to 0 and to 1, which is the better.
    reference: tuple[float, float] | None = None


def stacked(runs: Sequence[Floats]) -> Floats:
    """Training runs by seeds. A single run is not copied."""
    return runs[0][np.newaxis] if len(runs) == 1 else np.array(runs)
