"""How often an off-policy checkpoint with no statistics beside it is judged wrongly. Needs stable-baselines3.

    python benchmarks/lost_statistics.py [ALGORITHM:ENVIRONMENT ...]

Each model is trained with VecNormalize and without, and saved at several steps.
"""

import io
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import sb3_contrib
import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from pairsweep.workers.players.agents.gym import GymWorld
from pairsweep.workers.players.sb3.evidence import seems_normalised
from pairsweep.workers.players.sb3.statistics import was_normalised
from pairsweep.workers.spec.job import Problem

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


def checkpoints(algorithm, name: str, normalised: bool):
    env = make_vec_env(name, seed=7)
    settings = {"train_freq": 4, "batch_size": 64, "buffer_size": 10_000, "policy_kwargs": {"net_arch": [64, 64]}}
    model = algorithm("MlpPolicy", VecNormalize(env) if normalised else env, seed=7, device="cpu", **settings)
    for _ in range(CHECKPOINTS):
        model.learn(STEPS_APART, reset_num_timesteps=False)
        file = io.BytesIO()
        model.save(file)
        yield algorithm.load(file, device="cpu")


def main() -> None:
    torch.set_num_threads(1)
    print(f"Of {CHECKPOINTS} checkpoints each{'proven':>17}{'refused':>10}{'plain ones refused':>20}")
    for case in sys.argv[1:] or CASES:
        kind, name = case.split(":")
        algorithm = getattr(stable_baselines3, kind, None) or getattr(sb3_contrib, kind)
        sources = SimpleNamespace(cases={}, as_problem=nullcontext)
        world = GymWorld(Problem(gymnasium=name), sources)
        found = {}
        for normalised in (True, False):
            models = list(checkpoints(algorithm, name, normalised))
            proven = sum(map(was_normalised, models))
            refused = sum(was_normalised(model) or seems_normalised(model, world, range(100)) for model in models)
            found[normalised] = proven, refused
        print(f"{case:<30}{found[True][0]:>9}{found[True][1]:>10}{found[False][1]:>20}", flush=True)


if __name__ == "__main__":
    main()
