"""Real Stable-Baselines3 checkpoints, against that library's own evaluation. Skipped where it is not installed."""

import runpy

import numpy as np
import pytest

sb3 = pytest.importorskip("stable_baselines3")
contrib = pytest.importorskip("sb3_contrib")

from sb3_contrib.common.maskable.evaluation import evaluate_policy as evaluate_masked  # noqa: E402
from stable_baselines3.common.callbacks import CheckpointCallback  # noqa: E402
from stable_baselines3.common.evaluation import evaluate_policy  # noqa: E402
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize  # noqa: E402

from pairsweep.workers.players.sb3.forward import forward_of  # noqa: E402

SEEDS = 6
WORLD = '''
    import gymnasium as gym, numpy as np, pickle
    from stable_baselines3 import PPO
    from stable_baselines3.common.monitor import Monitor

    class Drift(gym.Env):
        """Every action shows in the score. Observations are far from normalised, and episodes of uneven length."""
        action_space = gym.spaces.Discrete(4)
        observation_space = gym.spaces.Box(-100, 100, (3,))
        def look(self): return self.np_random.normal([20, 0, -5], [9, 3, 1]).astype(np.float32)
        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.t, self.length = 0, self.np_random.integers(12, 24)
            return self.look(), {}
        def action_masks(self): return np.arange(4) != self.t % 4
        def step(self, action):
            self.t += 1
            return self.look(), float(action) * 1.1**self.t, self.t == self.length, False, {}

    class Screen(Drift):
        observation_space = gym.spaces.Box(0, 255, (36, 36, 1), np.uint8)
        def look(self): return self.np_random.integers(0, 256, (36, 36, 1), np.uint8)

    class Lives(gym.Wrapper):
        over = True
        def reset(self, **keywords):
            return self.env.reset(**keywords) if self.over else (self.unwrapped.look(), {})
        def step(self, action):
            observation, reward, self.over, truncated, info = self.env.step(action)
            return observation, np.sign(reward), self.over or self.unwrapped.t % 5 == 0, truncated, info

    def hidden_dqn(path):
        from stable_baselines3 import DQN
        model = DQN.load(path, device="cpu")
        return lambda observation: model.predict(observation, deterministic=True)[0]

    def drift(): return Lives(Monitor(Drift()))
    def screen(): return Lives(Monitor(Screen()))

    def normalising():
        with open("normalised/rl_model_vecnormalize_32_steps.pkl", "rb") as file:
            statistics = pickle.load(file)
        env = drift()
        return gym.wrappers.TransformObservation(env, lambda seen: statistics.normalize_obs(seen), None)

    def bare(path): return PPO.load(path, device="cpu")
    def hidden(path):
        model = bare(path)
        return lambda observation: model.predict(observation, deterministic=True)[0]
'''
_ON_POLICY = {"n_steps": 32, "batch_size": 32, "n_epochs": 1}
# The algorithm, its policy and settings, and the vector wrappers that it is trained under, the innermost first.
KINDS = {
    "plain": (sb3.PPO, "MlpPolicy", _ON_POLICY, []),
    "normalised": (sb3.PPO, "MlpPolicy", _ON_POLICY, ["normalise"]),
    "stacked": (sb3.PPO, "MlpPolicy", _ON_POLICY, ["stack"]),
    "normalised_first": (sb3.PPO, "MlpPolicy", _ON_POLICY, ["normalise", "stack"]),
    "stacked_first": (sb3.PPO, "MlpPolicy", _ON_POLICY, ["stack", "normalise"]),
    "recurrent": (contrib.RecurrentPPO, "MlpLstmPolicy", _ON_POLICY, ["normalise"]),
    "masked": (contrib.MaskablePPO, "MlpPolicy", _ON_POLICY, []),
    "off_policy": (sb3.DQN, "MlpPolicy", {"buffer_size": 100}, ["normalise"]),
    "off_policy_plain": (sb3.DQN, "MlpPolicy", {"buffer_size": 100}, []),
    "wide": (sb3.PPO, "MlpPolicy", _ON_POLICY | {"policy_kwargs": {"net_arch": [1024, 1024]}}, []),
    "images": (sb3.PPO, "CnnPolicy", _ON_POLICY, ["stack"]),
}


def train(project, kind, world="drift"):
    """Save a barely trained model as CheckpointCallback does. Returns its table, and the library's own scores."""
    algorithm, policy, settings, wrappers = KINDS[kind]
    project.write({"world.py": WORLD})
    make = runpy.run_path(str(project.path / "world.py"))[world]

    def wrapped(statistics=None):
        env = DummyVecEnv([make])
        for wrapper in wrappers:
            if wrapper == "stack":
                env = VecFrameStack(env, 3)
            elif statistics:
                env = VecNormalize.load(statistics, env)
                env.training = False
            else:
                env = VecNormalize(env)
        return env

    folder = project.path / kind
    saver = CheckpointCallback(32, folder, save_vecnormalize=True)
    algorithm(policy, wrapped(), seed=0, device="cpu", **settings).learn(32, saver)
    model = algorithm.load(folder / "rl_model_32_steps.zip", device="cpu")
    evaluate = evaluate_masked if kind == "masked" else evaluate_policy
    scores = []
    for seed in range(SEEDS):
        env = wrapped(folder / "rl_model_vecnormalize_32_steps.pkl")
        env.seed(seed)
        scores.append(evaluate(model, env, 1)[0])
    return {"agent": f"sb3:{algorithm.__name__}", "checkpoints": f"{kind}/rl_model_{{step}}_steps.zip"}, scores


def scores_of(rows):
    return [row["score"] for row in rows]


def test_checkpoints_score_as_in_evaluate_policy_in_batches_and_under_a_time_budget(project, sweeps):
    trained = {kind: train(project, kind) for kind in KINDS if kind != "images"}
    policies = {kind: table for kind, (table, _) in trained.items()}
    rows = sweeps.run({"gymnasium": "world.py:drift"}, policies, seeds=SEEDS, budgets=["1sims", "5s"])
    for kind, (_, expected) in trained.items():
        for budget, starts in {"1sims": 1, "5s": SEEDS}.items():
            played = [row for row in rows[kind] if row["budget"] == budget]
            assert scores_of(played) == pytest.approx(expected, abs=1e-5), (kind, budget)
            assert len({row["started_at"] for row in played}) == starts


@pytest.mark.parametrize("name", ["PPO", "A2C", "SAC", "TD3", "DDPG", "DQN"])
def test_the_quick_forward_pass_acts_as_predict(name):
    problem = "Acrobot-v1" if name in ("A2C", "DQN") else "Pendulum-v1"
    model = getattr(sb3, name)("MlpPolicy", problem, seed=0, device="cpu", policy_kwargs={"net_arch": [256, 256]})
    for rows in (1, 200):
        seen = np.random.default_rng(0).normal(0, 5, (rows, *model.observation_space.shape))
        quick = forward_of(model)(seen)
        expected, _ = model.predict(seen, deterministic=True)
        assert quick.dtype == expected.dtype and quick == pytest.approx(expected, abs=1e-5)
    assert forward_of(model)(seen * np.nan) is None


def test_stacked_images_score_as_in_evaluate_policy(project, sweeps):
    table, expected = train(project, "images", "screen")
    rows = sweeps.run({"gymnasium": "world.py:screen"}, {"cnn": table}, seeds=SEEDS)
    assert scores_of(rows["cnn"]) == pytest.approx(expected, abs=1e-5)


def test_a_normalised_model_gets_its_statistics_or_is_refused_whoever_loads_it(project, sweeps):
    table, expected = train(project, "normalised")
    problem = {"gymnasium": "world.py:drift"}
    bare = table | {"agent": "world.py:bare"}
    rows = sweeps.run(problem, {"bare": bare, "raw": bare | {"normalize": False}}, seeds=SEEDS)
    assert scores_of(rows["bare"]) == pytest.approx(expected, abs=1e-5)
    assert scores_of(rows["raw"]) != pytest.approx(expected, abs=1e-5)
    assert "is given no statistics" in sweeps.fail(problem, {"p": table | {"agent": "world.py:hidden"}})
    (project.path / "normalised/rl_model_vecnormalize_32_steps.pkl").unlink()
    assert "has no statistics" in sweeps.fail(problem, {"p": table})


def test_an_off_policy_model_whose_statistics_are_lost_is_refused(project, sweeps):
    table, _ = train(project, "off_policy")
    (project.path / "off_policy/rl_model_vecnormalize_32_steps.pkl").unlink()
    problem = {"gymnasium": "world.py:drift"}
    for agent in ("sb3:DQN", "world.py:hidden_dqn"):
        assert "may have been trained under VecNormalize" in sweeps.fail(problem, {"p": table | {"agent": agent}})


def test_observations_are_not_normalised_twice(project, sweeps):
    table, expected = train(project, "normalised")
    policies = {name: table | {"agent": f"world.py:{name}"} for name in ("bare", "hidden")}
    rows = sweeps.run({"gymnasium": "world.py:normalising"}, policies, seeds=SEEDS)
    assert scores_of(rows["bare"]) == scores_of(rows["hidden"]) == pytest.approx(expected, abs=1e-5)
