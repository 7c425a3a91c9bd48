"""Tune on the tuning seeds with Optuna, then confirm the winner once, on seeds that it has never met."""

import math
import random

import optuna

import pairsweep


def anneal(seed, temperature):
    """The length of a round trip through 15 random towns, improved by reversing parts of it."""
    world = random.Random(seed)
    tour = [complex(world.random(), world.random()) for _ in range(15)]
    for step in range(2000):
        i, j = sorted((random.randrange(15), random.randrange(1, 15)))
        change = abs(tour[i - 1] - tour[j - 1]) + abs(tour[i] - tour[j])
        change -= abs(tour[i - 1] - tour[i]) + abs(tour[j - 1] - tour[j])
        if i < j and change < -temperature * (1 - step / 2000) * math.log(1 - random.random()):
            tour[i:j] = reversed(tour[i:j])
    return sum(abs(tour[i] - tour[i - 1]) for i in range(15))


SWEEP = {
    "objective": "min",
    "baseline": "greedy",
    "seeds": {"tuning": {"count": 60}, "holdout": {"start": 1000, "count": 300}},
    "ray": False,
    "policies": {"greedy": {"rollout": anneal, "params": {"temperature": 0}}, "annealing": {"rollout": anneal}},
}


def length(trial):
    """The mean length, from 20 seeds at a time, so that the pruner can stop a poor trial early."""
    params = {"temperature": trial.suggest_float("temperature", 0.001, 10, log=True)}
    lengths = []
    for first in range(0, len(evaluator.seeds), 20):
        seeds = evaluator.seeds[first : first + 20]
        for seed, score in zip(seeds, evaluator.scores(params, seeds), strict=True):
            trial.report(score, seed)
            lengths.append(score)
        if trial.should_prune():
            break
    return sum(lengths) / len(lengths)


sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=4)
study = optuna.create_study(direction="minimize", sampler=sampler, pruner=optuna.pruners.WilcoxonPruner())
with pairsweep.Evaluator(SWEEP) as evaluator:
    study.optimize(length, n_trials=8)
# The best of many trials is flattered by its luck on the tuning seeds. Only the holdout's figure is fair.
print(pairsweep.confirm(evaluator, params=study.best_params))
