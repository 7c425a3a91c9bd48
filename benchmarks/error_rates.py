"""Measure the error rates that docs/methods.md quotes. Every simulation is seeded.

python benchmarks/error_rates.py [--scale 0.1] [TABLE ...]
"""

import argparse

import numpy as np

from pairsweep.stats.aggregates import AGGREGATES, aggregate
from pairsweep.stats.bootstrap import Bootstrap
from pairsweep.stats.compare import compare, compare_scores
from pairsweep.stats.designs import Design, TaskScores
from pairsweep.stats.grid import find_leaders
from pairsweep.stats.scores import Rules
from pairsweep.stats.size import detectable_difference, sample_size

# Differences with a true mean of 0. A long left tail is the hard case for a false "better".
NOISE = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "-exponential": lambda rng, shape: 1 - rng.exponential(size=shape),
    "-lognormal": lambda rng, shape: np.exp(0.5) - rng.lognormal(size=shape),
    "5% disasters": lambda rng, shape: rng.normal(1, 0.3, shape) - 20 * (rng.random(shape) < 0.05),
}


def shares(trial, trials):
    """How often each of a trial's outcomes is true."""
    rng = np.random.default_rng(0)
    return np.mean([trial(rng) for _ in range(trials)], axis=0)


def covers(interval, truth):
    return interval is not None and interval[0] <= truth <= interval[1]


def against_zero(differences, **rules):
    return compare_scores(np.zeros(len(differences)), differences, **rules)


def false_better(noise, n, trials):
    """By the rule of thumb, Student's interval and the verdict."""

    def trial(rng):
        result = against_zero(NOISE[noise](rng, n))
        return result.rule_of_thumb[0] > 0, result.t_interval[0] > 0, result.verdict == "better"

    return shares(trial, trials)


def false_better_binary(rate, n, trials):
    """With pairs and without."""

    def trial(rng):
        scores = rng.random((2, n)) < rate
        results = (
            compare_scores(*scores),
            compare([TaskScores(scores[:1] * 1.0, scores[1:] * 1.0)], Design.GROUPS, Rules()),
        )
        return [result.verdict == "better" for result in results]

    return shares(trial, trials)


def false_in_grid(candidates, n, trials):
    """Among equal policies: any verdict against the baseline, and any candidate separated from the best."""

    def trial(rng):
        baseline, *scores = rng.normal(size=(candidates + 1, n))
        results = [compare_scores(baseline, candidate, family=candidates) for candidate in scores]
        leaders = find_leaders(scores, results)
        return any(result.verdict != "inconclusive" for result in results), len(leaders.tied) < candidates

    return shares(trial, trials)


def training_coverage(runs, run_sd, trained_baseline, trials, seeds=200):
    """Over episodes alone, and over training runs and seeds. Episodes and seeds each vary with sd 1."""

    def trial(rng):
        def policy(count, sd):
            return rng.normal(0, sd, (count, 1)) + rng.normal(size=seeds) + rng.normal(size=(count, seeds))

        old, new = policy(runs, run_sd) if trained_baseline else policy(1, 0), policy(runs, run_sd)
        naive = compare_scores(old.mean(axis=0), new.mean(axis=0))
        return covers(naive.interval, 0), covers(compare([TaskScores(old, new)], Design.CROSSED, Rules()).interval, 0)

    return shares(trial, trials)


def delivered_power(noise, pilot, pilots, trials, gain=0.35):
    """The power of fresh runs at the n asked for, and at the pilot's n for its detectable difference."""
    sd = NOISE[noise](np.random.default_rng(1), 10**6).std()

    def trial(rng):
        def power(n, mean):
            return np.mean([against_zero(d + mean).verdict == "better" for d in NOISE[noise](rng, (trials, n))])

        seen = NOISE[noise](rng, pilot)
        detectable = detectable_difference(against_zero(seen), seen)
        return power(sample_size(seen, gain * sd).n, gain * sd), power(pilot, detectable)

    return shares(trial, pilots)


def delivered_power_binary(pilot, pilots, trials, rates=(0.5, 0.65)):
    def trial(rng):
        def outcomes(n):
            return (rng.random((n, 2)) < rates).T.astype(float)

        old, new = outcomes(pilot)
        n = sample_size(new - old, rates[1] - rates[0], binary=True).n
        return [np.mean([compare_scores(*outcomes(n)).verdict == "better" for _ in range(trials)])]

    return shares(trial, pilots)


def task_scores(rng, sizes):
    """Skewed scores, on tasks that range from hard to easy."""
    levels = np.linspace(-1.5, 1, len(sizes))
    return [rng.lognormal(level, 0.5, size) for level, size in zip(levels, sizes, strict=True)]


def aggregate_coverage(sizes, calibrated, trials):
    """Of the four aggregates."""
    population = task_scores(np.random.default_rng(1), np.multiply(sizes, 20_000))
    means, pooled = [task.mean() for task in population], np.sort(np.concatenate(population))
    middle = pooled[len(pooled) // 4 : -len(pooled) // 4]
    truth = middle.mean(), np.mean(means), np.median(means), 1 - pooled.clip(max=1).mean()

    def trial(rng):
        found = aggregate(task_scores(rng, sizes), bootstrap=Bootstrap(1000, calibrated))
        return [covers(found[name].interval, true) for name, true in zip(AGGREGATES, truth, strict=True)]

    return shares(trial, trials)


def false_on_tasks(tasks, units, shared_seeds, trials):
    """Any verdict on the IQM of equal policies. A shared seed moves one policy alike on every task."""
    bootstrap = Bootstrap(1000, shared_seeds=shared_seeds)

    def trial(rng):
        old, new = (
            np.array(task_scores(rng, [units] * tasks)) * rng.lognormal(0, 0.5 * shared_seeds, units) for _ in range(2)
        )
        scores = [TaskScores([ours], [theirs]) for ours, theirs in zip(old, new, strict=True)]
        design = Design.TASK_PAIRS if shared_seeds else Design.TASK_GROUPS
        return [compare(scores, design, Rules(), statistic="iqm", bootstrap=bootstrap).verdict != "inconclusive"]

    return shares(trial, trials)


# Name: simulation, trials, columns, and the arguments of each row.
TABLES = {
    "paired": (
        false_better,
        20_000,
        "differences | n | ± 2·stderr | Student | verdict",
        [(noise, n) for noise in NOISE for n in (30, 100)],
    ),
    "binary": (
        false_better_binary,
        10_000,
        "success rate | n | paired | unpaired",
        [(0.5, 20), (0.5, 100), (0.95, 100)],
    ),
    "grid": (false_in_grid, 4000, "candidates | n | any verdict | any separated", [(20, 30), (20, 200)]),
    "training": (
        training_coverage,
        5000,
        "training runs | their sd | baseline trained | episodes alone | crossed",
        [(runs, sd, trained) for runs in (3, 5) for trained in (True, False) for sd in (0.1, 0.3, 1, 3)],
    ),
    "size": (
        lambda noise, pilot, pilots: delivered_power(noise, pilot, pilots, 100),
        60,
        "differences | pilot | size | detectable difference",
        [(noise, pilot) for noise in NOISE for pilot in (50, 400)],
    ),
    "size-binary": (
        lambda pilot, pilots: delivered_power_binary(pilot, pilots, 100),
        60,
        "pilot | size",
        [(50,), (400,)],
    ),
    "aggregates": (
        lambda runs, calibrated, trials: aggregate_coverage(runs * (26 // len(runs)), calibrated, trials),
        2000,
        "training runs | calibrated | IQM | mean | median | optimality gap",
        [(runs, calibrated) for runs in ([3], [5], [10], [3, 10]) for calibrated in (False, True)],
    ),
    "tasks": (
        false_on_tasks,
        2000,
        "tasks | units | shared seeds | any verdict",
        [(2, 3, False), (3, 5, False), (26, 3, False), (26, 5, False), (5, 10, True), (5, 100, True)],
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of: {', '.join(TABLES)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of trials")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"unknown table: {', '.join(sorted(unknown))}")
    for name in options.tables or TABLES:
        simulate, trials, columns, rows = TABLES[name]
        trials = max(1, round(trials * options.scale))
        print(f"\n{name} ({trials:,} trials a row)\n| {columns} |")
        for row in rows:
            cells = [*map(str, row), *(f"{share:.1%}" for share in simulate(*row, trials))]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
