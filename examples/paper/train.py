"""Trains two methods on each task of sweep.toml, three times, and saves checkpoints in folders like RL Zoo's."""

import json
import tomllib
from itertools import product
from pathlib import Path

import numpy as np
from drone import STEPS, Drone, controller

HERE = Path(__file__).parent
EPISODES_A_ROUND = 16
ROUNDS = 4


def episode(env, weights, rng):
    # Far from the seeds of the sweep.
    observation, _ = env.reset(seed=int(rng.integers(10**6, 10**9)))
    act = controller(weights)
    total = 0.0
    for _ in range(STEPS):
        observation, reward, *_ = env.step(act(observation))
        total += reward
    return total


def hill_climbing(env, weights, rng):
    for _ in range(EPISODES_A_ROUND // 2):
        trial = weights + rng.normal(0, 0.2, 3)
        if episode(env, trial, rng) > episode(env, weights, rng):
            weights = trial
    return weights


def cross_entropy(env, weights, rng):
    trials = weights + rng.normal(0, 0.7, (EPISODES_A_ROUND, 3))
    scores = [episode(env, trial, rng) for trial in trials]
    return trials[np.argsort(scores)[-4:]].mean(axis=0)


def main():
    problems = tomllib.loads((HERE / "sweep.toml").read_text())["problems"]
    methods = {"hill-climbing": hill_climbing, "cross-entropy": cross_entropy}
    for number, (task, method, run) in enumerate(product(problems, methods, (1, 2, 3))):
        folder = HERE / "logs" / method / f"{task}_{run}"
        folder.mkdir(parents=True, exist_ok=True)
        env = Drone(**problems[task]["params"])
        rng = np.random.default_rng(number)
        weights = np.zeros(3)
        for done in range(1, ROUNDS + 1):
            weights = methods[method](env, weights, rng)
            (folder / f"model_{done * EPISODES_A_ROUND * STEPS}.json").write_text(json.dumps(weights.tolist()))


if __name__ == "__main__":
    main()
