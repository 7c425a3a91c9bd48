"""Taking a picture of a Gymnasium environment after each of its steps."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from pairsweep.workers.players.agents.values import shown
from pairsweep.workers.players.agents.world import Broken

_USUAL_RATE = 30


class Camera(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], on_frame: Callable[[Callable[[], Any], float], None]) -> None:
        super().__init__(env)
        self._on_frame = on_frame
        if "rgb_array" not in env.metadata.get("render_modes", ()):
            raise Broken('--video needs "rgb_array" among the render_modes of its metadata.')
        # For a function that makes the environment and takes no render_mode.
        env.unwrapped.render_mode = "rgb_array"

    def reset(self, **arguments: Any) -> Any:
        result = self.env.reset(**arguments)
        self._shoot()
        return result

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._shoot()
        return result

    def _shoot(self) -> None:
        self._on_frame(self._draw, self.env.metadata.get("render_fps") or _USUAL_RATE)

    def _draw(self) -> Any:
        try:
            frame = self.env.render()
        except gymnasium.error.DependencyNotInstalled as error:
            raise Broken(f"it cannot draw: {error}") from None
        if not (isinstance(frame, np.ndarray) and frame.ndim == 3 and frame.dtype == np.uint8):
            raise Broken(f"render returned {shown(frame)}, not a height x width x 3 array of uint8.")
        return frame
