"""Random play, the best constant action, and one-step greedy."""

from math import inf
from typing import Any

from pairsweep.workers.players.agents.contexts import GymContext, SimulatorContext
from pairsweep.workers.players.agents.gym import GymWorld
from pairsweep.workers.players.agents.referee import Referee
from pairsweep.workers.players.agents.simulator import SimulatorWorld
from pairsweep.workers.players.agents.values import isolated, key
from pairsweep.workers.players.builtin.planner import Belief, paced, positive
from pairsweep.workers.players.meter import unmetered
from pairsweep.workers.spec.faults import Failure, SetupFault
from pairsweep.workers.spec.job import OWN_SEEDS, Lane

MAX_CONSTANTS = 1000


def random_legal(observation: Any, ctx: SimulatorContext) -> Any:
    actions = ctx.actions()
    return actions[int(ctx.rng.random() * len(actions))]


def random_sample(observation: Any, ctx: GymContext) -> Any:
    return ctx.action_space.sample()


def _or_first(action: Any, legal: Any) -> Any:
    return action if key(action) in map(key, legal) else legal[0]


class Constant:
    """The same action at every step, or the first legal one where that is illegal."""

    def __init__(self, action: Any) -> None:
        self._action = action

    def act(self, observation: Any, ctx: Any) -> Any:
        return _or_first(self._action, ctx.actions()) if isinstance(ctx, SimulatorContext) else self._action


def best_constant(referee: Referee, lane: Lane, sign: int, episodes: int) -> Any:
    world = referee.world
    seeds = range(OWN_SEEDS, OWN_SEEDS + positive("episodes", episodes))

    def value(action: Any) -> float:
        def decide(observation: Any) -> Any:
            return _or_first(action, world.legal) if isinstance(world, SimulatorWorld) else action

        total = 0.0
        for seed in seeds:
            referee.begin(seed)
            try:
                answer = referee.answer(referee.play(decide, unmetered(lane)))
            except Failure:  # it never ends the episode
                return -inf
            total += sign * float(answer["score"] if isinstance(answer, dict) else answer)
        return total

    return max(_constants(referee, seeds), key=value)


def _constants(referee: Referee, seeds: range) -> list[Any]:
    """The actions to try: those that are legal at the start of some episode."""
    world = referee.world
    candidates: dict[Any, Any] = {}

    def add(actions: Any) -> None:
        candidates.update((key(action), isolated(action)) for action in actions[: MAX_CONSTANTS + 1])

    if isinstance(world, GymWorld):
        if world.choices is None:
            raise SetupFault(f'"constant" cannot search {world.action_space}. Give it params = {{ action = ... }}.')
        add(world.choices)
    elif isinstance(world, SimulatorWorld):
        for seed in seeds:
            referee.begin(seed)
            add(world.legal)
    if len(candidates) > MAX_CONSTANTS:
        raise SetupFault(f'"constant" tries at most {MAX_CONSTANTS:,} actions. Give it params = {{ action = ... }}.')
    return list(candidates.values())


class Greedy:
    """The action with the best immediate reward, from up to `samples` draws of each."""

    def __init__(self, hidden: bool, samples: int = 20, particles: int = 200) -> None:
        self._belief = Belief(hidden, particles)
        self._samples = positive("samples", samples)

    def act(self, observation: Any, ctx: SimulatorContext) -> Any:
        states = self._belief.update(observation, ctx)
        actions = ctx.actions()
        sign = 1 if ctx.objective == "max" else -1
        generator: Any = ctx.rng.bit_generator
        totals = [0.0] * len(actions)
        counts = [0] * len(actions)
        if states:
            for number in paced(ctx, self._samples * len(actions)):
                sample, choice = divmod(number, len(actions))
                # Every action meets the same draws, so that few samples are enough to rank them.
                if choice == 0:
                    luck = generator.advance(2**64).state
                generator.state = luck
                totals[choice] += sign * ctx.step(states[sample % len(states)], actions[choice])[1]
                counts[choice] += 1
        return actions[max(range(len(actions)), key=lambda i: totals[i] / counts[i] if counts[i] else -inf)]
