"""Models that the user's own code loads and feeds. Skipped where Stable-Baselines3 is not installed."""

import io
import runpy

import pytest

sb3 = pytest.importorskip("stable_baselines3")

import gymnasium as gym  # noqa: E402
from stable_baselines3.common.env_util import make_vec_env  # noqa: E402
from stable_baselines3.common.vec_env import VecNormalize  # noqa: E402

from pairsweep.workers.players.sb3.evidence import seems_normalised_in  # noqa: E402

CODE = """
    import functools, pickle
    import gymnasium as gym, numpy as np, torch
    from stable_baselines3 import DQN, PPO
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

    torch.optim.Adam([torch.zeros(1)])  # its imports are slow, and here they are made once

    class Drift(gym.Env):
        action_space = gym.spaces.Discrete(4)
        observation_space = gym.spaces.Box(-100, 100, (3,))
        def look(self): return self.np_random.normal([20, 0, -5], [9, 3, 1]).astype(np.float32)
        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.t = 0
            return self.look(), {}
        def step(self, action):
            self.t += 1
            return self.look(), float(action), self.t == 15, False, {}

    class Named(Drift):
        observation_space = gym.spaces.Dict(at=Drift.observation_space, side=gym.spaces.Discrete(2))
        def look(self): return {"at": super().look(), "side": self.t % 2}

    def venv(form):
        env = DummyVecEnv([lambda: Monitor(Named() if form == "dict" else Drift())])
        return VecFrameStack(env, 3) if form == "stack" else env

    def play(decide, seed, form="flat", statistics=None):
        env = VecNormalize.load(statistics, venv(form)) if statistics else venv(form)
        env.training = False
        env.seed(seed)
        observation, total, done = env.reset(), 0.0, False
        while not done:
            action = decide(observation)
            observation, _, [done], _ = env.step(action)
            total += float(action[0])
        return total

    def acting(model): return lambda observation: model.predict(observation, deterministic=True)[0]
    cached = functools.cache(DQN.load)

    def inside(seed, name, form="flat", statistics=None):
        return play(acting(DQN.load(name)), seed, form, statistics)
    def on_policy(seed, name, statistics=None):
        return play(acting(PPO.load(name)), seed, statistics=statistics)
    def from_cache(seeds, name):
        return [play(acting(cached(name)), int(seed)) for seed in seeds]
    def closure(path):
        network = DQN.load(path).q_net
        return lambda seed: play(lambda seen: network(torch.as_tensor(seen)).argmax(1).numpy(), seed)
    def by_hand(seed, name):
        with open(f"{name}.pkl", "rb") as file:
            kept = pickle.load(file).obs_rms
        mean, spread = kept.mean.tolist(), np.sqrt(kept.var).tolist()
        return play(lambda seen: acting(cached(name))((seen - mean) / spread), seed)
    def scaled(seed, name):
        model = (PPO if name == "both" else DQN).load(name)
        return play(lambda seen: acting(model)(seen / 7), seed)
    def fresh(seed, training):
        env, model = VecNormalize(venv("flat"), training=training), PPO.load("both")
        observation = env.reset()
        for _ in range(9):
            observation = env.step(acting(model)(observation))[0]
        return 0
    def fresh_world(): return gym.wrappers.NormalizeObservation(Drift())
    def agent(observation): return acting(cached("flat"))(observation)
    def own_simulator(seed, name):
        return float(acting(PPO.load(name))(np.random.normal([20, 0, -5], [9, 3, 1])))
    def parameters(seed):
        model = PPO("MlpPolicy", venv("flat"), device="cpu")
        model.set_parameters("both.zip")
        return play(acting(model), seed)
    def rescaled(seed):
        env = gym.wrappers.TransformObservation(Drift(), lambda seen: seen / 7, None)
        model, (observation, _) = PPO.load("both"), env.reset(seed=seed)
        for _ in range(9):
            observation = env.step(acting(model)(observation))[0]
        return 0

    class Pick:
        def initial(self, chance): return 0
        def turn(self, state): return state
        def actions(self, state): return range(4)
        def step(self, state, action, chance): return state + 1, (0, 0), state == 1
    def bot(state): return int(acting(cached("flat"))(np.array([20.0, state, -5])))
"""
REFUSAL = "trained under VecNormalize, and is given no statistics"


def train(project, name, form="flat", algorithm=sb3.DQN, **normalising):
    project.write({"own.py": CODE})
    code = runpy.run_path(str(project.path / "own.py"))
    env = code["venv"](form)
    if name != "plain":
        env = VecNormalize(env, **normalising)
    settings = {"buffer_size": 500} if algorithm is sb3.DQN else {"n_steps": 64}
    model = algorithm("MultiInputPolicy" if form == "dict" else "MlpPolicy", env, seed=0, device="cpu", **settings)
    model.learn(200).save(project.path / name)
    if name != "plain":
        env.save(project.path / f"{name}.pkl")


def rollout(function, **params):
    return {"rollout": f"own.py:{function}", "params": params}


@pytest.mark.parametrize("form", ["flat", "dict", "stack"])
def test_a_model_that_a_rollout_loads_is_refused_only_without_the_statistics_that_it_needs(project, sweeps, form):
    keys = {"norm_obs_keys": ["at"]} if form == "dict" else {}
    train(project, form, form, **keys)
    train(project, "plain", form)
    bare = rollout("inside", name=form, form=form)
    policies = {
        "plain": rollout("inside", name="plain", form=form),
        "given": rollout("inside", name=form, form=form, statistics=f"{form}.pkl"),
        "excused": bare | {"normalize": False},
    }
    assert {row["status"] for rows in sweeps.run(None, policies, seeds=2).values() for row in rows} == {"ok"}
    assert f"policies.p: its model may have been {REFUSAL}" in sweeps.fail(None, {"p": bare}, 1, seeds=1)


@pytest.mark.parametrize(
    "policy",
    [
        {"rollout": "held.py:run"},
        {"rollout": "own.py:closure", "checkpoints": "flat.zip"},
        rollout("from_cache", name="flat") | {"batch": 2},
        {"agent": "own.py:agent"},
    ],
    ids=["global", "closure", "cache", "agent"],
)
def test_it_does_not_matter_where_the_model_is_kept(project, sweeps, policy):
    train(project, "flat")
    held = "import own\nown.MODEL = own.DQN.load('flat')\ndef run(seed): return own.play(own.acting(own.MODEL), seed)"
    project.write({"held.py": held})
    assert REFUSAL in sweeps.fail({"gymnasium": "own.py:Drift"} if "agent" in policy else None, {"p": policy}, 1)


def test_normalising_only_the_rewards_is_not_refused_nor_by_hand_if_that_is_declared(project, sweeps):
    train(project, "flat")
    train(project, "rewards", algorithm=sb3.PPO, norm_obs=False)
    train(project, "both", algorithm=sb3.PPO)
    policies = {
        "hand": rollout("by_hand", name="flat") | {"normalize": False},
        "rewards": rollout("on_policy", name="rewards", statistics="rewards.pkl"),
    }
    assert {row["status"] for rows in sweeps.run(None, policies, seeds=2).values() for row in rows} == {"ok"}
    assert f"was {REFUSAL}" in sweeps.fail(None, {"p": rollout("on_policy", name="both")}, 1)


@pytest.mark.parametrize("function", ["parameters", "rescaled"])
def test_neither_set_parameters_nor_a_scaling_wrapper_hides_a_model(project, sweeps, function):
    train(project, "both", algorithm=sb3.PPO)
    assert f"was {REFUSAL}" in sweeps.fail(None, {"p": rollout(function)}, 1)


def test_the_users_own_scaling_does_not_pass_for_statistics(project, sweeps):
    train(project, "flat")
    train(project, "both", algorithm=sb3.PPO)
    for name in ("flat", "both"):
        assert REFUSAL in sweeps.fail(None, {"p": rollout("scaled", name=name)}, 1)


def test_a_new_wrapper_does_not_pass_for_the_statistics_of_training(project, sweeps):
    train(project, "both", algorithm=sb3.PPO)
    fresh = "was trained for 256 steps, and is given statistics of only"
    assert fresh in sweeps.fail(None, {"p": rollout("fresh", training=True)}, 1)
    assert REFUSAL in sweeps.fail(None, {"p": rollout("fresh", training=False)}, 1)
    agent = {"agent": "sb3:PPO", "checkpoints": "both.zip"}
    assert fresh in sweeps.fail({"gymnasium": "own.py:fresh_world"}, {"p": agent})


def test_a_model_whose_inputs_come_from_no_environment_is_refused_in_doubt(project, sweeps):
    for name in ("plain", "both"):
        train(project, name, algorithm=sb3.PPO)
    train(project, "flat")
    normalised = rollout("own_simulator", name="both")
    policies = {"plain": rollout("own_simulator", name="plain"), "excused": normalised | {"normalize": False}}
    assert {row["status"] for rows in sweeps.run(None, policies, seeds=2).values() for row in rows} == {"ok"}
    assert "was trained under VecNormalize, and its inputs" in sweeps.fail(None, {"p": normalised}, 1)
    bots = {"p": {"agent": "own.py:bot"}, "q": {"agent": "random"}}
    assert "may have been trained under VecNormalize" in sweeps.fail({"game": "own.py:Pick"}, bots, 1)


@pytest.mark.parametrize(("algorithm", "name"), [("SAC", "Pendulum-v1"), ("DQN", "Acrobot-v1"), ("DQN", "CartPole-v1")])
@pytest.mark.parametrize("normalised", [True, False])
def test_a_checkpoint_before_the_first_gradient_step_is_judged_rightly(algorithm, name, normalised):
    for seed in range(5):
        env = make_vec_env(name, seed=seed)
        settings = {"learning_starts": 10**6, "buffer_size": 500, "seed": seed, "device": "cpu"}
        model = getattr(sb3, algorithm)("MlpPolicy", VecNormalize(env) if normalised else env, **settings)
        # The second is saved as an episode of Pendulum begins.
        for steps in (92, 108):
            model.learn(steps, reset_num_timesteps=False).save(file := io.BytesIO())
            assert seems_normalised_in(model.load(file, device="cpu"), gym.make(name)) == normalised
