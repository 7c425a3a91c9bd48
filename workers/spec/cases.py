"""The cases of a seed set that is a file, as rollouts get them."""

from copy import deepcopy
from typing import Any

Case = dict[str, Any]
# By seed, which is a digest of the case.
Cases = dict[int, Case]

FIRST_CASE_SEED = 10**14


def borrowed_seed(cases: Cases, seed: int) -> int:
    """Whose case a warm-up takes, since its own seed has none: the last for an odd seed, and else the first."""
    return next(reversed(cases) if seed % 2 else iter(cases))


def case_for(cases: Cases, seed: int) -> Case:
    """A copy of a seed's case."""
    return deepcopy(cases[seed if seed in cases else borrowed_seed(cases, seed)])


def short_seed(seed: int) -> int:
    """A case's seed as user code gets it: small enough for every library."""
    return seed % 2**31
