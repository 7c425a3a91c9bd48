"""Who is paired with whom. A plan stores the answer, and an export's lanes get it from here too."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import NamedTuple

from pairsweep.workers.spec.matches import rival

# A match's block is two games, each with a lane for either bot.
BLOCK_LANES = 4


class Entrant(NamedTuple):
    """What pairing needs to know of a lane."""

    is_baseline: bool
    checkpoint: str | None
    # Its problem and budget.
    setting: Hashable


def pair_lanes(lanes: Sequence[Entrant]) -> list[int | None]:
    """For each lane, find the baseline's lane that it is compared with, seed by seed.

    A timed plan repeats its baseline at the head of every block, so that is the nearest one before it in
    the same setting. Failing that, it is the first one after. The baseline's own lanes have none. Nor has
    any lane if the baseline has several checkpoints in a setting: then whole families are compared.
    """
    baselines = [index for index, lane in enumerate(lanes) if lane.is_baseline]
    checkpoints = {(lanes[index].setting, lanes[index].checkpoint) for index in baselines}
    if len(checkpoints) > len({setting for setting, _ in checkpoints}):
        return [None] * len(lanes)
    nearest = {lanes[index].setting: index for index in reversed(baselines)}
    pairings: list[int | None] = []
    for index, lane in enumerate(lanes):
        if lane.is_baseline:
            nearest[lane.setting] = index
            pairings.append(None)
        else:
            pairings.append(nearest.get(lane.setting))
    return pairings


def meetings(bots: int, round_robin: bool) -> list[tuple[int, int]]:
    """Who plays whom, each as (candidate, opponent). Bot 0 is the baseline, and is never the candidate."""
    pairs = combinations(range(bots), 2) if round_robin else ((0, bot) for bot in range(1, bots))
    return [(later, earlier) for earlier, later in pairs]


def pair_rivals(lanes: Sequence[tuple[int, int]]) -> list[int | None]:
    """For a match's lanes, each a bot and its opponent: a candidate's is paired with the lane across the board."""
    return [rival(index) if bot > opponent else None for index, (bot, opponent) in enumerate(lanes)]
