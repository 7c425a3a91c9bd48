"""UCT (Kocsis and Szepesvári, 2006) and POMCP (Silver and Veness, 2010), which is UCT over histories."""

from collections.abc import Hashable
from math import inf, log, sqrt
from random import Random
from typing import Any

from pairsweep.workers.players.agents.contexts import SimulatorContext
from pairsweep.workers.players.agents.values import key
from pairsweep.workers.players.builtin.planner import Belief, paced, positive

_UNBUDGETED_SIMULATIONS = 200


class _Node:
    """A history. Values are mean returns, and `low` and `high` the range of returns seen from here."""

    __slots__ = ("actions", "children", "counts", "high", "low", "values", "visits")

    def __init__(self, actions: Any, random: Random) -> None:
        self.actions = list(actions)
        random.shuffle(self.actions)
        self.counts = [0] * len(self.actions)
        self.values = [0.0] * len(self.actions)
        self.visits = 0
        self.low = inf
        self.high = -inf
        self.children: dict[tuple[int, Hashable], _Node] = {}

    def choose(self, c: float) -> int:
        if self.visits < len(self.actions):
            return self.visits
        # Scaled by the returns seen, so that `c` means the same for any size of reward.
        bonus = c * (self.high - self.low or 1.0) * sqrt(log(self.visits))
        scores = [value + bonus / sqrt(count) for value, count in zip(self.values, self.counts, strict=True)]
        return scores.index(max(scores))

    def learn(self, choice: int, value: float) -> None:
        self.visits += 1
        self.counts[choice] += 1
        self.values[choice] += (value - self.values[choice]) / self.counts[choice]
        self.low = min(self.low, value)
        self.high = max(self.high, value)


class Uct:
    """A new tree for each decision, one new node for each simulation, and random play beyond it."""

    def __init__(self, hidden: bool, c: float = 0.7, depth: int = 50, simulations: int | None = None) -> None:
        self._hidden = hidden
        self._c = float(c)
        self._depth = positive("depth", depth)
        self._limit = None if simulations is None else positive("simulations", simulations)

    def act(self, observation: Any, ctx: SimulatorContext) -> Any:
        return self._search([observation], ctx)

    def _search(self, states: list[Any], ctx: SimulatorContext) -> Any:
        if not ctx.history:
            self._random = Random(int(ctx.rng.integers(2**63)))
        root = _Node(ctx.actions(), self._random)
        depth = min(self._depth, ctx.steps_left or self._depth)
        limit = self._limit or (None if ctx.budget else _UNBUDGETED_SIMULATIONS)
        if states:
            for number in paced(ctx, limit):
                self._simulate(root, states[number % len(states)], depth, ctx)
        tried = [choice for choice, count in enumerate(root.counts) if count]
        return root.actions[max(tried, key=lambda choice: (root.counts[choice], root.values[choice]), default=0)]

    def _simulate(self, node: _Node, state: Any, depth: int, ctx: SimulatorContext) -> None:
        path = []
        value = 0.0
        while True:
            choice = node.choose(self._c)
            action = node.actions[choice]
            state, reward, done = ctx.step(state, action)
            path.append((node, choice, reward))
            if done or len(path) == depth:
                break
            edge = choice, key((ctx.observe(state, action), ctx.actions(state)) if self._hidden else state)
            if edge not in node.children:
                node.children[edge] = _Node(ctx.actions(state), self._random)
                value = self._roll_out(state, depth - len(path), ctx)
                break
            node = node.children[edge]
        sign = 1 if ctx.objective == "max" else -1
        for node, choice, reward in reversed(path):
            value = reward + ctx.discount * value
            node.learn(choice, sign * value)

    def _roll_out(self, state: Any, depth: int, ctx: SimulatorContext) -> float:
        total = 0.0
        weight = 1.0
        random = self._random.random
        for _ in range(depth):
            actions = ctx.actions(state)
            state, reward, done = ctx.step(state, actions[int(random() * len(actions))])
            total += weight * reward
            weight *= ctx.discount
            if done:
                break
        return total


class Pomcp(Uct):
    def __init__(
        self, hidden: bool, c: float = 0.7, depth: int = 50, simulations: int | None = None, particles: int = 200
    ) -> None:
        super().__init__(hidden, c, depth, simulations)
        self._belief = Belief(hidden, particles)

    def act(self, observation: Any, ctx: SimulatorContext) -> Any:
        return self._search(self._belief.update(observation, ctx), ctx)
