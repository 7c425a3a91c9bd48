"""How near the best params do `tune`, Optuna and the full grid come, for their rollouts? It counts, and times nothing.

    python benchmarks/tuning.py [--repeats 30] [--rollouts 600] [--keep FILE] [PROBLEM...]

Optuna gets twice the rollouts, the grid ten times, and `tune` once and twice. Each repeat has 200 tuning seeds of its
own. Every winner is then scored on the same 2,000 other seeds. Its regret is how far it falls short of the best
winner of any method, as a percentage of that one's lead over the median of random params.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import json
import warnings
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import optuna
import tuning_wilcoxon
from tuning_problems import SEARCHES, play

from pairsweep.orchestrator.plan.space import ParamSpace
from pairsweep.orchestrator.sweep.schema import PolicyTable

TUNING_SEEDS = 200
TEST_SEEDS = range(10**6, 10**6 + 2000)
# The bandit's choices are kinds of rule, and not amounts.
RULES = ["ucb", "epsilon", "softmax"]


@cache
def space_of(problem):
    search = SEARCHES[problem] | ({"rule": RULES} if problem == "bandit" else {})
    return ParamSpace(PolicyTable(rollout="solver.py:run", search=search).search)


def scores(problem, params, seeds):
    if "rule" in params:
        params = params | {"rule": RULES.index(params["rule"])}
    return play(problem, params, seeds)


def with_tune(problem, seeds, rollouts):
    """The steps of the command, with the rollouts played here."""
    from pairsweep.stats.scores import Rules
    from pairsweep.stats.search import method
    from pairsweep.stats.search.merits import hear
    from pairsweep.stats.search.schedule import positions, schedule

    params = space_of(problem)
    space = params.space
    rounds = []
    used = 0
    for shape in schedule(space, rollouts, len(seeds)):
        points = method.candidates(space, rounds, shape.candidates, seed=seeds[0])
        met = [seeds[position : position + 1] for position in positions(used, shape.seeds, len(seeds))]
        used += shape.seeds
        table = np.array([[scores(problem, params.params(row), seed) for seed in met] for row in points])
        rounds.append(hear(points, table, Rules()))
    assert sum(one.merits.size for one in rounds) <= rollouts
    return params.params(method.ranking(space, rounds)[0])


def with_optuna(problem, seeds, rollouts, *, width):
    """As WilcoxonPruner's documentation has it, with `width` seeds for a whole trial. The last trial may overspend."""
    order = np.random.default_rng(seeds[0])
    spent = 0

    def objective(trial):
        nonlocal spent
        params = {name: suggest(trial, name, values) for name, values in space_of(problem).search.items()}
        results = []
        for position in order.permutation(width).tolist():
            results.append(scores(problem, params, seeds[position : position + 1])[0])
            spent += 1
            trial.report(results[-1], position)
            if trial.should_prune():
                break
        if spent >= rollouts:
            trial.study.stop()
        return np.mean(results)

    sampler = optuna.samplers.TPESampler(seed=seeds[0])
    study = optuna.create_study(
        direction="maximize", sampler=sampler, pruner=optuna.pruners.WilcoxonPruner(p_threshold=0.1)
    )
    study.optimize(objective)
    return study.best_params


def suggest(trial, name, values):
    if isinstance(values, list):
        return trial.suggest_categorical(name, values)
    return (trial.suggest_int if values.whole else trial.suggest_float)(name, values.low, values.high, log=values.log)


def with_grid(problem, seeds, rollouts):
    """The finest even grid that leaves each point 20 seeds, on as many seeds as it can then afford."""
    params = space_of(problem)

    def grid(steps):
        sizes = [len(values) if isinstance(values, list) else steps for values in params.search.values()]
        return params.space.points(np.array(list(product(*((np.arange(size) + 0.5) / size for size in sizes)))))

    steps = 2
    while len(grid(steps + 1)) * 20 <= rollouts:
        steps += 1
    points = [params.params(row) for row in np.unique(grid(steps), axis=0)]
    return max(points, key=lambda point: scores(problem, point, seeds[: rollouts // len(points)]).mean())


@cache
def true_score(problem, params):
    return scores(problem, json.loads(params), TEST_SEEDS).mean()


def winners_scores(problem, search, rollouts, repeats):
    sets = [range(repeat * TUNING_SEEDS, (repeat + 1) * TUNING_SEEDS) for repeat in range(repeats)]
    return [true_score(problem, json.dumps(search(problem, seeds, rollouts))) for seeds in sets]


def typical_score(problem):
    params = space_of(problem)
    points = params.space.spread(64, np.random.default_rng(0))
    return np.median([scores(problem, params.params(row), TEST_SEEDS[:100]).mean() for row in points])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(SEARCHES))
    parser.add_argument("--repeats", type=int, default=30)
    parser.add_argument("--rollouts", type=int, default=600)
    parser.add_argument("--keep", type=Path, help="A file of results so far, which are not measured again.")
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    tuning_wilcoxon.install()
    kept = json.loads(options.keep.read_text()) if options.keep and options.keep.exists() else {}
    budget = options.rollouts
    methods = {
        f"tune, {budget:,}": (with_tune, budget),
        f"tune, {2 * budget:,}": (with_tune, 2 * budget),
        f"Optuna, 20 seeds, {2 * budget:,}": (partial(with_optuna, width=20), 2 * budget),
        f"Optuna, 50 seeds, {2 * budget:,}": (partial(with_optuna, width=50), 2 * budget),
        f"grid, {10 * budget:,}": (with_grid, 10 * budget),
    }
    print(f"Mean regret in % ± its standard error, over {options.repeats} repeats")
    print(f"| Problem | {' | '.join(methods)} |")
    for problem in options.problems:
        found = []
        for name, (search, rollouts) in methods.items():
            key = f"{problem}; {name}; {options.repeats}"
            kept[key] = kept.get(key) or winners_scores(problem, search, rollouts, options.repeats)
            found.append(kept[key])
            if options.keep:
                options.keep.write_text(json.dumps(kept))
        table = np.array(found)
        regrets = 100 * (table.max() - table) / (table.max() - typical_score(problem))
        cells = [f"{row.mean():.2f} ± {row.std(ddof=1) / np.sqrt(len(row)):.2f}" for row in regrets]
        print(f"| {problem} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
