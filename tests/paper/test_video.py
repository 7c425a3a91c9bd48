"""Recording replays."""

import pytest

av = pytest.importorskip("av")

# Its picture is as bright as its position. Action 1 reaches the end in 3 steps, and action 0 in 6.
ENV = """
import gymnasium, numpy as np

class Track(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}
    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Discrete(7)
    def reset(self, seed=None, options=None):
        self.at = 0
        return 0, {}
    def step(self, action):
        self.at += 1 + int(action)
        return self.at, -1.0, self.at >= 6, False, {}
    def render(self):
        return np.full((31, 45, 3), 40 * self.at, np.uint8) if self.render_mode == "rgb_array" else None

def forward(observations):
    return np.ones(len(observations), int)
"""
SWEEP = """
baseline = "slow"
seeds = 2
problem.gymnasium = "env.py:Track"
policies.slow = { agent = "constant", params = { action = 0 } }
policies.batched = { agent = "env.py:forward", batch = 2 }
"""


def test_two_episodes_are_recorded_side_by_side_and_the_shorter_keeps_its_last_frame(project):
    project.write({"env.py": ENV, "sweep.toml": SWEEP})
    project.run()
    replay = "replay", "run", "--policy", "batched", "--seed", 1
    assert project.cli(*replay, "--against", "slow", "--video", "a.mp4").stdout.count("This reproduces") == 2
    with av.open(str(project.path / "a.mp4")) as video:
        assert video.streams.video[0].average_rate == 5
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert [round(int(frame[-20, 20, 0]) / 40) for frame in frames] == [0, 2, 4, 6, 6, 6, 6]
    assert [round(int(frame[-20, -20, 0]) / 40) for frame in frames] == [0, 1, 2, 3, 4, 5, 6]
    assert ".mp4 file" in project.cli(*replay, "--video", "a.gif", status=2).stderr
