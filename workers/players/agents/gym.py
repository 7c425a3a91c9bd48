"""A Gymnasium environment as a world."""

import inspect
import operator
import os
import re
from collections.abc import Callable
from contextlib import chdir, closing
from copy import copy, deepcopy
from random import Random
from typing import Any

import numpy as np

from pairsweep.workers.code.loader import Sources
from pairsweep.workers.players.agents.contexts import GymContext
from pairsweep.workers.players.agents.records import Record, record_in
from pairsweep.workers.players.agents.values import shown
from pairsweep.workers.players.agents.world import ILLEGAL, Broken, World, as_reward
from pairsweep.workers.spec.cases import case_for, short_seed
from pairsweep.workers.spec.faults import ProblemFault, SetupFault
from pairsweep.workers.spec.job import Problem
from pairsweep.workers.spec.targets import target_file

# `reset` is known to leave nothing behind in these. Any other environment is made anew for each episode.
_REUSABLE = ("gymnasium.envs.classic_control.", "gymnasium.envs.toy_text.")
# What `gymnasium.make` puts around those. The horizon does their job.
_IDLE_WRAPPERS = ("TimeLimit", "OrderEnforcing")


class GymWorld(World):
    context_type = GymContext

    def __init__(self, problem: Problem, sources: Sources) -> None:
        super().__init__(problem)
        try:
            import gymnasium
        except ModuleNotFoundError:
            raise ProblemFault(f'{problem.place}: Gymnasium is missing. pip install "pairsweep[gym]"') from None
        self._env: Any
        self._cases = sources.cases
        self._on_frame: Any = None
        self._substitutes: Any = None
        self._wrappers: list[Callable[[Any], Any]] = []
        self._record: Record | None = None
        self._name = name = problem.gymnasium or ""
        named = target_file(name) or (":" in name and not re.search(r"-v\d+$|/", name))
        self._factory = sources.problem_object(name) if named else None
        try:
            with sources.as_problem(name):
                self._home, self._env = os.getcwd(), self._make()
        except gymnasium.error.Error as error:
            mend = 'Give a registered id, "module:Id-v0" or "file.py:make".'
            unknown = isinstance(error, gymnasium.error.UnregisteredEnv)
            raise Broken(f"{error} {mend if unknown else ''}".strip()) from None
        if not isinstance(self._env, gymnasium.Env):
            raise Broken(f"it made {shown(self._env)}, not a single gymnasium.Env.")
        self.reusable = not named and ":" not in name and type(self._env.unwrapped).__module__.startswith(_REUSABLE)
        self._spaces = gymnasium.spaces
        self._name = name.rpartition(":")[2]  # its module has registered it by now
        self._take_spaces()
        self._take_bare_step()
        limits = [problem.max_steps, self._env.spec.max_episode_steps if self._env.spec else None]
        self.horizon = min(filter(None, limits), default=None)
        if not self.reusable:
            # Forked runners must not share whatever it has open.
            self.close()

    def _make(self) -> Any:
        import gymnasium

        params = deepcopy(self.problem.params)
        if self._on_frame and (not self._factory or "render_mode" in inspect.signature(self._factory).parameters):
            params["render_mode"] = "rgb_array"
        if self._factory is None:
            return gymnasium.make(self._name, **{"disable_env_checker": True} | params)
        if not callable(self._factory):
            raise Broken("it is an object. Name a class, or a function that makes the environment.")
        return self._factory(**params)

    def twin(self) -> "GymWorld":
        twin = copy(self)
        twin._env = twin.bare_step = None
        return twin

    def ask_of_env(self, question: Callable[[Any], bool]) -> bool:
        twin = self.twin()
        twin._renew()
        with closing(twin):
            return question(twin._env)

    def wrap(self, wrappers: list[Callable[[Any], Any]]) -> None:
        """Put a policy's wrappers around the environment. The rewards are still those beneath them."""
        self._wrappers = wrappers
        self.reusable = False
        self._renew()
        self.close()

    def film(self, on_frame: Callable[[Callable[[], Any], float], None]) -> None:
        self._on_frame = on_frame
        self.reusable = False
        self.bare_step = None

    def _renew(self) -> None:
        self.close()
        with chdir(self._home):
            self._env = self._make()
        if self._on_frame:
            from pairsweep.workers.players.agents.camera import Camera

            self._env = Camera(self._env, self._on_frame)
        self._record = record_in(self._env)
        if self._wrappers:
            self._put_on_wrappers()
        self._take_spaces()
        self._take_bare_step()

    def _take_bare_step(self) -> None:
        env = self._env
        while type(env).__name__ in _IDLE_WRAPPERS:
            env = env.env
        self.bare_step = env.step if self.reusable and env is env.unwrapped else None

    def _put_on_wrappers(self) -> None:
        import gymnasium

        if self.problem.max_steps:  # counted in the problem's steps, even if a wrapper skips some
            self._env = gymnasium.wrappers.TimeLimit(self._env, self.problem.max_steps)
        if not self._record:
            self._env = gymnasium.wrappers.RecordEpisodeStatistics(self._env, stats_key="problem_episode")
            self._record = record_in(self._env)
        for wrapper in self._wrappers:
            self._env = wrapper(self._env)
            if not isinstance(self._env, gymnasium.Env):
                raise SetupFault(f"wrappers: one returned {shown(self._env)}, not a gymnasium.Env.")

    def _take_spaces(self) -> None:
        self.action_space = space = self._env.action_space
        self.observation_space = self._env.observation_space
        discrete = isinstance(space, self._spaces.Discrete)
        self.choices = range(int(space.start), int(space.start + space.n)) if discrete else None
        self._box = isinstance(space, self._spaces.Box) and space.dtype.kind == "f"
        self._bounded = self._box and space.is_bounded()
        self.interval = (space.low.item(), space.high.item()) if self._bounded and space.shape == (1,) else None

    def close(self) -> None:
        env = self._env
        self._env = None
        if env is not None:
            env.close()

    def reset(self, seed: int) -> Any:
        if not self.reusable or self._env is None:
            self._renew()
            self.action_space.seed(seed + 2**64)
        self._seed = seed
        self._substitutes = None
        self.terminated = False
        if self._cases:
            result = self._env.reset(seed=short_seed(seed), options=case_for(self._cases, seed))
        else:
            result = self._env.reset(seed=seed)
        if type(result) is not tuple or len(result) != 2 or not isinstance(result[1], dict):
            raise Broken(f"reset returned {shown(result)}, not (observation, info).")
        observation, self.info = result
        self._paid = 0.0
        if self.masking:
            self._take_mask()
        return observation

    def _take_mask(self) -> None:
        try:
            masks = self._env.get_wrapper_attr("action_masks")
        except AttributeError:
            masks = self.info.get("action_mask", self.info.get("action_masks"))
        masks = masks() if callable(masks) else masks
        self.mask = None if masks is None else np.array(masks, dtype=bool)

    def admit(self, action: Any) -> Any:
        space = self.action_space
        try:
            if self.choices is not None:
                return index if (index := operator.index(action)) in self.choices else ILLEGAL
            if self._box:
                # `contains` would refuse float64 for a float32 space.
                array = np.asarray(action, space.dtype)
                inside = array.shape == space.shape and ((space.low <= array) & (array <= space.high)).all()
                if not inside or not (self._bounded or np.isfinite(array).all()):
                    return ILLEGAL
                return action if isinstance(action, np.ndarray) else np.asarray(action, float)
            return action if space.contains(action) else ILLEGAL
        except (TypeError, ValueError, OverflowError, RuntimeError):
            return ILLEGAL

    def admit_all(self, actions: Any) -> list[Any] | None:
        space = self.action_space
        if type(actions) is not np.ndarray or actions.shape[1:] != space.shape:
            return None
        if self.choices is not None and actions.dtype.kind in "iu":
            inside = self.choices.start <= actions.min() and actions.max() < self.choices.stop
            return actions.tolist() if inside else None
        if self._bounded and actions.dtype == space.dtype and ((space.low <= actions) & (actions <= space.high)).all():
            return list(actions.copy())
        return None

    def substitute(self, action: Any) -> Any:
        space = self.action_space
        if self._box and isinstance(action, np.ndarray | list | tuple):
            try:
                if (clipped := self.admit(np.clip(action, space.low, space.high))) is not ILLEGAL:
                    return clipped
            except (TypeError, ValueError):
                pass
        if self._substitutes is None:
            self._substitutes = deepcopy(space)
            self._substitutes.seed(self._seed + 2**65)
        return self._substitutes.sample()

    def step(self, action: Any) -> tuple[Any, Any, bool]:
        result = self._env.step(action)
        if type(result) is not tuple or len(result) != 5:
            raise Broken(f"step returned {shown(result)}, not (observation, reward, terminated, truncated, info).")
        observation, reward, self.terminated, truncated, self.info = result
        done = bool(self.terminated or truncated)
        if not self.reusable:
            observation, reward, done = self._as_recorded(observation, reward, done)
        if self.masking and not done:
            self._take_mask()
        return observation, reward, done

    def _as_recorded(self, observation: Any, reward: Any, done: bool) -> tuple[Any, float, bool]:
        """A step as the environment's record of whole episodes has it: unclipped, and not ended by a lost life."""
        record = self._record
        if record is None:
            return observation, self._settled(as_reward(reward), done), done
        reward = record.collect()
        self.new_life = False
        if self.terminated and record.key not in self.info:
            steps = record.steps
            next_life, info = self._env.reset()
            if record.steps >= steps > 0:  # or else that began a new episode
                self.info = info
                self.terminated = False
                self.new_life = True
                return next_life, reward + record.collect(), False
        return observation, reward, done

    def _settled(self, reward: float, done: bool) -> float:
        """A recorder of another kind only tells its total, so the last step pays the difference."""
        episode = self.info.get("episode") if done and self.problem.discount == 1 else None
        if isinstance(episode, dict) and "r" in episode:
            return as_reward(episode["r"]) - self._paid
        self._paid += reward
        return reward

    def expected(self) -> str:
        return f"an action in {self.action_space}"

    def equip(self, ctx: GymContext, *, used: bool) -> None:
        ctx.attach(self.action_space, self.observation_space)

    def random_play(self, chooser: Random) -> Callable[[], Any]:
        space = deepcopy(self.action_space)
        space.seed(chooser.getrandbits(64))
        return space.sample
