"""UCT (Kocsis and Szepesvári, 2006) and POMCP (Silver and Veness, 2010), which is UCT over histories."""

from collections.abc import Hashable
from dataclasses import dataclass
from math import inf, log, sqrt
from random import Random
from typing import Any

from pairsweep.workers.players.agents.contexts import SimulatorContext
from pairsweep.workers.players.agents.values import key
from pairsweep.workers.players.builtin.leaves import Leaves
from pairsweep.workers.players.builtin.planner import Belief, paced, positive

UNBUDGETED_SIMULATIONS = 200


class Bandit:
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
        self.children: dict[tuple[int, Hashable], Bandit] = {}

    def choose(self, c: float) -> int:
        if self.visits < len(self.actions):
            return self.visits
        # Scaled by the returns seen, so that `c` means the same for any size of reward.
        bonus = c * (self.high - self.low or 1.0) * sqrt(log(self.visits))
        scores = [value + bonus / sqrt(count) for value, count in zip(self.values, self.counts, strict=True)]
        return scores.index(max(scores))

    def best(self) -> int:
        tried = [choice for choice, count in enumerate(self.counts) if count]
        return max(tried, key=lambda choice: (self.counts[choice], self.values[choice]), default=0)

    def learn(self, choice: int, value: float) -> None:
        self.visits += 1
        self.counts[choice] += 1
        self.values[choice] += (value - self.values[choice]) / self.counts[choice]
        self.low = min(self.low, value)
        self.high = max(self.high, value)


@dataclass(eq=False)
class Uct:
    """One new node for each simulation, and `Leaves` beyond it."""

    hidden: bool
    c: float = 0.7
    depth: int = 50
    simulations: int | None = None
    playout: Any = None
    value: Any = None
    keep_tree: bool = False

    def __post_init__(self) -> None:
        self.c = float(self.c)
        self.depth = positive("depth", self.depth)
        self._limit = None if self.simulations is None else positive("simulations", self.simulations)
        self._leaves = Leaves(self.playout, self.value)
        if type(self.keep_tree) is not bool:
            raise ValueError(f"keep_tree must be true or false, not {self.keep_tree!r}")
        # The subtrees under the last action taken, by what may be seen next.
        self._kept: dict[Hashable, Bandit] = {}

    def act(self, observation: Any, ctx: SimulatorContext) -> Any:
        return self._search(observation, [observation], ctx)

    def _search(self, observation: Any, states: list[Any], ctx: SimulatorContext) -> Any:
        if not ctx.history:
            self._random = Random(int(ctx.rng.integers(2**63)))
        root = self._root(observation, ctx)
        depth = min(self.depth, ctx.steps_left or self.depth)
        limit = self._limit or (None if ctx.budget else UNBUDGETED_SIMULATIONS)
        last = depth == ctx.steps_left
        if states:
            for number in paced(ctx, limit):
                self._simulate(root, states[number % len(states)], depth, last, ctx)
        best = root.best()
        if self.keep_tree:
            self._kept = {seen: child for (choice, seen), child in root.children.items() if choice == best}
        return root.actions[best]

    def _root(self, observation: Any, ctx: SimulatorContext) -> Bandit:
        kept = self._kept and self._kept.get(key((observation, ctx.actions()) if self.hidden else observation))
        return kept or Bandit(ctx.actions(), self._random)

    def _simulate(self, node: Bandit, state: Any, depth: int, last: bool, ctx: SimulatorContext) -> None:
        """Descend from `node` for at most `depth` steps. `last` is whether the episode ends there."""
        path = []
        while True:
            choice = node.choose(self.c)
            action = node.actions[choice]
            state, reward, done = ctx.step(state, action)
            path.append((node, choice, reward))
            if done or len(path) == depth:
                break
            edge = choice, key((ctx.observe(state, action), ctx.actions(state)) if self.hidden else state)
            if edge not in node.children:
                node.children[edge] = Bandit(ctx.actions(state), self._random)
                break
            node = node.children[edge]
        value = 0.0 if done else self._leaves.worth(state, depth - len(path), last, ctx, self._random)
        sign = 1 if ctx.objective == "max" else -1
        for node, choice, reward in reversed(path):
            value = reward + ctx.discount * value
            node.learn(choice, sign * value)


@dataclass(eq=False)
class Pomcp(Uct):
    particles: int = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        self._belief = Belief(self.hidden, self.particles)

    def act(self, observation: Any, ctx: SimulatorContext) -> Any:
        return self._search(observation, self._belief.update(observation, ctx), ctx)
