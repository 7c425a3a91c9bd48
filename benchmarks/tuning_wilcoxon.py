"""SciPy's Wilcoxon p-values, sooner. On tied scores its own take Optuna's pruner minutes for each repeat."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import scipy.stats
from optuna.pruners import _wilcoxon as pruner
from scipy.special import ndtr


@cache
def _at_most(doubled_ranks):
    """For each sum of ranks, the chance of that or less when every sign is a coin's toss."""
    chances = np.zeros(sum(doubled_ranks) + 1)
    chances[0] = 1
    for rank in doubled_ranks:
        chances = (chances + np.roll(chances, rank)) / 2
    return chances.cumsum()


def wilcoxon(differences, alternative, zero_method):
    assert (alternative, zero_method) == ("less", "zsplit")
    n = len(differences)
    _, which, ties = np.unique(np.abs(differences), return_inverse=True, return_counts=True)
    doubled = (2 * ties.cumsum() - ties + 1)[which]
    above = doubled[differences > 0].sum()
    if n <= 13 or (n <= 50 and len(ties) == n and differences.all()):
        return SimpleNamespace(pvalue=_at_most(tuple(sorted(doubled[differences != 0].tolist())))[above])
    total = above / 2 + doubled[differences == 0].sum() / 4
    variance = (n * (n + 1) * (2 * n + 1) - (ties**3 - ties).sum() / 2) / 24
    return SimpleNamespace(pvalue=ndtr((total - n * (n + 1) / 4) / np.sqrt(variance)))


def install():
    """Check it against SciPy, with and without ties and zeros, and give it to the pruner."""
    random = np.random.default_rng(0)
    for n in (2, 3, 5, 8, 13, 14, 20, 50):
        for differences in (random.normal(size=n), random.integers(-3, 3, n).astype(float), np.zeros(min(n, 5))):
            expected = scipy.stats.wilcoxon(differences, alternative="less", zero_method="zsplit").pvalue
            assert np.isclose(wilcoxon(differences, "less", "zsplit").pvalue, expected), differences
    pruner.ss = SimpleNamespace(wilcoxon=wilcoxon)
