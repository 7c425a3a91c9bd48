"""Whether seeds that were played in one call had luck in common."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from pairsweep.stats.scores import ROUNDING, Floats

# At most this is the chance of doubting differences that are independent.
LEVEL = 0.001
_SUSPECT_LEVEL = 0.01


def vary_by_cohort(differences: Floats, size: int, *, suspect: bool = False) -> bool:
    """Say whether the means of consecutive groups of `size` lie further apart than their members explain.

    This is an F test of what the groups explain beyond groups that are shifted by half their size. A trend or a
    cycle along the seeds shows in both, and only a cohort's own luck keeps to its bounds. Where the seeds are `suspect`
    already, it is the plain F test, which is keener.
    """
    places = np.flatnonzero(np.isfinite(differences))
    cohorts = np.count_nonzero(np.bincount(places // size))
    if not 1 < cohorts < len(places) or not (largest := np.abs(differences[places]).max()):
        return False
    values = differences[places] / largest
    inside = _squares_within(values, places // size)
    other = _squares_within(values, places * 0 if suspect else (places + size // 2) // size)
    noise = max(inside / (len(places) - cohorts), ROUNDING)
    explained = max(other - inside, 0) / (cohorts - 1)
    return bool(fdtrc(cohorts - 1, len(places) - cohorts, explained / noise) < (_SUSPECT_LEVEL if suspect else LEVEL))


def _squares_within(values: Floats, groups: NDArray[np.integer]) -> float:
    means = np.bincount(groups, values) / np.maximum(np.bincount(groups), 1)
    return float(np.square(values - means[groups]).sum())
