"""Putting several tasks' scores on one scale, on which higher is better."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pairsweep.stats.designs import RunScores, TaskScores, is_trained, seeds_of, ties_of
from pairsweep.stats.effects import Effects, effects_of, scored
from pairsweep.stats.keys import as_array, number
from pairsweep.stats.luck import Units
from pairsweep.stats.references import normalised
from pairsweep.stats.scores import Rules, oriented


@dataclass(frozen=True)
class Contrast:
    """Both sides of one task. If `paired`, their seeds are the same, in the same order."""

    old: Effects
    new: Effects
    paired: bool


@dataclass(frozen=True)
class Contrasts:
    """The tasks on which both sides have a score."""

    tasks: list[Contrast]
    old_trained: bool
    new_trained: bool

    @property
    def old(self) -> list[Effects]:
        return [task.old for task in self.tasks]

    @property
    def new(self) -> list[Effects]:
        return [task.new for task in self.tasks]


def contrasts_of(tasks: Sequence[TaskScores], rules: Rules) -> Contrasts:
    old_trained = is_trained([task.baseline for task in tasks])
    new_trained = is_trained([task.candidate for task in tasks])
    found = []
    for task in tasks:
        if rules.scale == "relative":
            contrast = _relative(task, rules)
        else:
            contrast = _contrast(task, rules, old_trained, new_trained)
        if contrast:
            found.append(contrast)
    return Contrasts(found, old_trained, new_trained)


def _contrast(task: TaskScores, rules: Rules, old_trained: bool, new_trained: bool) -> Contrast | None:
    old, new = (scored([_scaled(run, task, rules) for run in side]) for side in (task.baseline, task.candidate))
    if task.paired and old and new:
        shared = TaskScores(old, new).on_shared_seeds()
        old = list(shared.baseline)
        new = list(shared.candidate)
    if not old or not new:
        return None
    before = effects_of(old, trained=old_trained)
    after = effects_of(new, trained=new_trained)
    if not task.paired or not before.seeds or not after.seeds:
        return Contrast(before, after, paired=False)
    return Contrast(*_in_one_order(before, after), paired=True)


def _in_one_order(old: Effects, new: Effects) -> tuple[Effects, Effects]:
    assert old.seeds and new.seeds and old.seeds.keys is not None and new.seeds.keys is not None
    numbering = number([old.seeds.keys, new.seeds.keys])
    if numbering.alike:
        return old, new
    values = np.empty((2, len(numbering.keys)))
    values[0, numbering.places[0]] = old.seeds.values
    values[1, numbering.places[1]] = new.seeds.values
    before = Units(values[0], numbering.keys, old.seeds.ties)
    after = Units(values[1], numbering.keys, new.seeds.ties)
    return replace(old, seeds=before), replace(new, seeds=after)


def _scaled(run: RunScores, task: TaskScores, rules: Rules) -> RunScores:
    scores = rules.fill(run.scores)
    if rules.scale == "log":
        scores = rules.sign * np.log(np.where(scores > 0, scores, np.nan))
    elif task.reference:
        scores = normalised(scores, task.reference)
    elif rules.sign < 0:
        scores = -scores
    return replace(run, scores=scores)


def _relative(task: TaskScores, rules: Rules) -> Contrast | None:
    """Relative differences do not split by side, so every two runs meet, on the seeds that all of them have."""
    if not task.paired:
        raise ValueError('the relative scale needs scores paired by seed: use "log" or "absolute"')
    numbering = number(seeds_of(task.runs))
    scores = np.zeros((len(task.runs), len(numbering.keys)))
    met = np.zeros(len(numbering.keys), int)
    for row, run, places in zip(scores, task.runs, numbering.places, strict=True):
        row[places] = run.scores
        met[places] += 1
    whole = met == len(scores)
    if not whole.any():
        return None
    seeds = numbering.keys if whole.all() else as_array(numbering.keys)[whole]
    old, new = np.split(scores[:, whole], [len(task.baseline)])
    by_seed = np.zeros(len(seeds))
    by_runs = np.empty((len(old), len(new)))
    for index, baseline in enumerate(old):
        differences = oriented(baseline, new, rules)
        by_seed += differences.mean(axis=0) / len(old)
        by_runs[index] = differences.mean(axis=1)
    old_names, new_names = (np.array([run.name for run in side]) for side in (task.baseline, task.candidate))
    before = Effects(Units(by_runs.mean() - by_runs.mean(axis=1), old_names), Units(np.zeros(len(seeds)), seeds))
    after = Effects(Units(by_runs.mean(axis=0), new_names), Units(by_seed, seeds, ties_of(task.runs)))
    return Contrast(before, after, paired=True)
