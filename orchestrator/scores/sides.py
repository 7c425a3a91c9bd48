"""Series gathered into the sides of a comparison, and lined up by seed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.model import Series
from pairsweep.stats.designs import RunScores, TaskScores
from pairsweep.stats.scores import ROUNDING, Floats, Rules, oriented
from pairsweep.workers.spec.text import suggestion


def joined(parts: Sequence[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class Side:
    """A policy under a budget."""

    policy: str
    budget: str | None
    series: list[Series]

    @cached_property
    def training_runs(self) -> dict[tuple[str | None, str | None], list[Series]]:
        """By problem and training run, the checkpoints in order. A plain policy has one training run, None."""
        runs: dict[tuple[str | None, str | None], list[Series]] = {}
        for series in self.series:
            runs.setdefault((series.problem, series.training_run), []).append(series)
        return {key: sorted(run, key=lambda series: series.step or 0) for key, run in runs.items()}

    @cached_property
    def headline(self) -> list[Series]:
        """The last checkpoint of each training run, with its repeats."""
        return [series for run in self.training_runs.values() for series in run if series.step == run[-1].step]

    @cached_property
    def problems(self) -> dict[str | None, list[Series]]:
        """For each problem, one series for each training run."""
        problems: dict[str | None, list[Series]] = {}
        for (problem, _), run in self.training_runs.items():
            problems.setdefault(problem, []).append(next(series for series in run if series.step == run[-1].step))
        return problems

    @cached_property
    def trained(self) -> bool:
        return any(series.training_run is not None or series.step is not None for series in self.series)

    @cached_property
    def several_runs(self) -> bool:
        return any(len(runs) > 1 for runs in self.problems.values())


def gather(series: Sequence[Series], baseline: str) -> list[Side]:
    """Budget by budget, the baseline first."""
    budgets: dict[str | None, dict[str, list[Series]]] = {}
    for one in series:
        budgets.setdefault(one.budget, {baseline: []}).setdefault(one.policy, []).append(one)
    return [Side(name, budget, own) for budget, sides in budgets.items() for name, own in sides.items() if own]


@dataclass(frozen=True)
class Pairs:
    """Two sides on one problem. If `paired`, all their series have the same seeds in the same order."""

    baseline: list[Series]
    candidate: list[Series]
    paired: bool
    missing: int = 0
    # Both sides before the seeds that some series lacks were cut. Estimates use these.
    uncut: tuple[list[Series], list[Series]] | None = None

    @property
    def problem(self) -> str | None:
        return self.candidate[0].problem

    @property
    def plain(self) -> bool:
        """Whether each side has one score for each shared seed."""
        return self.paired and len(self.baseline) == len(self.candidate) == 1

    def scores(self, rules: Rules) -> tuple[Floats, Floats]:
        """The two sides of plain pairs. Integers beyond 2**53 are moved near 0, where floats hold their difference."""
        old = self.baseline[0]
        new = self.candidate[0]
        if rules.scale != "absolute" or old.remainders is None or new.remainders is None:
            return old.scores, new.scores
        exact = (new.scores - old.scores) + (new.remainders - old.remainders)
        moved = ((old.remainders != 0) | (new.remainders != 0)) & np.isfinite(exact)
        # Not to 0 itself, where a difference of 1 would pass for a success rate's.
        return np.where(moved, 2, old.scores), np.where(moved, 2 + exact, new.scores)

    @property
    def tied(self) -> bool:
        """Whether some seeds may share luck."""
        return any(series.ties for series in self.baseline + self.candidate)

    def task(self, rules: Rules) -> TaskScores:
        """Plain pairs, as `stats` takes them."""
        old, new = self.scores(rules)
        if not self.tied:
            return TaskScores.of_pairs(old, new)
        seeds = self.candidate[0].seeds
        ties = self.baseline[0].ties + self.candidate[0].ties
        return TaskScores([RunScores(old, seeds, ties=ties)], [RunScores(new, seeds, ties=ties)])

    def differences(self, rules: Rules) -> Floats:
        """One for each seed, averaged over training runs."""
        if self.plain:
            return oriented(*self.scores(rules), rules)
        runs = np.array([series.scores for series in self.candidate])
        mean, size = np.zeros((2, runs.shape[1]))
        for old in self.baseline:
            differences = oriented(old.scores, runs, rules)
            mean += differences.mean(axis=0) / len(self.baseline)
            size = np.maximum(size, np.abs(differences).max(axis=0))
        # Wins and losses that cancel leave a rounding error, which is no loss.
        return np.where(np.abs(mean) <= ROUNDING * size, 0, mean)


def pair_up(baseline: Side, candidate: Side, *, as_planned: bool = True) -> list[Pairs]:
    """Line two sides up on each problem that both have. `as_planned`, a plan's pairing of their lanes decides."""
    paired = []
    for problem, new in candidate.problems.items():
        old = baseline.problems.get(problem)
        if not old:
            continue
        beside = dict.fromkeys(series.against for series in new)
        if as_planned and baseline.budget == candidate.budget and None not in beside:
            old = list(filter(None, beside))
        paired.append(replace(_line_up(old, new), uncut=(old, new)))
    return paired


def run_scores(runs: Sequence[Series]) -> list[RunScores]:
    """One problem's training runs as `stats` takes them, in order of their names."""
    ordered = sorted(runs, key=lambda series: series.training_run or "")
    return [
        RunScores(series.scores, series.seeds, series.training_run or "", series.repeats, series.ties)
        for series in ordered
    ]


def same_seeds(series: Sequence[Series]) -> bool:
    first = series[0].seeds
    return first is not None and all(
        first == one.seeds
        if isinstance(first, range) and isinstance(one.seeds, range)
        else one.seeds is not None and np.array_equal(first, one.seeds)
        for one in series[1:]
    )


def _line_up(old: list[Series], new: list[Series]) -> Pairs:
    every = old + new
    if same_seeds(every):
        return Pairs(old, new, paired=True)
    seeds = [series.seeds for series in every if series.seeds is not None]
    if len(seeds) < len(every):
        return Pairs(old, new, paired=False)
    lengths = [len(own) for own in seeds]
    if same_seeds(cut := [series.take(slice(min(lengths))) for series in every]):
        return Pairs(cut[: len(old)], cut[len(old) :], paired=True, missing=max(lengths) - min(lengths))
    arrays = [np.asarray(own) for own in seeds]
    shared = arrays[0][np.isin(arrays[0], reduce(np.intersect1d, arrays))]
    if not len(shared):
        return Pairs(old, new, paired=False)
    orders = [np.argsort(own) for own in arrays]
    cut = [s.take(at[own.searchsorted(shared, sorter=at)]) for s, own, at in zip(every, arrays, orders, strict=True)]
    return Pairs(cut[: len(old)], cut[len(old) :], paired=True, missing=len(reduce(np.union1d, arrays)) - len(shared))


def baselines_among(sides: Sequence[Side], baseline: str) -> dict[str | None, Side]:
    """The baseline's side under each budget."""
    baselines = {side.budget: side for side in sides if side.policy == baseline}
    if not baselines:
        known = {side.policy: None for side in sides}
        raise BadInput(f'baseline: no policy "{baseline}". {suggestion(baseline, known)}')
    return baselines
