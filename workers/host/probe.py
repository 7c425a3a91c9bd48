"""Random play that holds a simulator or an environment to its contract."""

import random
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from time import process_time
from typing import Any

import numpy as np

from pairsweep.workers.code.loader import Sources
from pairsweep.workers.host.messages import HAS_VALUE, Finding
from pairsweep.workers.players.agents.referee import Referee
from pairsweep.workers.players.agents.simulator import SimulatorWorld
from pairsweep.workers.players.agents.values import key, shown
from pairsweep.workers.players.agents.world import Broken
from pairsweep.workers.players.meter import unmetered
from pairsweep.workers.spec.faults import SetupFault, headline
from pairsweep.workers.spec.job import Lane
from pairsweep.workers.spec.text import counted

_SECONDS = 1.0
_LEAST_EPISODES = 5
_MOST_STEPS = 2000


class _Enough(Exception):
    pass


def _holds_generator(snapshot: Any) -> bool:
    if isinstance(snapshot, tuple | frozenset):
        return any(map(_holds_generator, snapshot))
    return snapshot is np.random.Generator


def _global_streams() -> dict[str, Hashable]:
    return {"random": random.getstate(), "numpy.random": key(np.random.get_state())}


class _Inspected:
    """A simulator whose every call is checked."""

    def __init__(self, world: SimulatorWorld) -> None:
        self._simulator = world.simulator
        self._model = world.model
        self._events: set[Hashable] = set()
        self.reused_event: Hashable = None
        self.has_value = callable(getattr(world.simulator, "value", None))

    def initial(self, chance: Any, *case: Any) -> Any:
        self._events = set()
        return self._own(self._simulator.initial(chance, *case))

    def actions(self, state: Any) -> Any:
        return self._unchanged("actions", state)

    def observe(self, state: Any, action: Any, chance: Any) -> Any:
        return self._unchanged("observe", state, action, chance)

    def step(self, state: Any, action: Any, chance: Any) -> Any:
        unused = [deepcopy(chance), deepcopy(chance)]
        result = self._unchanged("step", state, action, chance)
        self._own(result)
        for same_chance in unused:
            try:
                again = self._model.step(state, action, same_chance)
            except Exception as error:
                again = headline(error)
            if key(again) != key(result):
                raise Broken(
                    f"step does not repeat: the same state, action and chance gave {shown(result)}, then "
                    f"{shown(again)}. Take every draw from chance, and keep all that changes in the state, not on self."
                )
        events = {label for label in chance.streams if len(label) > 1}
        self.reused_event = self.reused_event or next(iter(events & self._events), None)
        self._events |= events
        return result

    def _unchanged(self, method: str, state: Any, *others: Any) -> Any:
        before = key(state)
        text = shown(state)
        streams = _global_streams() if method == "step" else None
        result = getattr(self._simulator, method)(state, *others)
        if streams:
            _refuse_global_draws(streams, 'chance("name")')
        if key(state) != before:
            raise Broken(f"{method} mutated its input state, from {text} to {shown(state)}. Change a copy instead.")
        return result

    def _own(self, value: Any) -> Any:
        if _holds_generator(key(value)):
            raise Broken("the state holds a generator, which shows agents the future. Call chance at every step.")
        return value


def _refuse_global_draws(before: dict[str, Hashable], instead: str) -> None:
    for module, state in _global_streams().items():
        if state != before[module]:
            raise Broken(f"it uses global randomness ({module}), which policies share. Draw from {instead}.")


@dataclass(frozen=True)
class _RandomPlay:
    lane: Lane
    seeds: Sequence[int]

    def findings(self, subject: str, referee: Referee) -> Iterator[Finding]:
        world = referee.world
        inspected = None
        if isinstance(world, SimulatorWorld):
            world.simulator = inspected = _Inspected(world)
        source = 'chance("name")' if inspected else "self.np_random, after super().reset(seed=seed)"
        played = {}
        ends_at = process_time() + _SECONDS
        for seed in self.seeds:
            played[seed] = self._episode(referee, seed, seed, source)
            if len(played) >= _LEAST_EPISODES and process_time() > ends_at:
                break
        self._require_repeats(referee, played, source)
        if len(self.seeds) > 1 and not self._seeds_differ(referee, played, source):
            raise Broken(f"different seeds do not differ: they all gave the same episodes. Draw from {source}.")
        steps = counted(sum(map(len, played.values())) - len(played), "step")
        yield Finding("ok", subject, f"{steps} of random play are valid; seeds repeat, and differ")
        if world.horizon is None and all(len(episode) > _MOST_STEPS for episode in played.values()):
            yield Finding("warning", subject, f"no episode ended in {_MOST_STEPS:,} random steps. Set max_steps.")
        if inspected and inspected.has_value:
            yield Finding("ok", subject, HAS_VALUE)
        if inspected and inspected.reused_event:
            text = "is called on several steps, and gives the same draws on each. A planner's model gives new ones."
            yield Finding("warning", subject, f"chance{inspected.reused_event} {text}")

    def _require_repeats(self, referee: Referee, played: dict[int, list[Hashable]], source: str) -> None:
        # Backwards, so that each episode follows another than it did before.
        for seed in list(played)[_LEAST_EPISODES - 1 :: -1]:
            again = self._episode(referee, seed, seed, source)
            if again != played[seed]:
                step = next(n for n, pair in enumerate(zip(again, played[seed], strict=False)) if pair[0] != pair[1])
                raise Broken(
                    f"the same seed does not repeat: with the same actions, seed {seed} went two ways at step "
                    f"{step}. Draw only from {source}, and keep nothing from one episode to the next."
                )

    def _seeds_differ(self, referee: Referee, played: dict[int, list[Hashable]], source: str) -> bool:
        """Whether any episode changes when its actions are tried on another seed."""
        others = [*self.seeds[1:], self.seeds[0]]
        return any(self._episode(referee, b, a, source) != played[a] for a, b in zip(played, others, strict=False))

    def _episode(self, referee: Referee, seed: int, choices: int, source: str) -> list[Hashable]:
        """What happened at each step, with actions that depend only on `choices`."""
        world = referee.world
        chooser = random.Random(choices)
        streams = _global_streams()
        steps: list[Hashable] = []
        referee.on_step = lambda step: steps.append(key((step.observation, step.state, step.action, step.reward)))
        referee.begin(seed)
        random_action = world.random_play(chooser)

        def decide(observation: Any) -> Any:
            if len(steps) == _MOST_STEPS:
                raise _Enough
            return random_action()

        answer = None
        with suppress(_Enough):
            answer = referee.answer(referee.play(decide, unmetered(self.lane)))
        _refuse_global_draws(streams, source)
        return [*steps, key((answer, world.state))]


def probe(lane: Lane, seeds: Sequence[int], sources: Sources) -> list[Finding]:
    """Play the lane's world at random on these seeds, and say what is wrong with it."""
    subject = lane.problem.place
    try:
        return list(_RandomPlay(lane, seeds).findings(subject, Referee(lane.problem, sources)))
    except (Broken, SetupFault) as fault:
        return [Finding("fault", subject, str(fault).removeprefix(f"{subject}: "))]
