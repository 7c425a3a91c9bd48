"""A plain network's deterministic actions for a batch, without what `predict` spends around its layers.

The arithmetic is the same, up to rounding. numpy's tanh is ten times as fast as PyTorch's on a CPU, and oneDNN
multiplies large matrices twice as fast as its default.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import SACPolicy
from stable_baselines3.td3.policies import TD3Policy

Layer = Callable[[Any], Any]
# From so many multiplications on, oneDNN repays its conversions.
_LARGE = 2**22


class Forward:
    def __init__(self, policy: Any, layers: list[Layer]) -> None:
        self._policy = policy
        self._layers = layers
        self._space = policy.action_space

    def __call__(self, observations: Any) -> Any:
        """The actions, or None if the network's output is not finite, which `predict` has its own ways with."""
        values = observations.reshape(len(observations), -1).astype(np.float32, copy=False)
        with np.errstate(all="ignore"):
            for layer in self._layers:
                values = layer(values)
        if not np.isfinite(values).all():
            return None
        if isinstance(self._space, spaces.Discrete):
            return values.argmax(axis=1)
        values = values.reshape(-1, *self._space.shape)
        if self._policy.squash_output:
            return self._policy.unscale_action(values)
        return values.clip(self._space.low, self._space.high)


def forward_of(model: Any) -> Forward | None:
    """None unless the model is one of the library's own multi-layer perceptrons, on the CPU."""
    policy = model.policy
    space = model.observation_space
    own_predict = getattr(model.predict, "__module__", "").startswith("stable_baselines3")
    flat = (
        isinstance(space, spaces.Box) and len(space.shape) < 3 and policy.features_extractor_class is FlattenExtractor
    )
    if not (own_predict and flat and isinstance(model.action_space, spaces.Discrete | spaces.Box)):
        return None
    modules = _modules(policy)
    layers = [layer for module in modules if (layer := _layer(module))]
    return Forward(policy, layers) if modules and len(layers) == len(modules) else None


def _modules(policy: Any) -> list[Any]:
    kind = type(policy)
    if kind is ActorCriticPolicy and not policy.use_sde:
        return [*policy.mlp_extractor.policy_net, policy.action_net]
    if kind is DQNPolicy:
        return list(policy.q_net.q_net)
    if kind is TD3Policy:
        return list(policy.actor.mu)
    if kind is SACPolicy and not policy.actor.use_sde:
        return [*policy.actor.latent_pi, policy.actor.mu, torch.nn.Tanh()]
    return []


def _layer(module: Any) -> Layer | None:
    kind = type(module)
    if kind is torch.nn.Tanh:
        return np.tanh
    if kind is torch.nn.ReLU:
        return partial(np.maximum, np.float32(0))
    if kind is torch.nn.Linear and module.bias is not None and module.weight.is_cpu:
        return _Linear(module) if module.weight.dtype == torch.float32 else None
    return None


class _Linear:
    def __init__(self, module: Any) -> None:
        self._weight = module.weight.detach()
        self._bias = module.bias.detach()
        self._matrix = self._weight.numpy().T
        self._offsets = self._bias.numpy()
        self._onednn = torch.backends.mkldnn.is_available()
        self._packed: Any = None

    def __call__(self, values: Any) -> Any:
        if not self._onednn or len(values) * self._matrix.size < _LARGE:
            product = values @ self._matrix
            product += self._offsets
            return product
        if self._packed is None:
            self._packed = self._weight.to_mkldnn()
        rows = torch.from_numpy(np.ascontiguousarray(values)).to_mkldnn()
        return torch.nn.functional.linear(rows, self._packed, self._bias).to_dense().numpy()
