"""PettingZoo's environments as games."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import parallel_to_aec

from pairsweep.workers.players.agents.values import shown
from pairsweep.workers.players.agents.world import ILLEGAL, Broken, as_reward
from pairsweep.workers.players.matches.contexts import EnvironmentContext
from pairsweep.workers.players.matches.game import Game, Legal, Seats, refuse_players
from pairsweep.workers.players.meter import Meter
from pairsweep.workers.spec.job import Lane, Problem


class ZooGame(Game):
    hidden = True
    # An agent sets this if it takes `action_masks`.
    masking = False

    def __init__(self, problem: Problem, target: Any) -> None:
        super().__init__(problem)
        if not callable(target):
            raise Broken(f"it is {shown(target)}, not a function or a class that makes an environment.")
        env = target(**deepcopy(problem.params))
        if not isinstance(env, AECEnv | ParallelEnv):
            raise Broken(f"it made {shown(env)}, not a PettingZoo environment.")
        self._env: Any = parallel_to_aec(env) if isinstance(env, ParallelEnv) else env
        self._agents = list(self._env.possible_agents)
        refuse_players(len(self._agents))
        # Only to try an agent's constructor: in a game it gets its own seat's.
        self.action_space = self._env.action_space(self._agents[0])
        self.observation_space = self._env.observation_space(self._agents[0])

    def start(self, seed: int, opening: str | None) -> str | None:
        self.points = [0.0, 0.0]
        self._env.reset(seed=seed)
        return opening

    def seats(self) -> Seats:
        env = self._env
        # An agent that is done takes one last, empty step.
        while env.agents and (env.terminations[env.agent_selection] or env.truncations[env.agent_selection]):
            env.step(None)
        return (self._agents.index(env.agent_selection),) if env.agents else ()

    def legal(self, seat: int) -> Legal:
        space = self._env.action_space(self._agents[seat])
        if not isinstance(space, Discrete):
            return None
        every = range(int(space.start), int(space.start + space.n))
        for source in self.view(seat):
            if isinstance(source, Mapping) and "action_mask" in source:
                if legal := [every[index] for index in np.flatnonzero(source["action_mask"])]:
                    return legal
                raise Broken("its action mask allows nothing, yet the game is not done.")
        return every

    def view(self, seat: int) -> tuple[Any, Mapping[str, Any]]:
        agent = self._agents[seat]
        return self._env.observe(agent), self._env.infos.get(agent, {})

    def play(self, actions: Sequence[Any]) -> None:
        self._env.step(actions[0])
        for seat, agent in enumerate(self._agents):
            self.points[seat] += as_reward(self._env.rewards.get(agent, 0))

    def attend(self, seat: int, info: Mapping[str, Any], legal: Legal) -> None:
        self.info = info
        if legal is not None and self.masking:
            space = self._env.action_space(self._agents[seat])
            self.mask = np.isin(np.arange(space.start, space.start + space.n), legal)

    def admit(self, seat: int, proposed: Any, legal: Legal) -> Any:
        if legal is not None:
            is_boxed = isinstance(proposed, np.ndarray) and proposed.size == 1
            return super().admit(seat, proposed.item() if is_boxed else proposed, legal)
        space = self._env.action_space(self._agents[seat])
        try:
            action = proposed if space.shape is None else np.asarray(proposed).astype(space.dtype, casting="same_kind")
            return action if space.contains(action) else ILLEGAL
        except (TypeError, ValueError):
            return ILLEGAL

    def expected(self, seat: int, legal: Legal) -> str:
        return super().expected(seat, legal) if legal else f"a member of {self._env.action_space(self._agents[seat])}"

    def context(self, lane: Lane, meter: Meter, policy_seed: int, seat: int) -> EnvironmentContext:
        ctx = EnvironmentContext(lane, meter, policy_seed, "max")
        ctx.attach(self._env.action_space(self._agents[seat]), self._env.observation_space(self._agents[seat]))
        return ctx
