"""Whether a version's scores have moved between two runs by more than its own noise. This is never a verdict."""

from math import sqrt

import numpy as np

from pairsweep.stats.scores import Floats

_LEVEL = 0.001
# A busier machine moves the mean of a solver that watches the clock, but seldom by so many standard deviations.
_BEYOND_LOAD = 3


def has_moved(before: Floats, after: Floats, *, beyond_load: bool = False) -> bool:
    """Test the paired changes in score. If the version has begun or ceased to fail, that counts too."""
    failures = np.isnan(after).astype(float) - np.isnan(before)
    changes = after - before
    return any(_is_off_zero(own, beyond_load) for own in (changes[~np.isnan(changes)], failures))


def _is_off_zero(changes: Floats, beyond_load: bool) -> bool:
    if len(changes) < 2 or not changes.any():
        return False
    from pairsweep.stats.intervals import t_quantile

    deviations = t_quantile(len(changes) - 1, _LEVEL) / sqrt(len(changes))
    if beyond_load:
        deviations = max(deviations, _BEYOND_LOAD)
    return bool(abs(changes.mean()) > deviations * changes.std(ddof=1))
