"""The forms that an agent can take, each turned into a fresh `decide(observation)` for every rollout."""

import inspect
import sys
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from pairsweep.workers.players.agents.fresh_copies import FreshCopies
from pairsweep.workers.players.agents.values import isolated
from pairsweep.workers.players.agents.world import World
from pairsweep.workers.spec.faults import SetupFault, headline
from pairsweep.workers.spec.job import Policy

_SPACES = ("action_space", "observation_space")


def parameters_of(function: Any) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # compiled functions may have none
        return {}


def _complaint(function: Any, *args: Any, **kwargs: Any) -> str | None:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError as error:
        return str(error)
    except ValueError:
        pass
    return None


class Agent:
    """A class is constructed for each rollout. Anything else is restored to how it was when loaded."""

    def __init__(self, policy: Policy, target: Any, params: dict[str, Any], world: World) -> None:
        self._world = world
        self._class = target if inspect.isclass(target) else None
        self._class_params, self._params = (params, {}) if self._class else ({}, params)
        if self._class:
            example = self._first_instance(policy, target, params, world)
        else:
            example = self._first_copy(policy, target)
        # One of its kind, which never plays.
        self.example = example
        self._method = next((name for name in ("act", "predict") if callable(getattr(example, name, None))), None)
        self._inspect(getattr(example, self._method) if self._method else example, policy)
        world.masking = self.takes_masks
        self._resets = callable(reset := getattr(example, "reset", None)) and not _complaint(reset)
        module = sys.modules.get(getattr(example, "__module__", ""))
        self._global_spaces = _spaces_among(vars(module)) if module else []

    def _first_instance(self, policy: Policy, target: Any, params: dict[str, Any], world: World) -> Any:
        self._wanted = [n for n in _SPACES if n in parameters_of(target) and n not in params and hasattr(world, n)]
        if complaint := _complaint(target, **params, **dict.fromkeys(self._wanted)):
            raise SetupFault(f"cannot construct {policy.target} from its params: {complaint}.")
        return self._construct(lambda name: deepcopy(getattr(world, name)))

    def _first_copy(self, policy: Policy, target: Any) -> Any:
        if inspect.ismethod(target) and target.__name__ == "predict":
            target = target.__self__
        try:
            self._copies = FreshCopies(target)
            return self._copies.restore()
        except Exception as error:
            mend = "Name a class instead, which is constructed for each rollout."
            raise SetupFault(f"cannot make fresh copies of {policy.target} ({headline(error)}). {mend}") from None

    def _inspect(self, call: Any, policy: Policy) -> None:
        if not callable(call):
            raise SetupFault(f"{policy.target} is not an agent: a function, or something with act() or predict().")
        parameters = parameters_of(call)
        names = set(list(parameters)[1:]) - self._params.keys()
        open_ended = self._method == "predict" and any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        if "deterministic" in names or open_ended:
            self._params = {"deterministic": policy.deterministic} | self._params
        recurrent = ("state", "episode_start") if self._method == "predict" else ()
        self._recurrent = [name for name in recurrent if name in names]
        self.takes_context = "ctx" in names
        self.takes_info = "info" in names
        self.takes_masks = "action_masks" in names
        offered = dict.fromkeys([*self._recurrent, *names & {"ctx", "info", "action_masks"}])
        if complaint := _complaint(call, None, **self._params, **offered):
            hint = " The context must be named ctx." if "missing" in complaint and not self.takes_context else ""
            shape = f"{policy.target}{'.' + self._method if self._method else ''}{inspect.signature(call)}"
            raise SetupFault(f"cannot call {shape} with an observation and its params: {complaint}.{hint}")

    def _construct(self, space: Callable[[str], Any]) -> Any:
        assert self._class
        return self._class(**deepcopy(self._class_params), **{name: space(name) for name in self._wanted})

    def fresh(self, ctx: Any, policy_seed: int) -> Callable[[Any], Any]:
        call = self.for_rows(ctx, policy_seed, 1)
        if self.takes_info:
            call = partial(_with_info, call, self._world)
        if self.takes_masks:
            call = partial(_with_masks, call, self._world)
        return call

    def for_rows(self, ctx: Any, policy_seed: int, rows: int) -> Callable[..., Any]:
        """A fresh agent for so many episodes at once. The caller gives it any `info` and `action_masks`."""
        agent = self._construct(partial(getattr, ctx)) if self._class else self._copies.restore()
        for number, space in enumerate(self._global_spaces + _spaces_among(getattr(agent, "__dict__", {}))):
            space.seed(policy_seed + ((number + 3) << 66))
        if self._resets:
            agent.reset()
        call = getattr(agent, self._method) if self._method else agent
        keywords = deepcopy(self._params) if self._params else {}
        if self.takes_context:
            keywords["ctx"] = ctx
        if keywords:
            call = partial(call, **keywords)
        return _Predictor(call, self._recurrent, rows) if self._method == "predict" else call


def _with_info(call: Any, world: World, observation: Any, **keywords: Any) -> Any:
    return call(observation, info={name: isolated(value) for name, value in world.info.items()}, **keywords)


def _with_masks(call: Any, world: World, observation: Any, **keywords: Any) -> Any:
    return call(observation, action_masks=world.mask, **keywords)


def _spaces_among(variables: Mapping[str, Any]) -> list[Any]:
    """The Gymnasium spaces that an agent made for itself, which it may sample from."""
    if not variables or not (gymnasium := sys.modules.get("gymnasium")):
        return []
    found = (value.action_space if isinstance(value, gymnasium.Env) else value for value in variables.values())
    return [value for value in found if isinstance(value, gymnasium.Space)]


class _Predictor:
    """The Stable-Baselines3 convention: predict(observation, state, episode_start) -> (action, state)."""

    def __init__(self, predict: Any, recurrent: list[str], rows: int) -> None:
        self._rows = rows
        self._predict = predict
        self._recurrent = recurrent
        self._memory: dict[str, Any] = {"state": None, "episode_start": np.ones(rows, bool)}

    def __call__(self, observation: Any, **keywords: Any) -> Any:
        answer = self._predict(observation, **keywords, **{name: self._memory[name] for name in self._recurrent})
        action, state = answer if type(answer) is tuple and len(answer) == 2 else (answer, None)
        self._memory = {"state": state, "episode_start": np.zeros(self._rows, bool)}
        return action
