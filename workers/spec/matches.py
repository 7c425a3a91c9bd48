"""What a game leaves in its two rows, one for each bot."""

# The `score` of a bot that did not forfeit.
WIN = 1.0
DRAW = 0.5
LOSS = 0.0

# Metrics: the bot's seat, 0 or 1, and the game's own number for it, which decided the result.
SEAT = "seat"
POINTS = "points"
# Labels: the other bot's name, and a digest that is the same for two games only if they went the same way.
OPPONENT = "opponent"
GAME = "game"


def result(own: float, other: float) -> float:
    if own == other:
        return DRAW
    return WIN if own > other else LOSS


def rival(lane: int) -> int:
    """The lane that sits across the board. A match's block is two games, each of two neighbouring lanes."""
    return lane ^ 1
