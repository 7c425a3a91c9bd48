"""The cases of a seed set that is a file, as rollouts get them."""

from copy import deepcopy
from typing import Any

Case = dict[str, Any]
# By seed, which is a digest of the case.
Cases = dict[int, Case]

FIRST_CASE_SEED = 10**14


def case_for(cases: Cases, seed: int) -> Case:
    """A copy of a seed's case. A warm-up's seed is outside the run, and takes the last case."""
    return deepcopy(cases[seed] if seed in cases else next(reversed(cases.values())))


def short_seed(seed: int) -> int:
    """A case's seed as user code gets it: small enough for every library."""
    return seed % 2**31
