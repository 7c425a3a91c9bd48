"""Two Blackjack players. An observation is (player's total, dealer's card, usable ace)."""

STICK, HIT = 0, 1


def like_the_dealer(obs):
    total, _, _ = obs
    return HIT if total < 17 else STICK


def basic_strategy(obs):
    """Stick early against a weak dealer's card, and hit a soft hand, which cannot bust."""
    total, dealer, soft = obs
    weak_dealer = 2 <= dealer <= 6
    if soft:
        return HIT if total < (18 if 2 <= dealer <= 8 else 19) else STICK
    return HIT if total < (13 if weak_dealer else 17) else STICK
