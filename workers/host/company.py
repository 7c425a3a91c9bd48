"""Finding out whether a seed's score depends on the seeds that it is played with.

If it does, one draw may have served a whole call, and then only calls are independent, not seeds.
"""

from collections.abc import Sequence

import numpy as np

from pairsweep.workers.players.batches.base import Sheet
from pairsweep.workers.rows.board import SCORE
from pairsweep.workers.spec.layout import Integers

_CHECKS = 3
# Fewer cohorts than this give a poor interval, so tied seeds are then played in `ENOUGH_COHORTS`.
FEW_COHORTS = 8
ENOUGH_COHORTS = 32


def other_companies(cohort: Integers, planned: Sequence[int]) -> list[Integers]:
    """Groups as large as this cohort that share most of its seeds, in other places, with another first and last."""
    companies = []
    for shift in range(1, _CHECKS + 1):
        shared = cohort[shift:-shift] if len(cohort) > 2 * _CHECKS + 1 else cohort[:1]
        stranger = planned[-shift % len(planned)]
        companies.append(np.resize(np.append(stranger, shared), len(cohort)))
    return companies


def agree(sheets: Sequence[Sheet]) -> bool:
    """Whether each seed has one score, wherever it appears."""
    seeds = np.concatenate([sheet.seeds for sheet in sheets])
    scores = np.concatenate([sheet.rows[:, SCORE] for sheet in sheets])
    _, firsts, which = np.unique(seeds, return_index=True, return_inverse=True)
    return np.array_equal(scores, scores[firsts[which]], equal_nan=True)
