"""The best possible agent for a tiny problem, by backward induction over every belief that it can reach.

It sees what any agent sees. Where the state is seen, each belief is a single state.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pairsweep.workers.players.agents.contexts import SimulatorContext
from pairsweep.workers.players.agents.simulator import SimulatorWorld
from pairsweep.workers.players.agents.values import key, listed
from pairsweep.workers.players.agents.world import world_fault
from pairsweep.workers.players.builtin.outcomes import Intractable, outcomes
from pairsweep.workers.spec.faults import SetupFault

# Outcomes listed, and branches weighed.
MAX_WORK = 2_000_000

# Beliefs and states are numbered. Each sight (an observation and the legal actions) leads to one belief.
_Branches = dict[Hashable, tuple[float, int]]


@dataclass
class Solution:
    value: float
    start: _Branches
    # For each step and belief: the best action, and where it leads.
    moves: list[dict[int, tuple[Any, _Branches]]]

    def __deepcopy__(self, memo: Any) -> "Solution":
        return self  # each rollout's params are copied, and nothing changes this


class Oracle:
    def __init__(self, solution: Solution) -> None:
        self._moves = iter(solution.moves)
        self._branches = solution.start

    def act(self, observation: Any, ctx: SimulatorContext) -> Any:
        _, belief = self._branches[key(observation), key(list(ctx.actions()))]
        action, self._branches = next(self._moves)[belief]
        return action


def solve(world: SimulatorWorld, sign: int) -> Solution:
    try:
        if world.problem.score:
            raise Intractable("it optimises the rewards, and this problem has its own score")
        return _Solver(world).solve(sign)
    except Intractable as error:
        raise SetupFault(f'"oracle" cannot solve {world.problem.simulator}: {error}.') from None
    except Exception as error:
        raise world_fault(world.problem, "while the oracle listed its outcomes", error) from error


class _Solver:
    def __init__(self, world: SimulatorWorld) -> None:
        if world.cases:
            raise SetupFault("the oracle solves from the simulator's own first states, so it cannot play cases.")
        self._world = world
        self._model = world.model
        self._work = 0
        self._numbers: dict[Hashable, int] = {}
        self._states: list[tuple[Any, Any]] = []
        self._belief_numbers: dict[Hashable, int] = {}
        self._beliefs: list[dict[int, float]] = []
        self._steps: dict[tuple[int, int], tuple[float, dict[tuple[Hashable, int], float]]] = {}
        self._options: dict[int, list[tuple[Any, float, _Branches]]] = {}

    def solve(self, sign: int) -> Solution:
        _, arrivals = self._list(lambda chance: self._arrive(self._model.initial(chance), 0, False, None, chance))
        start = self._split(arrivals.items())
        levels = [{belief for _, belief in start.values()}]
        while levels[-1] and len(levels) != self._world.horizon:
            options = (option for belief in levels[-1] for option in self._expand(belief))
            levels.append({belief for _, _, branches in options for _, belief in branches.values()})
        moves: list[dict[int, tuple[Any, _Branches]]] = []
        later: dict[int, float] = defaultdict(float)
        discount = self._world.problem.discount
        for level in reversed(levels):
            values = {}
            best = {}
            for belief in level:
                choices = self._expand(belief)
                worth = [sign * r + discount * sum(p * later[b] for p, b in to.values()) for _, r, to in choices]
                values[belief] = max(worth)
                best[belief] = choices[worth.index(values[belief])][::2]
            later = values
            moves.append(best)
        return Solution(sign * sum(p * later[belief] for p, belief in start.values()), start, moves[::-1])

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK:
            mend = "Make it smaller" if self._world.horizon else "Make it smaller, or set max_steps"
            raise Intractable(f"it has more than {MAX_WORK:,} outcomes to weigh. {mend}")

    def _expand(self, belief: int) -> list[tuple[Any, float, _Branches]]:
        """For each action: itself, its expected reward, and the beliefs that it leads to."""
        if belief not in self._options:
            weights = self._beliefs[belief]
            self._options[belief] = []
            for choice, action in enumerate(self._states[next(iter(weights))][1]):
                steps = [(weight, *self._step(state, choice)) for state, weight in weights.items()]
                arrivals = ((to, weight * p) for weight, _, found in steps for to, p in found.items())
                reward = sum(weight * reward for weight, reward, _ in steps)
                self._options[belief].append((action, reward, self._split(arrivals)))
        self._spend(sum(1 + len(branches) // 4 for _, _, branches in self._options[belief]))
        return self._options[belief]

    def _step(self, number: int, choice: int) -> tuple[float, dict[tuple[Hashable, int], float]]:
        if (number, choice) not in self._steps:
            state, actions = self._states[number]
            self._steps[number, choice] = self._list(partial(self._play, state, actions[choice]))
        return self._steps[number, choice]

    def _play(self, state: Any, action: Any, chance: Any) -> tuple[float, tuple[Hashable, int] | None]:
        state, reward, done = self._model.step(state, action, chance)
        return self._arrive(state, reward, done, action, chance)

    def _arrive(
        self, state: Any, reward: Any, done: bool, action: Any, chance: Any
    ) -> tuple[float, tuple[Hashable, int] | None]:
        if done:
            return float(reward), None
        name = key(state)
        number = self._numbers.setdefault(name, len(self._states))
        if number == len(self._states):
            self._states.append((state, listed(self._model.actions(state))))
        seen = key(self._model.observe(state, action, chance)) if self._world.hidden else name
        return float(reward), ((seen, key(list(self._states[number][1]))), number)

    def _list(self, draw: Any) -> tuple[float, dict[tuple[Hashable, int], float]]:
        """The expected reward, and the probability of each sight and state in which the episode goes on."""
        expected = 0.0
        arrivals: dict[tuple[Hashable, int], float] = defaultdict(float)
        for probability, (reward, arrival) in outcomes(draw):
            self._spend(4)
            expected += probability * reward
            if arrival:
                arrivals[arrival] += probability
        return expected, arrivals

    def _split(self, arrivals: Iterable[tuple[tuple[Hashable, int], float]]) -> _Branches:
        by_sight: dict[Hashable, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for (sight, state), probability in arrivals:
            self._spend(1)
            if probability:
                by_sight[sight][state] += probability
        branches = {}
        for sight, weights in by_sight.items():
            total = sum(weights.values())
            belief = {state: weight / total for state, weight in weights.items()}
            # The same belief is reached by many routes, with different rounding errors.
            name = frozenset((state, f"{weight:.10e}") for state, weight in belief.items())
            if (number := self._belief_numbers.setdefault(name, len(self._beliefs))) == len(self._beliefs):
                self._beliefs.append(belief)
            branches[sight] = total, number
        return branches
