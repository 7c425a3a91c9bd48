"""A model as an agent: with its statistics, frames, recurrent state and masks, for one episode or for many."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from pairsweep.workers.players.agents.forms import parameters_of
from pairsweep.workers.players.agents.world import World
from pairsweep.workers.players.batches.lockstep import Decide, Seat, masks_of
from pairsweep.workers.players.batches.stacks import stacked
from pairsweep.workers.players.sb3.evidence import seems_normalised
from pairsweep.workers.players.sb3.frames import Frames
from pairsweep.workers.players.sb3.inputs import excuse
from pairsweep.workers.players.sb3.loading import parts
from pairsweep.workers.players.sb3.statistics import normalises, statistics_for
from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.spec.job import Job, Policy

_NO_MASKS = 'its model was trained with action masks, and the environment has no action_masks() or info["action_mask"].'


class Trained:
    takes_context = False
    sample = 0

    def __init__(self, policy: Policy, model: Any, params: dict[str, Any], world: World, job: Job) -> None:
        excuse(model)
        self.model = model
        self.keywords = {"deterministic": policy.deterministic} | params
        self._world = world
        self.masked = world.masking = "action_masks" in parameters_of(model.predict)
        given = getattr(world, "observation_space", model.observation_space)
        self.frames = Frames(given, model.observation_space)
        actions = getattr(world, "action_space", model.action_space)
        if _outline(actions) != _outline(model.action_space):
            raise SetupFault(f"its model chooses from {model.action_space}, and the problem takes {actions}.")
        self.statistics: Any = None
        if policy.normalize and not world.ask_of_env(partial(normalises, model=model)):
            checkpoint = job.home / policy.checkpoint if policy.checkpoint else None
            seems = partial(seems_normalised, world=world, seeds=job.layout.planned)
            self.statistics = model.get_vec_normalize_env() or statistics_for(model, checkpoint, seems)
        # Whether the statistics are of single frames, and not of their stack.
        self.normalises_first = bool(self.statistics) and _outline(self.statistics.observation_space) == _outline(given)
        if self.statistics and not self.normalises_first and self.frames.count == 1:
            raise SetupFault(
                f"its statistics are of {self.statistics.observation_space}, and the problem gives {given}."
            )

    @cached_property
    def forward(self) -> Callable[[Any], Any] | None:
        """A quicker `predict` for batches, if there is one for this model and these keywords."""
        from pairsweep.workers.players.sb3.forward import forward_of

        return forward_of(self.model) if self.keywords == {"deterministic": True} else None

    def fresh(self, ctx: Any, policy_seed: int) -> Callable[[Any], Any]:
        memory = _Memory(self, policy_seed, None)
        worlds = [self._world]
        return lambda observation: memory.act([observation], worlds)[0]

    def together(self, ctx: Any, policy_seed: int) -> Decide:
        memory = _Memory(self, policy_seed, self.forward)
        playing: list[Seat] = []

        def decide(seats: list[Seat]) -> Any:
            nonlocal playing
            if len(seats) < len(playing):
                memory.keep(np.isin([seat.index for seat in playing], [seat.index for seat in seats]))
            playing = seats
            return memory.act([seat.observation for seat in seats], [seat.world for seat in seats])

        return decide


def _outline(space: Any) -> dict[Any, Any]:
    return {name: (part.shape, getattr(part, "n", None)) for name, part in parts(space).items()}


class _Memory:
    """What a model carries from step to step, with a row for each episode that goes on."""

    def __init__(self, agent: Trained, policy_seed: int, forward: Callable[[Any], Any] | None) -> None:
        self._agent = agent
        self._forward = forward
        self._stacks: dict[Any, Any] = {}
        self._state: tuple[Any, ...] | None = None
        self._begun = False
        self._keywords = agent.keywords
        # DQN would draw once for all rows whether to explore, which would tie their scores together.
        self._epsilon = 0.0 if agent.keywords["deterministic"] else getattr(agent.model, "exploration_rate", 0.0)
        if self._epsilon:
            self._keywords = agent.keywords | {"deterministic": True}
            self._rng = np.random.default_rng(policy_seed)

    def keep(self, rows: Any) -> None:
        self._stacks = {name: stack[rows] for name, stack in self._stacks.items()}
        if self._state is not None:
            self._state = tuple(part[:, rows] for part in self._state)

    def act(self, observations: list[Any], worlds: list[World]) -> Any:
        starts = np.array([world.new_life for world in worlds]) if self._begun else np.ones(len(worlds), dtype=bool)
        seen = self._as_trained(stacked(observations), starts)
        quick = self._forward(seen) if self._forward else None
        if quick is not None and self._begun:
            return quick
        self._begun = True
        actions = self._predict(seen, starts, worlds)
        # The first step shows whether a hook or a patch makes `predict` act otherwise.
        if quick is not None and not np.allclose(quick, actions, rtol=1e-4, atol=1e-4):
            self._forward = None
        return actions

    def _predict(self, seen: Any, starts: Any, worlds: list[World]) -> Any:
        agent = self._agent
        keywords = self._keywords
        if agent.masked:
            keywords = keywords | {"action_masks": masks_of(worlds)}
            if keywords["action_masks"] is None:
                raise SetupFault(_NO_MASKS)
        actions, self._state = agent.model.predict(seen, state=self._state, episode_start=starts, **keywords)
        if self._epsilon:
            others = self._rng.integers(agent.model.action_space.n, size=len(actions))
            return np.where(self._rng.random(len(actions)) < self._epsilon, others, actions)
        return actions

    def _as_trained(self, observations: Any, starts: Any) -> Any:
        agent = self._agent
        if agent.normalises_first:
            observations = agent.statistics.normalize_obs(observations)
        if agent.frames.count > 1:
            for stack in self._stacks.values():
                stack[starts] = 0
            self._stacks = agent.frames.push(self._stacks, observations)
            observations = self._stacks.get(None, self._stacks)
        if agent.statistics and not agent.normalises_first:
            observations = agent.statistics.normalize_obs(observations)
        return observations
