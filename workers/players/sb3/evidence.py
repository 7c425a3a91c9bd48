"""Whether an off-policy model was trained on normalised observations, which its checkpoint does not say.

It holds two traces. One is a pair of observations: a raw one, and beside it either its normalised form or, without
VecNormalize, the next raw one. The other is the optimiser's record of its first layer, which shows how large each input
was. Both are weighed against a little random play.
"""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from copy import deepcopy
from itertools import cycle, islice
from random import Random
from typing import Any, NamedTuple

import numpy as np

from pairsweep.workers.players.agents.values import isolated
from pairsweep.workers.players.agents.world import World
from pairsweep.workers.players.batches.stacks import stacked
from pairsweep.workers.players.sb3.frames import Frames
from pairsweep.workers.players.sb3.loading import parts
from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.system.stopwatch import uncharged

_EPISODES = 12
_STEPS = 24
_TINY = 1e-6
# The log odds below which a model is cleared. A wrong refusal costs a line in the sweep, and a wrong pass a score.
_CLEARED = -5.0
# Up to so many numbers in an observation, steps are fitted with their products too.
_MOST_CURVED = 8
# A minibatch's gradient averages away a part of each input's spread, and leaves some such share of it.
_SHARES = (0.4, 0.55, 0.7, 0.85, 1.0, 1.2)


class Play(NamedTuple):
    """One entry of the observations of random play, with a row for each and a column for each number in it."""

    seen: Any
    first: Any
    # Those on either side of each step.
    before: Any
    after: Any


class EnvCopy:
    """A copy of an environment that the user's own code has made, with as much of a world as random play needs."""

    horizon = None

    def __init__(self, env: Any) -> None:
        self._env = deepcopy(env)
        self.observation_space = env.observation_space

    def twin(self) -> None:
        pass

    def close(self) -> None:
        """Closing the copy could close what it shares with the original."""

    def reset(self, seed: int) -> Any:
        return self._env.reset(seed=seed)[0]

    def step(self, action: Any) -> tuple[Any, Any, bool]:
        observation, reward, terminated, truncated, _ = self._env.step(action)
        return observation, reward, terminated or truncated

    def random_play(self, chooser: Random) -> Callable[[], Any]:
        self._env.action_space.seed(chooser.getrandbits(64))
        return lambda: self._env.action_space.sample()


def seems_normalised_in(model: Any, env: Any) -> bool:
    """As `seems_normalised`, in a copy of as many of an environment's wrappers as can be copied."""
    try:
        world = EnvCopy(env)
    except Exception:  # as a Monitor's open file cannot
        return _is_unmarked(model) if env is env.unwrapped else seems_normalised_in(model, env.env)
    return seems_normalised(model, world, range(_EPISODES))


def seems_normalised(model: Any, world: World | EnvCopy, seeds: Sequence[int]) -> bool:
    """Whether the checkpoint's traces leave it open that some entry of its observations was normalised."""
    if not _is_unmarked(model):
        return False
    with uncharged():
        played = _random_play(world, seeds)
    if not played:
        return False  # the world is broken, and a rollout will say how
    try:
        frames = Frames(getattr(world, "observation_space", model.observation_space), model.observation_space)
        episodes = [frames.of_episode(stacked(episode)) for episode in played]
        plays = {name: play_of([episode[name] for episode in episodes]) for name in _real_entries(model)}
        return any(_odds(model, name, play) > _CLEARED for name, play in plays.items())
    except (SetupFault, KeyError, TypeError, ValueError):  # the user's own code turns observations into something else
        return True


def _is_unmarked(model: Any) -> bool:
    """Whether it is an off-policy model that VecNormalize could have served."""
    return hasattr(model, "replay_buffer") and model._last_original_obs is not None and bool(_real_entries(model))


def _real_entries(model: Any) -> list[Any]:
    return [name for name, space in parts(model.observation_space).items() if space.dtype.kind == "f"]


def _odds(model: Any, name: Any, play: Play) -> float:
    scales = input_scales(model)
    odds = odds_of_scales(scales[name], play) if scales else 0.0
    if model._last_obs is not None:
        saved = zip(parts(model._last_original_obs)[name], parts(model._last_obs)[name], strict=True)
        odds += sum(odds_of_pair(raw.ravel(), last.ravel(), play) for raw, last in saved)
    return odds


def _random_play(world: World | EnvCopy, seeds: Sequence[int]) -> list[list[Any]]:
    """The observations of the openings of a few episodes."""
    episodes = []
    with closing(world.twin() or world) as twin:
        for number, seed in enumerate(islice(cycle(seeds[:_EPISODES]), _EPISODES)):
            observations = []
            with suppress(Exception):  # if it is a fault of the world's, a rollout will meet it and name it
                observations.append(isolated(twin.reset(seed)))
                choose = twin.random_play(Random(number))
                done = False
                while not done and len(observations) <= min(_STEPS, twin.horizon or _STEPS):
                    observation, _, done = twin.step(choose())
                    observations.append(isolated(observation))
            episodes.append(observations)
    return [episode for episode in episodes if len(episode) > 1]


def play_of(episodes: Sequence[Any]) -> Play:
    flat = [np.asarray(episode, float).reshape(len(episode), -1) for episode in episodes]
    return Play(
        seen=np.concatenate(flat),
        first=np.array([episode[0] for episode in flat]),
        before=np.concatenate([episode[:-1] for episode in flat]),
        after=np.concatenate([episode[1:] for episode in flat]),
    )


def input_scales(model: Any) -> dict[Any, Any]:
    """The root mean square of each input in recent training, by entry. Empty if the checkpoint does not show it."""
    from gymnasium.spaces import flatdim

    # The actor, or the Q-network. A features extractor of the user's may scale its inputs.
    network = next(iter(model.policy.children()))
    if not type(getattr(network, "features_extractor", None)).__module__.startswith("stable_baselines3"):
        return {}
    layers = (module for module in network.modules() if module is not network and hasattr(module, "bias"))
    squares = _mean_squares(next(layers, None), getattr(network, "optimizer", None) or model.policy.optimizer)
    sizes = {name: flatdim(space) for name, space in parts(model.observation_space).items()}
    if squares is None or squares.shape != (sum(sizes.values()),):
        return {}
    scales = np.split(squares.sqrt().cpu().numpy(), np.cumsum(list(sizes.values()))[:-1])
    return dict(zip(sizes, scales, strict=True))


def _mean_squares(layer: Any, optimiser: Any) -> Any:
    """A weight's gradient is its bias's times its input, and Adam keeps the mean square of both."""
    if hasattr(layer, "ra_var"):  # CrossQ's first layer keeps statistics of its own, which begin at 0 and 1
        return layer.ra_var + layer.ra_mean**2 if layer.ra_mean.any() else None
    if not hasattr(layer, "in_features"):
        return None
    weights, biases = (optimiser.state.get(part, {}).get("exp_avg_sq") for part in (layer.weight, layer.bias))
    if weights is None or biases is None or not biases.sum() > 0:
        return None
    return weights.sum(0) / biases.sum()


def odds_of_scales(scales: Any, play: Play) -> float:
    """The log odds that inputs of these sizes were normalised. Trained play may stray far from random play."""
    varies = (play.seen.std(axis=0) > _TINY) & (scales > _TINY)
    logs = np.log(scales[varies])
    seen = play.seen[:, varies]
    normalised = [_log_density(logs, np.log(share), 0.15) for share in _SHARES]
    raw = [_log_density(logs, np.log(np.hypot(seen.mean(axis=0), share * seen.std(axis=0))), 0.35) for share in _SHARES]
    return float(np.logaddexp.reduce(normalised) - np.logaddexp.reduce(raw))


def odds_of_pair(raw: Any, last: Any, play: Play) -> float:
    """The log odds that `last` is `raw` normalised, and neither the step after it nor an episode's start."""
    varies = (play.seen.std(axis=0) > _TINY) & (raw != last)
    if not varies.any():
        return -np.inf if (raw == last).all() else 0.0
    if _keeps_laws(raw, last, play.seen):
        return -np.inf
    raw = raw[varies]
    last = last[varies]
    seen, first, before, after = (values[:, varies] for values in play)
    mean = seen.mean(axis=0)
    standard = ((raw - mean) / seen.std(axis=0)).clip(-10, 10)
    normalised = np.logaddexp(_log_density(last, standard, 0.3), _log_density(last, 0, 1))
    # A step keeps some of each number's distance from its mean.
    kept = (((before - mean) * (after - mean)).mean(axis=0) / np.square(_size(before - mean))).clip(-1, 1)
    noise = _size(after - mean - kept * (before - mean)) + 0.1 * np.abs(raw - mean)
    stepped = _log_density(last, mean + kept * (raw - mean), noise)
    restarted = _log_density(last, first.mean(axis=0), first.std(axis=0) + _TINY)
    return float(normalised - np.logaddexp.reduce([stepped, restarted, _fitted_step(raw, last, before, after)]))


def _keeps_laws(raw: Any, last: Any, seen: Any) -> bool:
    """Whether `last` keeps some exact law of raw observations that normalising would break, as cos² + sin² = 1."""
    varies = seen.std(axis=0) > _TINY
    seen = seen[:, varies]
    mean = seen.mean(axis=0)
    spread = seen.std(axis=0)
    scaled = (np.vstack([seen, last[varies], (raw[varies] - mean) / spread]) - mean) / spread
    terms = np.hstack([scaled, scaled**2, np.ones((len(scaled), 1))])
    if terms.shape[1] > len(seen) / 3:
        return False
    _, sizes, directions = np.linalg.svd(terms[:-2], full_matrices=False)
    of_last, if_normalised = np.linalg.norm(terms[-2:] @ directions[sizes < 1e-4].T, axis=1)
    # Scaling magnifies the rounding of 32-bit numbers that vary little.
    return bool(if_normalised > 1e-2 and of_last < min(1e-2, 1e-4 * if_normalised))


def _fitted_step(raw: Any, last: Any, before: Any, after: Any) -> float:
    """The log density of a step by the dynamics that random play shows. It is sharp, so it can only clear a model."""
    spread = before.std(axis=0) + _TINY
    terms = (np.vstack([before, raw]) - before.mean(axis=0)) / spread
    if len(raw) <= _MOST_CURVED:
        rows, columns = np.triu_indices(len(raw))
        terms = np.hstack([terms, terms[:, rows] * terms[:, columns]])
    terms = np.hstack([terms, np.ones((len(terms), 1))])
    if terms.shape[1] > len(before) / 3:
        return -np.inf
    inverse = np.linalg.pinv(terms[:-1], 1e-4)
    errors = np.vstack([after, last]) / spread - terms @ inverse @ (after / spread)
    variances, directions = np.linalg.eigh(errors[:-1].T @ errors[:-1] / len(before))
    # Wider away from random play, and since a trained model's actions are more extreme.
    widths = 1.5 * np.sqrt((variances.clip(0) + _TINY) * (1 + np.square(terms[-1] @ inverse).sum()))
    return float(-np.log(widths * spread).sum() - np.square(errors[-1] @ directions / widths).sum() / 2)


def _size(values: Any) -> Any:
    return np.sqrt(np.square(values).mean(axis=0)) + _TINY


def _log_density(values: Any, centre: Any, spread: Any) -> float:
    """Student's t with 2 degrees of freedom, up to a constant for each value, so that no one outlier decides."""
    return float((-np.log(spread) - 1.5 * np.log1p(np.square((values - centre) / spread) / 2)).sum())
