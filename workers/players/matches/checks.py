"""Holding a game to its contract under random play, for `pairsweep check`."""

import pickle
from random import Random
from typing import Any

from pairsweep.workers.players.agents.referee import STEP_GUARD
from pairsweep.workers.players.agents.values import key
from pairsweep.workers.players.agents.world import Broken, world_fault
from pairsweep.workers.players.matches.game import Game
from pairsweep.workers.players.matches.openings import Openings
from pairsweep.workers.spec.matches import result


def check_game(game: Game, openings: Openings, seeds: list[int]) -> list[float]:
    """The first seat's result on each seed. Raises `ProblemFault`."""
    results = []
    for seed in sorted({*seeds, *range(len(openings.lines))}):
        try:
            if seed not in seeds:
                openings.begin(game, seed)
                continue
            if _random_game(game, openings, seed) != _random_game(game, openings, seed):
                raise Broken("the same moves gave another game. Draw all luck from `chance`, or from the seed.")
        except (Exception, SystemExit) as error:
            raise world_fault(game.problem, f"on seed {seed}, under random play", error) from error
        results.append(result(*game.points))
    return results


def _random_game(game: Game, openings: Openings, seed: int) -> list[Any]:
    """All that the seats saw."""
    random = Random(seed)
    seen: list[Any] = []
    openings.begin(game, seed)
    for _ in range(game.problem.max_steps or STEP_GUARD):
        if not (seats := game.seats()):
            break
        seen += [key(pickle.loads(pickle.dumps(game.view(seat)[0]))) for seat in seats]
        legal = [game.legal(seat) for seat in seats]
        if None in legal:
            break
        state = getattr(game, "state", None)
        before = key(state)
        game.play([random.choice(actions or ()) for actions in legal])
        if key(state) != before:
            raise Broken("step changed the state that it was given, which would spoil a search. Return a new one.")
    else:
        if not game.problem.max_steps:
            raise Broken(f"it had not ended after {STEP_GUARD:,} moves. Set max_steps in [{game.problem.place}].")
    return [*seen, *game.points]
