"""Refusing a model that is handed raw observations and was trained on normalised ones, wherever it is loaded or kept.

Every model is noted as it loads. If it may have been trained so, statistics must be seen at work, and its first inputs
must differ from what a Gymnasium environment had just returned. It is judged after the turn, off the policy's clock.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from copy import copy, deepcopy
from dataclasses import dataclass, field
from functools import partial, wraps
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from pairsweep.workers.players.sb3.loading import parts
from pairsweep.workers.players.sb3.statistics import given_none, normalises, refuse_fresh, unseen, was_normalised
from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.spec.job import Policy
from pairsweep.workers.system.patches import after_import, patch

_MOST_SIGHTINGS = 16


class Returned(NamedTuple):
    """An environment's own observation, what its wrappers made of it, and the outermost of those."""

    observation: Any
    wrapped: Any
    env: Any


@dataclass
class Suspect:
    """A checkpoint, however often it is loaded."""

    model: Any
    hooks: ExitStack = field(default_factory=ExitStack)
    # Each is an observation before and after the wrappers, and the model's next input.
    sightings: list[tuple[Any, Any]] = field(default_factory=list)
    latest: Returned | None = None
    # The process that last used it. A host may try a model that some of its runners never use.
    used_by: int = 0


class Taps:
    """Hears every `reset` and `step`. Classes are changed, since a policy may copy an environment."""

    def __init__(self) -> None:
        self.latest: Returned | None = None
        # The statistics of each VecNormalize that was at work, and whether one was for rewards only.
        self.statistics: set[Any] = set()
        self.rewards_only = False
        self._undo = ExitStack()
        self._kinds: set[type] = set()
        self._tap(sys.modules["stable_baselines3.common.vec_env"].VecNormalize, "normalize_obs", self._hear_statistics)

    def cover(self) -> None:
        """Tap the classes of environments that have been defined by now."""
        for kind in set(_subclasses(sys.modules["gymnasium"].Env)) - self._kinds:
            self._kinds.add(kind)
            for name in {"reset", "step"} & vars(kind).keys():
                self._tap(kind, name, self._hear)

    def _tap(self, kind: type, name: str, hear: Callable[[Any, Any], None]) -> None:
        method = vars(kind)[name]

        @wraps(method)
        def tapped(owner: Any, *args: Any, **keywords: Any) -> Any:
            result = method(owner, *args, **keywords)
            hear(owner, result)
            return result

        if isinstance(method, type(tapped)):
            patch(kind, name, tapped)
            self._undo.callback(patch, kind, name, method)

    def _hear(self, env: Any, result: Any) -> None:
        if not (isinstance(result, tuple) and result):
            return
        if env.unwrapped is env:
            self.latest = Returned(result[0], result[0], env)
        elif self.latest:
            self.latest = Returned(self.latest.observation, result[0], env)

    def _hear_statistics(self, wrapper: Any, _: Any) -> None:
        if wrapper.norm_obs:
            self.statistics.update(parts(wrapper.obs_rms).values())
        else:
            self.rewards_only = True

    def close(self) -> None:
        self._undo.close()


# By checkpoint. None once it needs no more watching.
_suspects: dict[str, Suspect | None] = {}
_taps: Taps | None = None


def _subclasses(kind: Any) -> Iterator[type]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def note_loads() -> None:
    """From now on, watch each model that this process loads."""
    after_import("stable_baselines3", _tap_load)


def _tap_load(library: ModuleType) -> None:
    base = library.common.base_class.BaseAlgorithm
    load = base.load.__func__
    set_parameters = base.set_parameters

    @wraps(load)
    def load_and_watch(*args: Any, **keywords: Any) -> Any:
        model = load(*args, **keywords)
        _watch(model)
        return model

    @wraps(set_parameters)
    def set_and_watch(model: Any, load_path_or_dict: Any, *args: Any, **keywords: Any) -> None:
        set_parameters(model, load_path_or_dict, *args, **keywords)
        if not isinstance(load_path_or_dict, dict):
            # It shares the model's network, and has the traces that only `load` would restore.
            as_saved = copy(model)
            vars(as_saved).update(library.common.save_util.load_from_zip_file(load_path_or_dict, device="cpu")[0] or {})
            _watch(as_saved)

    patch(base, "load", classmethod(load_and_watch))
    patch(base, "set_parameters", set_and_watch)


def _checkpoint_of(model: Any) -> str:
    saved = [np.asarray(values).tobytes() for values in parts(model._last_obs).values()]
    return repr((type(model), model.start_time, model.num_timesteps, hash(tuple(saved))))


def _watch(model: Any) -> None:
    if model._last_original_obs is None or not _entries(model):
        return
    checkpoint = _checkpoint_of(model)
    if not (suspect := _suspects.setdefault(checkpoint, Suspect(model))):
        return
    # Every way of using a model leads through one of these.
    extractor = sys.modules["stable_baselines3.common.torch_layers"].BaseFeaturesExtractor
    for module in set(_outermost(model.policy, extractor)):
        suspect.hooks.enter_context(module.register_forward_pre_hook(partial(_sight, checkpoint)))


def _outermost(module: Any, kind: type) -> list[Any]:
    if isinstance(module, kind):
        return [module]
    return [found for child in module.children() for found in _outermost(child, kind)]


def _entries(model: Any) -> list[Any]:
    """The entries of its observations that VecNormalize could have changed. An image of bytes is past that."""
    spaces = parts(model.observation_space)
    return [name for name, space in spaces.items() if hasattr(space, "low") and space.dtype != np.uint8]


def excuse(model: Any) -> None:
    """Stop watching a model whose statistics are seen to in another way."""
    _close(_checkpoint_of(model))


def _close(checkpoint: str) -> None:
    if suspect := _suspects.get(checkpoint):
        suspect.hooks.close()
        _suspects[checkpoint] = None


def _sight(checkpoint: str, _: Any, inputs: tuple[Any, ...]) -> None:
    global _taps
    suspect = _suspects.get(checkpoint)
    if not (suspect and inputs) or len(suspect.sightings) == _MOST_SIGHTINGS:
        return
    suspect.used_by = os.getpid()
    _taps = _taps or Taps()
    if not _taps.latest:
        _taps.cover()
    elif _taps.latest is not suspect.latest:
        suspect.latest = _taps.latest
        given = {name: tensor.detach().clone() for name, tensor in parts(inputs[0]).items()}
        suspect.sightings.append((deepcopy((_taps.latest.observation, _taps.latest.wrapped)), given))


def refuse_raw_inputs(policy: Policy) -> None:
    """Judge the models that a policy has been seen to use, and stop watching them. Raises `SetupFault`."""
    global _taps
    if not _taps:
        return
    used = {name: suspect for name, suspect in _suspects.items() if suspect and suspect.used_by == os.getpid()}
    # The first input of all comes before the taps, so an episode of one step shows none.
    seen = {name: suspect for name, suspect in used.items() if suspect.sightings or not _taps.latest}
    if not seen:
        return
    taps, _taps = _taps, None
    taps.close()
    for checkpoint, suspect in seen.items():
        if policy.normalize and not taps.rewards_only:
            try:
                _judge(suspect, taps)
            except SetupFault as fault:
                raise SetupFault(f"{policy.place}: {fault}") from None
        _close(checkpoint)


def _judge(suspect: Suspect, taps: Taps) -> None:
    from pairsweep.workers.players.sb3.evidence import seems_normalised_in

    model = suspect.model
    if suspect.latest and normalises(suspect.latest.env, model):
        return
    unchanged = [_is_unchanged(raw, [given[name] for name in _entries(model)]) for raw, given in suspect.sightings]
    if taps.statistics and unchanged.count(True) <= unchanged.count(False):
        refuse_fresh(taps.statistics, model)
        return
    proven = was_normalised(model)
    if not suspect.latest:
        raise unseen(proven)
    if proven or seems_normalised_in(model, suspect.latest.env):
        raise given_none(proven)


def _is_unchanged(observation: Any, entries: list[Any]) -> bool | None:
    """Whether each entry of a model's input holds some number of the observation. None if only zeros could show it."""
    numbers = _numbers(observation)
    numbers = numbers[numbers != 0]
    entries = [entry.float().cpu().numpy() for entry in entries if entry.any()]
    if not (len(numbers) and entries):
        return None
    return all(np.isin(entry, numbers).any() for entry in entries)


def _numbers(value: Any) -> Any:
    if isinstance(value, dict | tuple):
        inner = value.values() if isinstance(value, dict) else value
        return np.concatenate([np.zeros(0, np.float32), *map(_numbers, inner)])
    try:
        return np.asarray(value, np.float32).ravel()
    except (TypeError, ValueError):
        return np.zeros(0, np.float32)
