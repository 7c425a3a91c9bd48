"""Each policy's own figures under each budget."""

import math
from collections import Counter as Counts
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from pairsweep.orchestrator.report.model import Checkpoint, PolicyResult, ProblemScore, Timing, Training, TrainingRun
from pairsweep.orchestrator.report.normaliser import Normaliser
from pairsweep.orchestrator.report.problems import aggregates_of, profile_of
from pairsweep.orchestrator.report.tasks import task_interval
from pairsweep.orchestrator.scores.model import Counter, Series
from pairsweep.orchestrator.scores.sides import Side, joined, same_seeds
from pairsweep.stats.describe import evened, mean_interval, summarize
from pairsweep.stats.figures import policy_mean
from pairsweep.stats.intervals import Interval, moments
from pairsweep.stats.rates import failure_rate_bound
from pairsweep.stats.scores import Floats, Rules, finished


def describe_policy(side: Side, problems: Normaliser, *, intervals: bool) -> PolicyResult:
    """Describe one side. `intervals` is False where the seeds are no sample of a fixed size."""
    rules = problems.source.rules
    counted = count_side(side, rules, intervals=intervals)
    training = _training(side, rules) if side.trained else None
    return _with_scores(replace(counted, training=training), side, problems, intervals)


def count_side(side: Side, rules: Rules, *, intervals: bool) -> PolicyResult:
    """The figures of a side that are not its scores."""
    series = side.headline
    statuses: Counts[str] = Counts()
    for one in series:
        statuses.update(one.status_counts())
    n = statuses.total()
    counters = _pooled(series)
    failed = n - statuses["ok"]
    totals = {name: counter.total for name, counter in counters.items()}
    means = {name: counter.total / counter.count for name, counter in counters.items()}
    counts = {name: int(total) for name, total in totals.items() if np.isfinite(total)}
    maxima = {name: counter.maximum for name, counter in counters.items()}
    return PolicyResult(
        side.policy,
        side.budget,
        n,
        dict(statuses),
        failed,
        _failure_bound(series, failed, n, rules) if intervals and n else None,
        time=_timing(series, totals),
        simulations=means.get("simulations"),
        transitions=means.get("transitions"),
        steps=means.get("steps"),
        reward=means.get("reward"),
        success_rate=means.get("is_success"),
        simulations_per_second=1e3 * totals["simulations"] / ms if (ms := totals.get("simulating_ms")) else None,
        unbudgeted_transitions=counts.get("unbudgeted_transitions"),
        invalid_actions=counts.get("invalid_actions"),
        late_decisions=counts.get("late_decisions"),
        slowest_decision_ms=maxima.get("slowest_decision_ms"),
        peak_memory_mb=maxima.get("peak_memory_mb"),
    )


def _with_scores(result: PolicyResult, side: Side, problems: Normaliser, intervals: bool) -> PolicyResult:
    rules = problems.source.rules
    series = side.headline
    each: dict[str | None, list[Floats]] = {}
    for one in series:
        each.setdefault(one.problem, []).append(problems.normalised(one))
    pooled = evened([joined(own) for own in each.values()]) if problems.several else [joined(*each.values())]
    if problems.several:
        result = replace(
            result, problems=[_on_problem(side, runs, problems, intervals) for runs in side.problems.values()]
        )
    summary = summarize(joined(pooled), problems.objective) if pooled else None
    if not summary:
        return result
    spread = summary.minimum, summary.maximum
    result = replace(
        result, mean=summary.mean, median=summary.median, sd=summary.sd, range=spread, worst_mean=summary.worst_mean
    )
    if problems.several or side.several_runs:
        return _over_units(result, side, problems, intervals)
    return replace(result, interval=_plain_interval(side, summary.mean, rules) if intervals else None)


def _plain_interval(side: Side, mean: float, rules: Rules) -> Interval | None:
    # Repeats share their seeds, so they are not more evidence.
    first = side.headline[0]
    if first.ties:
        return task_interval(side, [first], rules)
    estimate = mean_interval(rules.fill(first.scores), alpha=rules.alpha)
    if not estimate or not estimate.interval:
        return None
    low, high = (end - estimate.value + mean for end in estimate.interval)
    return low, high


def _over_units(result: PolicyResult, side: Side, problems: Normaliser, intervals: bool) -> PolicyResult:
    """Weigh each problem equally, and within it each training run, however many episodes they have."""
    policy = problems.policy_scores(side)
    if not policy.tasks:
        return result
    mean = policy_mean(policy, problems.source.rules.alpha)
    result = replace(result, mean=mean.value, interval=mean.interval if intervals else None)
    if not problems.several:
        return replace(result, median=result.training.median) if result.training else result
    if not intervals or len(policy.tasks) < len(side.problems):
        return result
    return replace(result, aggregates=aggregates_of(policy, problems), profile=profile_of(policy, problems))


def _failure_bound(series: Sequence[Series], failed: int, n: int, rules: Rules) -> float:
    """Rollouts that share a seed may fail together, so there the seed is the unit, and fails if any of them does."""
    if len(series) > 1 and same_seeds(series):
        failing = reduce(np.logical_or, (np.isnan(one.scores) for one in series))
        failed = int(failing.sum())
        n = len(failing)
    if ties := next((one.ties[0] for one in series if one.ties), None):
        # So may those of one call.
        cohorts = [np.flatnonzero(np.isnan(one.scores)) // ties.size for one in series]
        failed = len(np.unique(np.concatenate(cohorts)))
        n = max(failed, 1, math.ceil(len(series[0].scores) / ties.size))
    return failure_rate_bound(failed, n, rules.alpha)


def _mean(values: Floats) -> float | None:
    scored = finished(values)
    return moments(scored).mean if len(scored) else None


def _pooled(series: Sequence[Series]) -> dict[str, Counter]:
    pooled: dict[str, Counter] = {}
    for one in series:
        for name, new in one.counters.items():
            if old := pooled.get(name):
                new = Counter(old.count + new.count, old.total + new.total, max(old.maximum, new.maximum))
            if new.count:
                pooled[name] = new
    return pooled


def _timing(series: Sequence[Series], totals: dict[str, float]) -> Timing | None:
    timed = [(one.elapsed_ms, one.deadline_ms) for one in series if one.elapsed_ms is not None and len(one.elapsed_ms)]
    times = timed and summarize(np.concatenate([own for own, _ in timed], dtype=float), quantiles=(0.95, 0.99))
    if not times:
        return None
    used = [(float(np.fmax.reduce(own, initial=0)) / deadline, deadline) for own, deadline in timed if deadline]
    share, deadline = max(used, default=(None, None))
    return Timing(
        times.mean,
        times.median,
        times.quantiles[0.95],
        times.quantiles[0.99],
        times.maximum,
        deadline,
        None if share is None else max(0.0, 1 - share),
        totals["wall_ms"] / totals["cpu_ms"] if totals.get("cpu_ms") and "wall_ms" in totals else None,
    )


def _on_problem(side: Side, runs: list[Series], problems: Normaliser, intervals: bool) -> ProblemScore:
    rules = problems.source.rules
    raw = np.array([_mean(rules.fill(run.scores)) for run in runs], dtype=float)
    normalised = np.array([_mean(problems.normalised(run)) for run in runs], dtype=float)
    summary = summarize(raw) if side.trained else None
    return ProblemScore(
        runs[0].problem,
        sum(len(run.scores) for run in runs),
        _mean(raw),
        _mean(normalised),
        interval=task_interval(side, runs, rules) if intervals else None,
        training_runs=len(runs),
        median=summary.median if summary else None,
        range=(summary.minimum, summary.maximum) if summary else None,
        failed=sum(int(np.isnan(run.scores).sum()) for run in runs),
    )


def _training(side: Side, rules: Rules) -> Training:
    runs = []
    for (problem, name), series in side.training_runs.items():
        checkpoints = [_checkpoint(one, rules) for one in series]
        last = checkpoints[-1]
        best = max(reversed(checkpoints), key=lambda c: -np.inf if c.mean is None else rules.sign * c.mean)
        known = len(checkpoints) > 1 and last.mean is not None
        inflation = abs((best.mean or 0) - (last.mean or 0)) if known else None
        runs.append(TrainingRun(name, problem, last.step, last.mean, last.reward, best.step, inflation, checkpoints))
    summary = summarize([run.mean for run in runs]) if len(side.problems) == 1 else None
    if not summary:
        return Training(runs, None, None, None, None)
    inflation = _mean(np.array([run.inflation for run in runs], dtype=float))
    return Training(runs, summary.median, (summary.minimum, summary.maximum), summary.iqm, inflation)


def _checkpoint(series: Series, rules: Rules) -> Checkpoint:
    reward = _pooled([series]).get("reward")
    mean = _mean(rules.fill(series.scores))
    failed = int(np.isnan(series.scores).sum())
    return Checkpoint(series.step, series.checkpoint, mean, reward.total / reward.count if reward else None, failed)
