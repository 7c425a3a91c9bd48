"""Compare families of trained policies, with the training run as the unit."""

import math
from dataclasses import replace

import numpy as np

from pairsweep.stats.intervals import as_interval, hull, moments, satterthwaite, t_quantile, welch, widest
from pairsweep.stats.paired import compare_pairs
from pairsweep.stats.scores import Floats, Objective, Rules, Scale, ScoresLike, as_scores, finished, oriented
from pairsweep.stats.unpaired import compare_groups
from pairsweep.stats.verdict import Comparison, conclude, objection


def compare_training_runs(
    baseline: ScoresLike,
    candidate: ScoresLike,
    objective: Objective = "max",
    *,
    shared_seeds: bool = True,
    margin: float | None = None,
    failure_score: float | None = None,
    scale: Scale = "absolute",
    alpha: float = 0.05,
    family: int = 1,
) -> Comparison:
    """`compare_scores` where a side is one sequence of scores for each training run, such as a matrix.

    A side given as a flat sequence is a plain policy, with no training variance. With `shared_seeds` every
    sequence follows the same evaluation seeds, and the interval adds the variance of each side's training
    runs to that of the seeds; `n`, wins, ties and losses count seeds, and a seed on which any rollout is
    left without a score is left out for all. Without it the sequences may have any lengths (one, if only
    the mean is known), and the interval is Welch's on the means of the training runs.
    """
    rules = Rules(objective, margin, failure_score, scale, alpha, family)
    (old, old_trained), (new, new_trained) = _runs(baseline, "baseline"), _runs(candidate, "candidate")
    if not shared_seeds:
        result = compare_groups(old, new, rules)
    elif len(lengths := {len(run) for run in old + new}) > 1:
        raise ValueError(f"shared seeds need one score a seed in every training run, not {sorted(lengths)}")
    elif len(old) == len(new) == 1:
        result = compare_pairs(old[0], new[0], rules)
    else:
        result = compare_crossed(np.array([old]), np.array([new]), rules)
    note = ""
    lone_old, lone_new = old_trained and len(old) == 1, new_trained and len(new) == 1
    if lone_old and lone_new:
        note = " With one training run a side, this is about these two checkpoints only."
    elif lone_old or lone_new:
        side = "baseline" if lone_old else "candidate"
        note = f" The {side} has one training run, so this is about that checkpoint only."
    return replace(result, reason=result.reason + note)


def run_means(runs: ScoresLike, failure_score: float | None = None) -> Floats:
    """Each training run's mean over its scored rollouts, or NaN if it has none."""
    rules = Rules(failure_score=failure_score)
    scored = [finished(rules.fill(run)) for run in _runs(runs, "runs")[0]]
    return np.array([moments(run).mean if len(run) else np.nan for run in scored])


def _runs(side: ScoresLike, name: str) -> tuple[list[Floats], bool]:
    """A side's training runs, and whether it was given as such."""
    trained = np.iterable(side) and np.ndim(next(iter(side), 0)) > 0
    runs = [as_scores(run, name) for run in (side if trained else [side])]
    if not all(len(run) for run in runs):
        raise ValueError(f"{name} has no scores{' for one of its training runs' * trained}")
    return runs, trained


def compare_crossed(baseline: Floats, candidate: Floats, rules: Rules) -> Comparison:
    """The verdict on the mean, from arrays of tasks by training runs by shared seeds.

    Tasks are averaged first: one checkpoint, or one seed, can be lucky on all of them together.
    """
    old_failed, new_failed = np.isnan(baseline), np.isnan(candidate)
    left_out = rules.failure_score is None and rules.scale != "relative"
    rates = None
    if left_out and (old_failed.any() or new_failed.any()):
        plain = Rules(alpha=rules.alpha, family=rules.family)
        rates = _estimate(old_failed.mean(axis=0), new_failed.mean(axis=0), plain).interval
    estimate = replace(
        _estimate(rules.fill(baseline).mean(axis=0), rules.fill(candidate).mean(axis=0), rules),
        candidate_only_failed=int((new_failed.any(axis=1) & ~old_failed.all(axis=1)).any(axis=0).sum()),
        baseline_only_failed=int((old_failed.any(axis=1) & ~new_failed.all(axis=1)).any(axis=0).sum()),
        failure_interval=rates,
    )
    rewarded = rules.rewards_failing(new_failed.any(axis=1, keepdims=True), baseline)
    rewarded |= rules.rewards_failing(old_failed.any(axis=1, keepdims=True), candidate)
    return conclude(estimate, objection=objection(rules, rewarded, baseline, candidate), left_out=left_out)


def _estimate(baseline: Floats, candidate: Floats, rules: Rules) -> Comparison:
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
    skewed = as_interval(hull(seeds.n, seeds.mean, seeds.sd, seeds.skew, rules.level))
    cautious = None
    if stderr:
        # A few training runs can agree by luck, which inflates the degrees of freedom just when the interval
        # is too narrow: plain Satterthwaite covers 92% with 3 runs. Tripling their weight there restores 95%.
        _, df = satterthwaite([seeds, *(replace(side, sd=side.sd * math.sqrt(3)) for side in sides)])
        half = t_quantile(df, rules.level) * stderr
        cautious = as_interval((seeds.mean - half, seeds.mean + half))
    wins, losses = int((by_seed > 0).sum()), int((by_seed < 0).sum())
    return Comparison(
        seeds.n,
        seeds.mean,
        stderr,
        t_interval,
        t_interval and widest(t_interval, skewed, cautious),
        "crossed" if t_interval else "none",
        reason="This is about one evaluation seed only." if seeds.n == 1 else "",
        wins=wins,
        ties=seeds.n - wins - losses,
        losses=losses,
        identical=stderr == 0 and not wins and not losses,
        rules=rules,
    )
