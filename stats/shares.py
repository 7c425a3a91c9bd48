"""The probability of improvement and performance profiles, with every source of luck in their intervals.

Both are shares of units. Which units were drawn gives Wilson's interval, at the effective number of them. Seeds move
a task's training runs together and a share does not follow smoothly, so their part comes from simulated shifts.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairsweep.stats.describe import Estimate
from pairsweep.stats.figures import PolicyScores
from pairsweep.stats.intervals import Interval, as_interval, t_quantile
from pairsweep.stats.luck import Luck, Units, cautious_df, clusters, cohorts_of, luck_of, lucks_of, total_stderr
from pairsweep.stats.profiles import Profile
from pairsweep.stats.scores import Floats

SHIFTS = 400
MOST_SHIFTS = 10_000
# More seeds than this are folded into this many groups, and a profile's luck is of about this many scores.
_GROUPS = 512
_PROFILE_SCORES = 20_000


def improvement(old: PolicyScores, new: PolicyScores, alpha: float, draws: int | None = None) -> Estimate:
    """The chance that a random candidate unit beats a random baseline unit on a random task. A tie counts half."""
    weight = 1 / len(old.units)
    pairs = list(zip(old.units, new.units, strict=True))
    ordered = [np.sort(theirs.values) for theirs in old.units]
    beats = [replace(ours, values=_beats(ours.values, theirs)) for ours, theirs in zip(new.units, ordered, strict=True)]
    beaten = [replace(theirs, values=1 - _beats(theirs.values, np.sort(ours.values))) for theirs, ours in pairs]
    value = float(np.mean([task.values.mean() for task in beats]))
    # Training runs belong to one side, but a seed is the same luck on both.
    groups = [beats, beaten] if new.by_run else [beats + beaten]
    sources = [source for group in groups if (source := luck_of(group, weight))]
    shifts = _shifts([old, new], alpha, draws)
    if not sources or any(
        side.one_unit_a_task and not shift.any() for side, shift in zip((old, new), shifts, strict=True)
    ):
        return Estimate(value, None)
    moves = [0.0, 0.0]
    if shifts.any():
        each = zip(new.units, ordered, shifts[1] - shifts[0], strict=True)
        shifted = [_beats(ours.values[:, None] + shift, theirs).mean(axis=0) for ours, theirs, shift in each]
        moves = np.quantile(np.mean(shifted, axis=0) - value, [alpha / 2, 1 - alpha / 2]).tolist()
    units = sum(min(len(theirs.values), len(ours.values)) for theirs, ours in pairs)
    return Estimate(value, _interval(value, sources, units, moves, alpha))


def profile(policy: PolicyScores, thresholds: Floats, alpha: float, draws: int | None = None) -> Profile:
    """The share of units strictly above each threshold, with pointwise intervals."""
    weight = 1 / len(policy.units)
    ordered = [np.sort(task.values) for task in policy.units]
    (shifts,) = _shifts([policy], alpha, draws)
    above = np.zeros((len(thresholds), 1 + shifts.shape[1]))
    for values, shift in zip(ordered, shifts, strict=True):
        above += 1 - values.searchsorted(thresholds[:, None] - np.append(0, shift), "right") / len(values)
    above /= len(ordered)
    step = max(1, min(min(map(len, ordered)) // 200, sum(map(len, ordered)) // _PROFILE_SCORES))
    part = [
        Units(task.values[::step], None if task.keys is None else task.keys[::step], task.ties) for task in policy.units
    ]

    def deviations(task: Units) -> Floats:
        flags = task.values > thresholds[:, np.newaxis]
        n = len(task.values)
        return (flags - flags.mean(axis=1, keepdims=True)) / math.sqrt(n * (n - 1))

    values = above[:, 0].tolist()
    moves = np.quantile(above[:, 1:] - above[:, :1], [alpha / 2, 1 - alpha / 2], axis=1).T.tolist()
    shares = [Estimate(value, None) for value in values]
    for index, luck in enumerate(lucks_of(part, weight / math.sqrt(step), deviations)):
        interval = _interval(values[index], [luck], sum(map(len, ordered)), moves[index], alpha)
        shares[index] = Estimate(values[index], interval)
    return Profile(tuple(thresholds.tolist()), tuple(shares))


def _beats(values: Floats, ordered: Floats) -> Floats:
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / (2 * len(ordered))


def _shifts(sides: Sequence[PolicyScores], alpha: float, draws: int | None) -> Floats:
    """Sides by tasks by draws: how other seeds might have moved each task's training runs."""
    half = min(draws or SHIFTS, MOST_SHIFTS) // 2
    seeds = [task.seeds if side.by_run else None for side in sides for task in side.tasks]
    known = {index: task for index, task in enumerate(seeds) if task and len(task.values) > 1}
    if not known:
        return np.zeros((len(sides), len(sides[0].tasks), 1))
    count, places = clusters(list(known.values()))
    cohorts = next(iter(cohorts_of(list(known.values()))), np.arange(count))
    group = cohorts % _GROUPS
    deviations = np.zeros((len(seeds), min(count, _GROUPS)))
    for (index, task), at in zip(known.items(), places, strict=True):
        deviations[index] = np.bincount(group[at], task.deviations(), deviations.shape[1])
    df = min(max(1, int(cohorts.max())), *(len(task.values) - 1 for task in known.values()))
    shifts = deviations @ np.random.default_rng(0).normal(size=(deviations.shape[1], half))
    shifts *= t_quantile(df, alpha) / t_quantile(math.inf, alpha)
    return np.hstack([shifts, -shifts]).reshape(len(sides), len(sides[0].tasks), -1)


def _interval(
    share: float, sources: Sequence[Luck], units: int, moves: Sequence[float], alpha: float
) -> Interval | None:
    """Wilson's interval, with the furthest `moves` down and up that seeds bring added in squares."""
    variance = total_stderr(sources) ** 2
    spread = max(0, share * (1 - share))
    effective = min(units, spread / variance) if variance and spread else units
    k = t_quantile(cautious_df(sources), alpha) ** 2 / effective
    centre = (share + k / 2) / (1 + k)
    half = math.sqrt(k * spread + k * k / 4) / (1 + k)
    down, up = moves
    low = share - math.hypot(share - centre + half, min(down, 0))
    high = share + math.hypot(centre + half - share, max(up, 0))
    return as_interval((max(0, low), min(1, high)))
