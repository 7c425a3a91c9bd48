"""The bots that a match can name without a file: "random", and "uct" for two players."""

from collections.abc import Callable, Hashable
from random import Random
from typing import Any

from pairsweep.workers.players.agents.values import key
from pairsweep.workers.players.builtin.planner import paced, positive
from pairsweep.workers.players.builtin.search import UNBUDGETED_SIMULATIONS, Bandit
from pairsweep.workers.spec.faults import SetupFault


def built_in_bot(name: str, *, has_model: bool, hidden: bool) -> Any:
    if name == "random":
        return random_move
    if name != "uct":
        raise SetupFault(f'the built-in bots are "random" and "uct", not "{name}". Your own is like "bots.py:act".')
    if not has_model:
        raise SetupFault('"uct" plans with a model, so it needs [problem] game or openspiel.')
    if hidden:
        raise SetupFault('"uct" needs to see the state, and this game hides some of it.')
    return GameUct


def random_move(observation: Any, ctx: Any) -> Any:
    if ctx.legal is None:
        return ctx.action_space.sample()
    return ctx.legal[int(ctx.rng.integers(len(ctx.legal)))]


class _Position:
    """Each seat that moves here chooses by its own bandit, so simultaneous moves are decoupled."""

    __slots__ = ("bandits", "children")

    def __init__(self, state: Any, ctx: Any, random: Random) -> None:
        turn = ctx.turn(state)
        seats = turn if isinstance(turn, tuple | list) else (int(turn),)
        self.bandits = {seat: Bandit(ctx.actions(state, seat), random) for seat in seats}
        self.children: dict[Hashable, _Position] = {}


def _lead(reward: Any) -> float:
    """The first seat's reward less the second's."""
    return float(reward[0] - reward[1]) if hasattr(reward, "__len__") else 0.0


class GameUct:
    """UCT on the first seat's lead in points, with one new position and one playout for each simulation."""

    def __init__(
        self,
        c: float = 0.7,
        depth: int = 1000,
        simulations: int | None = None,
        playout: Callable[[Any, Any], Any] | None = None,
        value: Callable[[Any], Any] | None = None,
    ) -> None:
        for name, guide in (("playout", playout), ("value", value)):
            if guide is not None and not callable(guide):
                raise ValueError(f'{name} must name a function, like "bots.py:{name}", not {guide!r}')
        self._c = float(c)
        self._depth = positive("depth", depth)
        self._limit = None if simulations is None else positive("simulations", simulations)
        self._playout = playout
        self._value = value

    def act(self, state: Any, ctx: Any) -> Any:
        self._random = Random(int(ctx.rng.integers(2**63)))
        root = _Position(state, ctx, self._random)
        depth = min(self._depth, ctx.steps_left or self._depth)
        for _ in paced(ctx, self._limit or (None if ctx.budget else UNBUDGETED_SIMULATIONS)):
            self._simulate(root, state, depth, ctx)
        own = root.bandits[ctx.seat]
        if len(root.bandits) == 1 or not own.visits:
            return own.actions[own.best()]
        # Where both move at once, always taking the best action could be exploited.
        return self._random.choices(own.actions, own.counts)[0]

    def _simulate(self, position: _Position, state: Any, depth: int, ctx: Any) -> None:
        path = []
        while True:
            choices = {seat: bandit.choose(self._c) for seat, bandit in position.bandits.items()}
            actions = tuple(position.bandits[seat].actions[choice] for seat, choice in choices.items())
            ctx.drew = False
            state, reward, done = ctx.step(state, actions if len(actions) > 1 else actions[0])
            path.append((position, choices, _lead(reward)))
            if done or len(path) == depth:
                break
            edge = *choices.values(), key(state) if ctx.drew else None
            if edge not in position.children:
                position.children[edge] = _Position(state, ctx, self._random)
                break
            position = position.children[edge]
        lead = 0.0 if done else self._worth(state, depth - len(path), ctx)
        for position, choices, reward in reversed(path):
            lead += reward
            for seat, choice in choices.items():
                position.bandits[seat].learn(choice, -lead if seat else lead)

    def _worth(self, state: Any, depth: int, ctx: Any) -> float:
        if self._value:
            first, second = self._value(state)
            return float(first - second)
        pick = self._random.choice
        lead = 0.0
        for _ in range(depth):
            if self._playout:
                action = self._playout(state, ctx)
            elif isinstance(ctx.turn(state), tuple | list):
                action = pick(ctx.actions(state, 0)), pick(ctx.actions(state, 1))
            else:
                action = pick(ctx.actions(state))
            state, reward, done = ctx.step(state, action)
            if type(reward) is not int:
                lead += _lead(reward)
            if done:
                break
        return lead
