"""Measure the error rates that docs/methods.md quotes. Every simulation is seeded.

python benchmarks/error_rates.py [--scale 0.1] [TABLE ...]
"""

import argparse

import numpy as np
from designs import covers, design_cells, design_row
from match_rates import GAMES, false_verdicts, rating_rates

from pairsweep.orchestrator.report.build import build_report
from pairsweep.orchestrator.report.model import ReportOptions
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.stats.aggregates import AGGREGATES
from pairsweep.stats.compare import compare, compare_scores
from pairsweep.stats.designs import RunScores, TaskScores
from pairsweep.stats.scores import Rules
from pairsweep.stats.size import detectable_difference, sample_size
from pairsweep.stats.sizing import find_needs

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
            compare([TaskScores([RunScores(scores[0] * 1.0)], [RunScores(scores[1] * 1.0)])], Rules()),
        )
        return [result.verdict == "better" for result in results]

    return shares(trial, trials)


def false_in_grid(candidates, n, trials):
    """Among equal policies: any verdict against the baseline, and any candidate separated from the best."""

    def trial(rng):
        series = [Series(str(k), scores, range(n)) for k, scores in enumerate(rng.normal(size=(candidates + 1, n)))]
        report = build_report(Scores(series, "0"))
        verdicts = {result.verdict for result in report.comparisons}
        return verdicts != {"inconclusive"}, len(report.leaderboards[0].tied) < candidates

    return shares(trial, trials)


def crossed(old, new):
    """A task from two arrays of training runs by seeds."""
    seeds = range(old.shape[1])
    return TaskScores(*([RunScores(run, seeds, str(k)) for k, run in enumerate(side)] for side in (old, new)))


def training_coverage(runs, run_sd, trained_baseline, trials, seeds=200):
    """Over episodes alone, and over training runs and seeds. Episodes and seeds each vary with sd 1."""

    def trial(rng):
        def policy(count, sd):
            return rng.normal(0, sd, (count, 1)) + rng.normal(size=seeds) + rng.normal(size=(count, seeds))

        old, new = policy(runs, run_sd) if trained_baseline else policy(1, 0), policy(runs, run_sd)
        naive = compare_scores(old.mean(axis=0), new.mean(axis=0))
        return covers(naive.interval, 0), covers(compare([crossed(old, new)], Rules()).interval, 0)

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


def delivered_power_trained(tasks, run_sd, pilots, trials, gain=1.0):
    """At the seeds and training runs asked for, from pilots of 5 runs by 30 seeds. A run is alike on every task."""

    def draw(rng, runs, seeds):
        old, new = rng.normal(0, run_sd, (2, 1, runs, 1)) + rng.normal(size=(2, 1, 1, seeds))
        noise = rng.normal(size=(2, tasks, runs, seeds))
        return list(map(crossed, old + noise[0], new + noise[1] + gain))

    def trial(rng):
        needs = find_needs(draw(rng, 5, 30), Rules(), gain, 0.8)
        verdicts = [compare(draw(rng, needs.training_runs, needs.seeds), Rules()).verdict for _ in range(trials)]
        return [verdicts.count("better") / trials]

    return shares(trial, pilots)


def task_scores(rng, sizes):
    """Skewed scores, on tasks that range from hard to easy."""
    levels = np.linspace(-1.5, 1, len(sizes))
    return [rng.lognormal(level, 0.5, size) for level, size in zip(levels, sizes, strict=True)]


def aggregate_coverage(sizes, paper, trials):
    """Of the four aggregates, from each training run's mean."""
    population = np.array(task_scores(np.random.default_rng(1), [100_000] * len(sizes)))
    means = population.mean(axis=1)
    pooled = np.sort(population, axis=None)
    middle = pooled[len(pooled) // 4 : -len(pooled) // 4]
    truth = middle.mean(), np.mean(means), np.median(means), 1 - pooled.clip(max=1).mean()

    def trial(rng):
        series = [
            Series("only", np.array([score]), problem=str(task), training_run=str(run))
            for task, scores in enumerate(task_scores(rng, sizes))
            for run, score in enumerate(scores)
        ]
        found = build_report(Scores(series, "only"), ReportOptions(1000, paper)).policies[0].aggregates
        return [covers(found[name].interval, true) for name, true in zip(AGGREGATES, truth, strict=True)]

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
        2000,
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
    "size-trained": (
        lambda tasks, run_sd, pilots: delivered_power_trained(tasks, run_sd, pilots, 20),
        60,
        "tasks | sd of training runs | size",
        [(tasks, run_sd) for tasks in (1, 4) for run_sd in (0.3, 1)],
    ),
    "aggregates": (
        lambda runs, paper, trials: aggregate_coverage(runs * (26 // len(runs)), paper, trials),
        500,
        "training runs | paper's form | IQM | mean | median | optimality gap",
        [(runs, paper) for runs in ([3], [5], [10], [3, 10]) for paper in (True, False)],
    ),
    "matches": (false_verdicts, 2000, "game | 10 pairs | 50 pairs | 500 pairs", [(game,) for game in GAMES]),
    "ratings": (
        rating_rates,
        500,
        "game | pairs | all ratings covered | misfit reported",
        [(game, n) for game in ("even seats", "first seat +400 Elo") for n in (20, 200)],
    ),
    "designs": (
        design_row,
        1000,
        "design | holes | correlation | larger luck | false verdicts | power | covered | least covered | which",
        design_cells(),
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of: {', '.join(TABLES)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of trials")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the rows that contain this")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"unknown table: {', '.join(sorted(unknown))}")
    for name in options.tables or TABLES:
        simulate, trials, columns, rows = TABLES[name]
        trials = max(1, round(trials * options.scale))
        print(f"\n{name} ({trials:,} trials a row)\n| {columns} |")
        for row in (row for row in rows if options.only in " | ".join(map(str, row))):
            cells = [
                *map(str, row),
                *(cell if isinstance(cell, str) else f"{cell:.1%}" for cell in simulate(*row, trials)),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
