"""Playing an episode in an environment that needs no watching, where a step takes only microseconds."""

from collections.abc import Callable
from math import nan
from time import monotonic
from typing import Any

from numpy import ndarray

from pairsweep.workers.players.agents.referee import STEP_GUARD, Referee
from pairsweep.workers.players.agents.world import ILLEGAL, World
from pairsweep.workers.rows.board import DECIDING_SINCE, INVALID_ACTIONS, SLOWEST_DECISION, STEPS, Row


def play_directly(referee: Referee, observation: Any, decide: Callable[[Any], Any], row: Row) -> float:
    """As `Referee.play`, in a world with a `bare_step`, for an agent with no `ctx` and no time budget."""
    world = referee.world
    advance = world.bare_step
    assert advance
    admit = _quicker_admit(world)
    discount = referee.problem.discount
    total = 0.0
    weight = 1.0
    slowest = -1.0
    row[STEPS] = row[INVALID_ACTIONS] = steps = 0.0
    for step in range(world.horizon or STEP_GUARD):
        if type(observation) is ndarray:  # all else that these worlds show is immutable
            observation = observation.copy()
        row[DECIDING_SINCE] = began = monotonic()
        try:
            proposed = decide(observation)
        finally:
            if (elapsed := monotonic() - began) > slowest:
                row[SLOWEST_DECISION] = slowest = elapsed
            row[DECIDING_SINCE] = nan
        action = admit(proposed)
        if action is ILLEGAL:
            action = referee.illegal(proposed, step, row)
        try:
            observation, reward, terminated, truncated, world.info = advance(action)
        except Exception as error:
            raise referee.fault(error, action, step) from error
        total += weight * float(reward)
        weight *= discount
        row[STEPS] = steps = steps + 1.0
        if terminated or truncated:
            return total
    if world.horizon is None:
        raise referee.endless()
    return total


def _quicker_admit(world: World) -> Callable[[Any], Any]:
    """`World.admit`, with a short cut for the usual legal action."""
    admit = world.admit
    if not world.interval:
        return admit
    low, high = world.interval

    def admit_float(action: Any) -> Any:
        if type(action) is ndarray and action.shape == (1,):
            value = action.item()
            if type(value) is float and low <= value <= high:
                return action
        return admit(action)

    return admit_float
