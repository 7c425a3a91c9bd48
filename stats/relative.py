"""Scores as shares of each seed's best, which is how contests rank."""

from dataclasses import replace

import numpy as np

from pairsweep.stats.scores import Floats, Objective, Rules, oriented


def best_scores(scores: Floats, objective: Objective) -> Floats:
    """The best of each column, or NaN where every row failed."""
    return (np.fmax if objective == "max" else np.fmin).reduce(scores, axis=0)


def relative_to_best(scores: Floats, best: Floats, rules: Rules) -> Floats:
    """Score / best when maximising and best / score when minimising, with 0 for a failure.

    That is 1 plus the relative difference, which serves for negative scores too. With scores of both signs it
    reaches down to -1, which is then a failure's.
    """
    return np.where(np.isnan(best), 0.0, 1 + oriented(best, scores, replace(rules, scale="relative")))
