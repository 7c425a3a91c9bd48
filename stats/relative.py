"""Scores as shares of each seed's best, which is how contests rank."""

import numpy as np

from pairsweep.stats.scores import Floats, Objective


def best_scores(scores: Floats, objective: Objective) -> Floats:
    """The best of each column, or NaN where every row failed."""
    return (np.fmax if objective == "max" else np.fmin).reduce(scores, axis=0)


def relative_to_best(scores: Floats, best: Floats) -> Floats:
    """Score / best when maximising and best / score when minimising, from 0 to 1, with 0 for a failure.

    Either way that is the smaller size over the larger, which serves for negative scores too. A score of another
    sign than the best gets 0.
    """
    with np.errstate(all="ignore"):
        share = np.minimum(np.abs(scores), np.abs(best)) / np.maximum(np.abs(scores), np.abs(best))
    return np.where(scores == best, 1.0, np.where(np.sign(scores) == np.sign(best), share, 0.0))
