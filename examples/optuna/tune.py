"""Tune on the tuning seeds with Optuna, then confirm the winner once, on seeds that it has never met."""

import math
import random

import optuna

import pairsweep


def anneal(seed, temperature):
    """Split 40 random weights into two piles. The score is the gap between them, so lower is better."""
    world = random.Random(seed)
    weights = [world.uniform(1, 100) for _ in range(40)]
    gap = sum(weights)
    for step in range(300):
        index = random.randrange(len(weights))
        moved = gap - 2 * weights[index]
        if abs(moved) - abs(gap) < -temperature * (1 - step / 300) * math.log(1 - random.random()):
            gap, weights[index] = moved, -weights[index]
    return abs(gap)


def sweep(temperature):
    return {
        "objective": "min",
        "baseline": "greedy",
        "seeds": {"tuning": {"count": 100}, "holdout": {"start": 1000, "count": 400}},
        "ray": False,
        "policies": {
            "greedy": {"rollout": anneal, "params": {"temperature": 0}},
            "annealing": {"rollout": anneal, "params": {"temperature": temperature}},
        },
    }


def lead(trial):
    results = pairsweep.run(sweep(trial.suggest_float("temperature", 0.1, 1000, log=True)), quiet=True)
    trial.set_user_attr("run", str(results.path))
    return results.comparison.mean_diff


study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=4))
study.optimize(lead, n_trials=8)
# The best of many trials is flattered by its luck on the tuning seeds. Only the holdout's figure is fair.
print(pairsweep.confirm(study.best_trial.user_attrs["run"]))
