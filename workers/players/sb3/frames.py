"""Stacking frames as `VecFrameStack` does, for a model whose observation space shows that it was trained so."""

from importlib import import_module
from math import prod
from typing import Any

import numpy as np

from pairsweep.workers.players.sb3.loading import parts
from pairsweep.workers.spec.faults import SetupFault


class Frames:
    def __init__(self, given: Any, trained: Any) -> None:
        """Raises `SetupFault` unless the `trained` space is the `given` one, or a stack of it."""
        self.count = 1
        # For each entry of an observation, the axis that it is stacked on.
        self._axes: dict[Any, int] = {}
        ours = parts(given)
        theirs = parts(trained)
        if ours.keys() != theirs.keys() or not self._fit(ours, theirs):
            mend = "If it was trained under wrappers, list them under `wrappers`."
            raise SetupFault(
                f"its model was trained on {_brief(trained)}, and the problem gives {_brief(given)}. {mend}"
            )

    def _fit(self, ours: dict[Any, Any], theirs: dict[Any, Any]) -> bool:
        if all(_turned(space, theirs[name]).shape == theirs[name].shape for name, space in ours.items()):
            return True
        first = next(iter(ours))
        self.count = prod(theirs[first].shape) // prod(ours[first].shape)
        if self.count < 2 or not all(hasattr(space, "low") for space in ours.values()):
            return False
        stacker = import_module("stable_baselines3.common.vec_env").StackedObservations
        stacks = {name: stacker(1, self.count, space) for name, space in ours.items()}
        self._axes = {name: 1 if stack.channels_first else -1 for name, stack in stacks.items()}
        return all(_turned(stacks[name].stacked_observation_space, space) == space for name, space in theirs.items())

    def push(self, earlier: dict[Any, Any], observations: Any) -> dict[Any, Any]:
        """Each entry's stack with its oldest frame dropped and this one added. An episode begins with zeros."""
        stacks = {}
        for name, frame in parts(observations).items():
            axis = self._axes[name]
            if name in earlier:
                kept = np.split(earlier[name], [frame.shape[axis]], axis)[1:]
            else:
                kept = [np.zeros_like(frame)] * (self.count - 1)
            stacks[name] = np.concatenate([*kept, frame], axis)
        return stacks

    def of_episode(self, observations: Any) -> dict[Any, Any]:
        """Each entry's stacks in an episode that has these observations, with a row for each step."""
        frames = parts(observations)
        if self.count == 1:
            return frames
        pushed: list[dict[Any, Any]] = [{}]
        for step in range(len(next(iter(frames.values())))):
            pushed.append(self.push(pushed[-1], {name: rows[step : step + 1] for name, rows in frames.items()}))
        return {name: np.concatenate([stacks[name] for stacks in pushed[1:]]) for name in frames}


def _turned(space: Any, trained: Any) -> Any:
    """A space with its channels first, if it is an image that the library would have turned to give `trained`."""
    is_image = import_module("stable_baselines3.common.preprocessing").is_image_space
    if space.shape == trained.shape or not is_image(space):
        return space
    return type(space)(0, 255, (space.shape[2], *space.shape[:2]), space.dtype)


def _brief(space: Any) -> str:
    return " ".join(str(space).split())[:200]
