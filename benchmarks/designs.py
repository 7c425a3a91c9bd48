"""Every design crossed with every kind of hole, for the table "designs" of error_rates.py."""

import numpy as np
from scipy.stats import norm

from pairsweep.orchestrator.report.build import build_report
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.stats.scores import Rules

# Each design's tasks, training runs a side (baseline, candidate), who shares evaluation seeds, and aggregate.
DESIGNS = {
    "pairs": (1, (1, 1), "both sides", "mean"),
    "unpaired": (1, (1, 1), "nobody", "mean"),
    "runs, shared seeds": (1, (3, 3), "both sides", "mean"),
    "runs, each side's seeds": (1, (3, 3), "each side", "mean"),
    "runs, no seeds": (1, (3, 3), "nobody", "mean"),
    "runs against a plain policy": (1, (1, 3), "both sides", "mean"),
    "tasks, pairs": (4, (1, 1), "both sides", "mean"),
    "tasks, unpaired": (4, (1, 1), "nobody", "mean"),
    "tasks, runs, shared seeds": (4, (3, 3), "both sides", "mean"),
    "tasks, runs, each side's seeds": (4, (3, 3), "each side", "mean"),
    "tasks, runs, no seeds": (4, (3, 3), "nobody", "mean"),
    "tasks, runs against an unpaired plain policy": (4, (1, 3), "nobody", "mean"),
    "tasks, runs, shared seeds, IQM": (4, (3, 3), "both sides", "iqm"),
    "tasks, runs, no seeds, IQM": (4, (3, 3), "nobody", "iqm"),
}
HOLES = ("complete", "one row missing", "2% shared failures", "unequal runs")
SEEDS = 25
# By which is the larger: the sd of a training run's luck, and of the luck that a policy has on a seed.
LUCK = {"seeds": (0.05, 1.0), "runs": (0.5, 0.2)}
EPISODE_SD = 0.3


def covers(interval, truth):
    return interval is not None and interval[0] <= truth <= interval[1]


def correlated(rng, tasks, count, correlation):
    """Tasks by units, with a variance of 1 and this correlation between tasks."""
    return correlation**0.5 * rng.normal(size=count) + (1 - correlation) ** 0.5 * rng.normal(size=(tasks, count))


def task_levels(tasks):
    return np.linspace(0.7, 1.3, tasks) if tasks > 1 else np.ones(1)


def equal_policies(rng, design, holes, correlation, larger):
    """The series of two equally good policies, with normal noise."""
    tasks, runs, sharing, _ = DESIGNS[design]
    run_sd, seed_sd = LUCK[larger]
    failed = rng.random((tasks, SEEDS)) < 0.02 * (holes == "2% shared failures")
    series = []
    for side, name in enumerate(("old", "new")):
        trained = runs[side] > 1
        run_luck = run_sd * trained * correlated(rng, tasks, 8, correlation)
        seed_luck = seed_sd * correlated(rng, tasks, SEEDS, correlation)
        seeds = None if sharing == "nobody" else np.arange(SEEDS) + side * SEEDS * (sharing == "each side")
        for task, level in enumerate(task_levels(tasks)):
            # The candidate has more training runs on the easy tasks.
            more = holes == "unequal runs" and name == "new" and level >= 1
            for run in range(8 if more else runs[side]):
                luck = seed_sd * rng.normal(size=SEEDS) if seeds is None else seed_luck[task]
                scores = level + run_luck[task, run] + luck + EPISODE_SD * rng.normal(size=SEEDS)
                scores[failed[task]] = np.nan
                labels = {"problem": str(task), "training_run": str(run) if trained else None}
                series.append(Series(name, scores, seeds, **labels))
    if holes == "one row missing":
        which = rng.integers(len(series))
        series[which] = series[which].take(np.delete(np.arange(SEEDS), rng.integers(SEEDS)))
    return series


def true_figures(design, larger):
    """What each policy's aggregates estimate, and its profile as a function. Both are of a unit, with its noise."""
    tasks, runs, *_ = DESIGNS[design]
    levels = task_levels(tasks)
    run_sd, seed_sd = LUCK[larger]
    episode = seed_sd**2 + EPISODE_SD**2
    sd = (run_sd**2 + episode / SEEDS if runs[1] > 1 else episode) ** 0.5
    z = (1 - levels) / sd
    gap = float(np.mean(sd * (z * norm.cdf(z) + norm.pdf(z))))
    aggregates = {"iqm": 1.0, "mean": 1.0, "median": 1.0, "optimality_gap": gap}
    return aggregates, lambda threshold: float(norm.sf(threshold, levels, sd).mean())


def design_rates(design, holes, correlation, larger, trials):
    """False verdicts, power, and the coverage of each printed interval, in the report that the command line builds.

    Power is for a true gain of three standard errors of the estimate. A test that knew that error would have 85%.
    """
    aggregates, profile = true_figures(design, larger)
    rules = Rules(aggregate=DESIGNS[design][3])
    rng = np.random.default_rng([list(DESIGNS).index(design), HOLES.index(holes), int(10 * correlation), len(larger)])
    outcomes = []
    for _ in range(trials):
        report = build_report(Scores(equal_policies(rng, design, holes, correlation, larger), "old", rules))
        (result,) = report.comparisons
        policy = report.policies[1]
        covered = {"difference": covers(result.interval, 0), "mean": covers(policy.interval, 1)}
        if policy.aggregates:
            covered |= {name: covers(policy.aggregates[name].interval, true) for name, true in aggregates.items()}
            covered["improvement"] = covers(result.probability_of_improvement.interval, 0.5)
            middle = len(policy.profile.shares) // 2
            covered["profile"] = covers(
                policy.profile.shares[middle].interval, profile(policy.profile.thresholds[middle])
            )
        outcomes.append((result, covered))
    # An interval moves with the candidate's scores, so the same trials give the power.
    gain = 3 * np.std([result.mean_diff for result, _ in outcomes])
    false = np.mean([result.verdict in ("better", "worse") for result, _ in outcomes])
    power = np.mean([result.verdict != "withheld" and result.interval[0] + gain > 0 for result, _ in outcomes])
    return false, power, {name: np.mean([covered[name] for _, covered in outcomes]) for name in outcomes[0][1]}


def design_row(design, holes, correlation, larger, trials):
    # Without training runs the rates are close to nominal, and it takes more trials to tell them from too high.
    trials *= 3 if DESIGNS[design][1] == (1, 1) else 1
    false, power, coverage = design_rates(design, holes, correlation, larger, trials)
    worst = min(coverage, key=coverage.get)
    return false, power, coverage["difference"], coverage[worst], worst


def design_cells():
    """Every combination that can differ: correlation needs tasks that share luck, and unequal runs need runs."""
    return [
        (design, holes, correlation, larger)
        for design, (tasks, runs, sharing, _) in DESIGNS.items()
        for holes in HOLES
        for correlation in (0, 0.5)
        for larger in (LUCK if runs[1] > 1 else ["seeds"])
        if (holes != "unequal runs" or runs[1] > 1)
        and (not correlation or (tasks > 1 and (runs[1] > 1 or sharing != "nobody")))
    ]
