"""What an environment offers a trained agent: its record of whole episodes, masks, and numbers in `info`."""

import pytest

pytest.importorskip("gymnasium")

ARCADE = '''
    import gymnasium as gym, numpy as np

    class Arcade(gym.Env):
        """Nine steps, with a life lost at every third. Action 0 pays 1, and action 1 pays 10 plus the seed."""
        action_space = gym.spaces.Discrete(2)
        observation_space = gym.spaces.Discrete(10)
        def reset(self, *, seed=None, options=None):
            self.t, self.bonus = 0, 10 + (seed or 0)
            return 0, {}
        def action_masks(self):
            return [True, self.t % 2 == 0]
        def step(self, action):
            self.t += 1
            info = {"coins": self.t, "steps": 77, "name": "x", "lost": self.t % 3 == 0}
            return self.t, float(self.bonus if action else 1), self.t == 9, False, info

    class Lives(gym.Wrapper):
        over = True
        def reset(self, **keywords):
            return self.env.reset(**keywords) if self.over else (self.unwrapped.t, {})
        def step(self, action):
            observation, reward, self.over, truncated, info = self.env.step(action)
            return observation, min(reward, 1), info["lost"], truncated, info

    class Impatient(gym.Wrapper):
        def step(self, action):
            observation, reward, _, truncated, info = self.env.step(action)
            return observation, min(reward, 1), info["lost"], truncated, info

    class OwnRecorder(gym.Wrapper):
        total = 0
        def step(self, action):
            observation, reward, over, truncated, info = self.env.step(action)
            self.total += reward
            return observation, min(reward, 1), over, truncated, info | {"episode": {"r": self.total}} if over else info

    def lives(): return Lives(gym.wrappers.RecordEpisodeStatistics(Arcade()))
    def impatient(): return Impatient(gym.wrappers.RecordEpisodeStatistics(Arcade()))
    def own(): return OwnRecorder(Arcade())

    def bold(observation): return 1
    def wild(observation): return np.random.normal(0, 10, 2) * np.random.choice([1e-3, 1, 1e6], 2)

    class Masked:
        def predict(self, observation, action_masks=None):
            return int(action_masks[1]), None
'''


def scores(rows):
    return [row["score"] for row in rows]


def test_the_score_is_the_record_of_the_whole_episode(project, sweeps):
    project.write({"arcade.py": ARCADE})
    problems = {name: {"gymnasium": f"arcade.py:{name}"} for name in ("lives", "impatient", "own")}
    problems["cut"] = {"gymnasium": "arcade.py:lives", "max_steps": 4}
    rows = sweeps.run(problems, {"bold": "arcade.py:bold"}, seeds=2)["bold"]
    for name, steps in {"lives": 9, "impatient": 3, "own": 9, "cut": 4}.items():
        assert scores(row for row in rows if row["problem"] == name) == [10 * steps, 11 * steps], name


def test_masks_reach_the_agent_and_the_last_info_gives_metrics(project, sweeps):
    project.write({"arcade.py": ARCADE})
    rows = sweeps.run({"gymnasium": "arcade.py:Arcade"}, {"masked": "arcade.py:Masked"}, seeds=2)["masked"]
    assert scores(rows) == [54, 59]
    assert dict(rows[0]["metrics"]) == {"coins": 9, "info_steps": 77, "lost": 1}
    assert rows[0]["steps"] == 9


def test_illegal_arrays_are_one_cause_and_it_names_the_key(project, sweeps):
    project.write({"arcade.py": ARCADE})
    sweeps.run({"gymnasium": "arcade.py:Arcade"}, {"bold": "arcade.py:bold", "wild": "arcade.py:wild"}, seeds=30)
    text = project.cli("report", "run").stdout
    assert text.count("illegal action") == 1
    assert "invalid_action" in text


def test_torch_is_seeded_when_a_rollout_is_the_first_to_import_it(project, sweeps):
    # A stand-in with the one attribute that matters, since PyTorch is no dependency of the tests.
    torch = """
        import os, random
        class Generator(random.Random):
            def manual_seed(self, seed): self.seed(seed)
        default_generator = Generator(os.urandom(8))
    """
    late = "def run(seed):\n    import torch\n    return torch.default_generator.random()"
    early = "import torch\ndef run(seed):\n    return torch.default_generator.random()"
    project.write({"torch.py": torch, "late.py": late, "early.py": early})
    rows = sweeps.run(None, {name: {"rollout": f"{name}.py:run"} for name in ("early", "late")})
    assert scores(rows["late"]) == scores(rows["early"])
    assert len(set(scores(rows["late"]))) == 6
