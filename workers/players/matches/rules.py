"""A game that is given by its rules: the user's class, or OpenSpiel's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pairsweep.workers.players.agents.chance import Chance
from pairsweep.workers.players.agents.forms import parameters_of
from pairsweep.workers.players.agents.simulator import instantiate, require_method
from pairsweep.workers.players.agents.values import listed, shown
from pairsweep.workers.players.agents.world import Broken, as_reward
from pairsweep.workers.players.matches.contexts import GameContext
from pairsweep.workers.players.matches.game import Game, Legal, Seats, refuse_players
from pairsweep.workers.players.meter import Meter
from pairsweep.workers.spec.job import Lane, Problem

_METHODS = {
    "initial": ("chance",),
    "turn": ("state",),
    "actions": ("state",),
    "step": ("state", "action", "chance"),
    "observe": ("state", "seat"),
    "opening": ("line", "chance"),
}
_OPTIONAL = ("observe", "opening")
_WHOLE = (int, np.integer)


def as_seats(turn: Any) -> Seats:
    """What `turn` returned, as seats."""
    if isinstance(turn, _WHOLE) and turn in (0, 1):
        return (int(turn),)
    if isinstance(turn, tuple | list) and tuple(turn) == (0, 1):
        return 0, 1
    raise Broken(f"turn returned {shown(turn)}. Matches are for two players: return 0, 1, or (0, 1) for both at once.")


def as_rewards(reward: Any) -> tuple[float, float]:
    """A lone number could be the mover's or the first seat's, so only 0 may stand for both."""
    if isinstance(reward, tuple | list | np.ndarray) and np.shape(reward) == (2,):
        return as_reward(reward[0]), as_reward(reward[1])
    if isinstance(reward, int | float | np.number) and reward == 0:
        return 0.0, 0.0
    raise Broken(f"step returned the reward {shown(reward)}. Give one for each of the two seats, like (1, -1).")


class UsersRules:
    """The user's class, checked, and with every method in its longest form."""

    def __init__(self, target: Any, problem: Problem) -> None:
        self._rules = rules = instantiate(target, problem, "initial, turn, actions and step")
        self._by_seat = callable(getattr(rules, "actions", None)) and len(parameters_of(rules.actions)) > 1
        for name, arguments in (_METHODS | {"actions": ("state", "seat")} if self._by_seat else _METHODS).items():
            if hasattr(rules, name) or name not in _OPTIONAL:
                require_method(rules, name, arguments)
        if isinstance(players := getattr(rules, "players", 2), int):
            refuse_players(players)
        self.initial = rules.initial
        self.turn = rules.turn
        self.step = rules.step
        self.opening = getattr(rules, "opening", None)
        self.hidden = hasattr(rules, "observe")

    def actions(self, state: Any, seat: int | None = None) -> Any:
        if not self._by_seat:
            return self._rules.actions(state)
        if seat is None:
            seat, *others = as_seats(self.turn(state))
            if others:
                raise TypeError("both seats move here, so say whose actions: ctx.actions(state, seat)")
        return self._rules.actions(state, seat)

    def observe(self, state: Any, seat: int) -> Any:
        return self._rules.observe(state, seat) if self.hidden else state


class RulesGame(Game):
    def __init__(self, problem: Problem, model: Any) -> None:
        super().__init__(problem)
        self.model = model
        self.hidden = model.hidden

    def start(self, seed: int, opening: str | None) -> str | None:
        self._seed = seed
        self._steps = 0
        self._over = False
        self.points = [0.0, 0.0]
        chance = Chance(seed, -1)
        if opening and self.model.opening:
            self.state = self.model.opening(opening, chance)
            opening = None
        else:
            self.state = self.model.initial(chance)
        self.lucky = self.hidden and bool(chance.streams)
        return opening

    def seats(self) -> Seats:
        return () if self._over else as_seats(self.model.turn(self.state))

    def legal(self, seat: int) -> Legal:
        actions = self.model.actions(self.state, seat)
        if not hasattr(actions, "__iter__"):
            raise Broken(f"actions returned {shown(actions)}, not a list of actions.")
        if not (legal := listed(actions)):
            raise Broken(f"there is no legal action in {shown(self.state)}, yet the game is not done.")
        return legal

    def view(self, seat: int) -> tuple[Any, Mapping[str, Any]]:
        return self.model.observe(self.state, seat), {}

    def play(self, actions: Sequence[Any]) -> None:
        action = actions[0] if len(actions) == 1 else tuple(actions)
        chance = Chance(self._seed, self._steps)
        result = self.model.step(self.state, action, chance)
        self.lucky |= bool(chance.streams)
        if not isinstance(result, (tuple, list)) or len(result) != 3:
            raise Broken(f"step returned {shown(result)}, not (state, rewards, done).")
        self.state, reward, done = result
        if done is not False and done is not True and (np.ndim(done) or done not in (0, 1)):
            raise Broken(f"step returned {shown(done)} as done, not True or False. It is (state, rewards, done).")
        if type(reward) is not int or reward:
            first, second = as_rewards(reward)
            self.points = [self.points[0] + first, self.points[1] + second]
        self._steps += 1
        self._over = bool(done)

    def context(self, lane: Lane, meter: Meter, policy_seed: int, seat: int) -> GameContext:
        ctx = GameContext(lane, meter, policy_seed, "max")
        ctx.attach(self.model)
        return ctx
