"""The result of a game, from the two bots' rows."""

import numpy as np

from pairsweep.stats.logistic import EVEN
from pairsweep.stats.scores import Floats


def game_results(own: Floats, other: Floats) -> Floats:
    """A bot's results from both bots' scores, where NaN is a forfeit. It loses those, but two at once are a draw."""
    return np.where(np.isnan(own), np.where(np.isnan(other), EVEN, 0), own)
