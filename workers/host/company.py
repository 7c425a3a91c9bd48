"""Finding out whether a seed's score depends on the seeds that it is played with.

If it does, one draw may have served a whole call, and then only calls are independent, not seeds.
"""

from collections.abc import Sequence
from math import ceil

import numpy as np

from pairsweep.workers.players.batches.base import Sheet
from pairsweep.workers.rows.board import SCORE
from pairsweep.workers.spec.layout import FEW_COHORTS, Integers

# The first so many cohorts speak for the lane.
CHECKED_COHORTS = 32
_LEAST_CHECKS = 3


def other_companies(planned: Sequence[int], size: int, sample: int) -> list[Integers]:
    """Groups of `sample` seeds from all over the checked cohorts of `size`, each with another first and last.

    A draw with few outcomes can come out the same several times, so the fewer the cohorts, the more groups.
    """
    checked = planned[: size * CHECKED_COHORTS]
    spread = np.array(checked[:: ceil(len(checked) / sample)])
    cohorts = ceil(len(planned) / size)
    count = max(_LEAST_CHECKS, FEW_COHORTS - cohorts) if cohorts < FEW_COHORTS else 1
    companies = []
    for shift in range(1, count + 1):
        trim = min(shift - 1, len(spread) // 4)
        stranger = planned[-shift % len(planned)]
        companies.append(np.resize(np.append(stranger, spread[trim : len(spread) - trim]), min(sample, len(planned))))
    return companies


def agree(sheets: Sequence[Sheet]) -> bool:
    """Whether each seed has one score, wherever it appears."""
    seeds = np.concatenate([sheet.seeds for sheet in sheets])
    scores = np.concatenate([sheet.rows[:, SCORE] for sheet in sheets])
    _, firsts, which = np.unique(seeds, return_index=True, return_inverse=True)
    return np.array_equal(scores, scores[firsts[which]], equal_nan=True)
