"""Finding out whether a seed's score depends on the seeds that it is played with.

If it does, one draw may have served a whole call, and then only calls are independent, not seeds.
"""

from collections.abc import Sequence

import numpy as np

from pairsweep.workers.players.batches.base import Sheet
from pairsweep.workers.rows.board import SCORE
from pairsweep.workers.spec.layout import FEW_COHORTS, Integers

_LEAST_CHECKS = 3
# Tied seeds that would make only a few cohorts are played in this many.
ENOUGH_COHORTS = 32


def other_companies(planned: Sequence[int], size: int, cohorts: int) -> list[Integers]:
    """Groups of `size` that share most of the first planned seeds, in other places, with another first and last.

    A draw with few outcomes can come out the same several times, so the fewer the `cohorts`, the more groups.
    """
    cohort = np.array(planned[:size])
    companies = []
    for shift in range(1, max(_LEAST_CHECKS, FEW_COHORTS - cohorts) + 1):
        trim = min(shift, len(cohort) // 4)
        shared = cohort[trim : len(cohort) - trim]
        stranger = planned[-shift % len(planned)]
        companies.append(np.resize(np.append(stranger, shared), len(cohort)))
    return companies


def agree(sheets: Sequence[Sheet]) -> bool:
    """Whether each seed has one score, wherever it appears."""
    seeds = np.concatenate([sheet.seeds for sheet in sheets])
    scores = np.concatenate([sheet.rows[:, SCORE] for sheet in sheets])
    _, firsts, which = np.unique(seeds, return_index=True, return_inverse=True)
    return np.array_equal(scores, scores[firsts[which]], equal_nan=True)
