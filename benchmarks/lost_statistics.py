"""How often an off-policy checkpoint with no statistics beside it is judged wrongly. Needs stable-baselines3.

    python benchmarks/lost_statistics.py [ALGORITHM:ENVIRONMENT ...]

Each model is trained with VecNormalize and without, and saved at several steps: as usual, before its first gradient
step, and on observations that have a mean near 0 and a spread near 1 already.
"""

import io
import sys
from functools import partial

import gymnasium as gym
import numpy as np
import sb3_contrib
import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from pairsweep.workers.players.sb3.evidence import seems_normalised_in
from pairsweep.workers.players.sb3.statistics import was_normalised

CASES = (
    "DQN:CartPole-v1",
    "DQN:Acrobot-v1",
    "DQN:MountainCar-v0",
    "QRDQN:CartPole-v1",
    "SAC:Pendulum-v1",
    "TD3:Pendulum-v1",
    "TQC:MountainCarContinuous-v0",
    "CrossQ:Pendulum-v1",
)
CHECKPOINTS = 10
# Checkpoints then fall both at the start of a 200-step episode and inside it.
STEPS_APART = 300


def standardised(name: str):
    """A maker of the environment, with its observations scaled by those of random play."""
    env = make_vec_env(name, seed=0)
    env.action_space.seed(0)
    seen = np.concatenate([env.reset(), *(env.step([env.action_space.sample()])[0] for _ in range(3000))])
    mean = seen.mean(axis=0)
    spread = seen.std(axis=0)
    space = gym.spaces.Box(-np.inf, np.inf, mean.shape)
    return lambda: gym.wrappers.TransformObservation(gym.make(name), lambda raw: (raw - mean) / spread, space)


def checkpoints(algorithm, make, normalised: bool, learning_starts: int):
    env = make_vec_env(make, seed=7)
    settings = {"train_freq": 4, "batch_size": 64, "buffer_size": 10_000, "policy_kwargs": {"net_arch": [64, 64]}}
    settings["learning_starts"] = learning_starts
    model = algorithm("MlpPolicy", VecNormalize(env) if normalised else env, seed=7, device="cpu", **settings)
    for _ in range(CHECKPOINTS):
        model.learn(STEPS_APART, reset_num_timesteps=False)
        file = io.BytesIO()
        model.save(file)
        yield algorithm.load(file, device="cpu")


def main() -> None:
    torch.set_num_threads(1)
    print(f"Of {CHECKPOINTS} checkpoints each{'proven':>31}{'refused':>10}{'plain ones refused':>20}")
    for case in sys.argv[1:] or CASES:
        kind, name = case.split(":")
        algorithm = getattr(stable_baselines3, kind, None) or getattr(sb3_contrib, kind)
        usual = partial(gym.make, name)
        forms = {"usual": (usual, 100), "untrained": (usual, 10**6), "standardised": (standardised(name), 100)}
        for form, (make, learning_starts) in forms.items():
            found = {}
            for normalised in (True, False):
                models = list(checkpoints(algorithm, make, normalised, learning_starts))
                proven = sum(map(was_normalised, models))
                refused = sum(was_normalised(model) or seems_normalised_in(model, make()) for model in models)
                found[normalised] = proven, refused
            print(f"{case:<30}{form:<14}{found[True][0]:>9}{found[True][1]:>10}{found[False][1]:>20}", flush=True)


if __name__ == "__main__":
    main()
