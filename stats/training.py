"""The estimate from training runs that share their evaluation seeds."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairsweep.stats.intervals import (
    Interval,
    Moments,
    as_interval,
    hull,
    moments,
    satterthwaite,
    t_quantile,
    welch,
    widest,
)
from pairsweep.stats.scores import Floats, Rules, finished, oriented
from pairsweep.stats.verdict import Comparison


def run_means(runs: Sequence[Floats]) -> Floats:
    """Each training run's mean over its scored rollouts, or NaN if it has none."""
    return np.array([moments(run).mean if len(run) else np.nan for run in map(finished, runs)])


def estimate_crossed(baseline: Floats, candidate: Floats, rules: Rules) -> Comparison:
    """Estimate the mean difference from arrays of training runs by seeds, adding the variance of both.

    `n`, wins, ties and losses count seeds. A seed on which any rollout has no score is left out for all.
    """
    # Every baseline run meets every candidate run, since relative differences do not split by side.
    by_seed = np.zeros(baseline.shape[1])
    for run in baseline:
        by_seed += oriented(run, candidate, rules).mean(axis=0) / len(baseline)
    usable = np.isfinite(by_seed)
    if not usable.any():
        return Comparison(0, rules=rules)
    by_runs = np.array([oriented(run, candidate, rules)[:, usable].mean(axis=1) for run in baseline])
    by_seed = by_seed[usable]
    seeds = moments(by_seed)
    sides = [moments(by_runs.mean(axis=axis)) for axis in (0, 1)]
    parts = [part for part in (seeds, *sides) if part.n > 1]
    stderr, t_interval = welch(seeds.mean, [part for part in parts if part.sd] or parts[:1], rules.level)
    wins = int((by_seed > 0).sum())
    losses = int((by_seed < 0).sum())
    return Comparison(
        n=seeds.n,
        mean_diff=seeds.mean,
        stderr=stderr,
        t_interval=t_interval,
        interval=_widened(t_interval, stderr, seeds, sides, rules.level),
        method="crossed" if t_interval else "none",
        reason="This is about one evaluation seed only." if seeds.n == 1 else "",
        wins=wins,
        ties=seeds.n - wins - losses,
        losses=losses,
        identical=stderr == 0 and wins + losses == 0,
        rules=rules,
    )


def _widened(
    interval: Interval | None, stderr: float | None, seeds: Moments, sides: list[Moments], level: float
) -> Interval | None:
    """Welch's interval, widened for skewed seeds and for few training runs."""
    if interval is None:
        return None
    skewed = as_interval(hull(seeds.n, seeds.mean, seeds.sd, seeds.skew, level))
    cautious = None
    if stderr:
        # A few training runs can agree by luck, which inflates the degrees of freedom just when the interval
        # is too narrow: plain Satterthwaite covers 92% with 3 runs. Tripling their weight there restores 95%.
        _, df = satterthwaite([seeds, *(replace(side, sd=side.sd * math.sqrt(3)) for side in sides)])
        half = t_quantile(df, level) * stderr
        cautious = as_interval((seeds.mean - half, seeds.mean + half))
    return widest(interval, skewed, cautious)
