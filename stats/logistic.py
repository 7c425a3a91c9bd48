"""Between Elo and a lead, which is a share of the points minus one half."""

import math

EVEN = 0.5
ELO_PER_LOGIT = 400 / math.log(10)


def elo_of(lead: float) -> float:
    """The Elo difference at which this lead is expected. It is infinite for a clean sweep."""
    if abs(lead) >= EVEN:
        return math.copysign(math.inf, lead)
    return 2 * ELO_PER_LOGIT * math.atanh(2 * lead)


def lead_of_elo(elo: float) -> float:
    """The lead that an Elo difference is expected to give."""
    return math.tanh(elo / ELO_PER_LOGIT / 2) / 2
