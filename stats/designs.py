"""What a comparison is made of: each task's scores, and the design that says what they share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np

from pairsweep.stats.keys import Keys, as_array, number, overlap
from pairsweep.stats.logistic import EVEN
from pairsweep.stats.scores import Flags, Floats
from pairsweep.stats.ties import Ties, all_ties


@dataclass(frozen=True)
class RunScores:
    """The scores of one training run, or of a plain policy, on one task. NaN is a failure."""

    scores: Floats
    # Distinct evaluation seeds, one a score. A seed is the same luck wherever it appears.
    seeds: Keys | None = None
    # A name is the same training run on every task of its side.
    name: str = ""
    # In a match, the seeds with a game that was played before.
    repeats: Flags | None = None
    ties: tuple[Ties, ...] = ()

    def where(self, kept: Flags) -> "RunScores":
        if kept.all():
            return self
        seeds = None if self.seeds is None else as_array(self.seeds)[kept]
        repeats = None if self.repeats is None else self.repeats[kept]
        return replace(self, scores=self.scores[kept], seeds=seeds, repeats=repeats)


def seeds_of(runs: Sequence[RunScores]) -> list[Keys]:
    """Each run's seeds, or nothing unless all of them have seeds."""
    known = [run.seeds for run in runs if run.seeds is not None]
    return known if len(known) == len(runs) else []


def ties_of(runs: Sequence[RunScores]) -> tuple[Ties, ...]:
    return all_ties(run.ties for run in runs)


def share_seeds(runs: Sequence[RunScores]) -> bool:
    """Whether some seed was met by two of these runs."""
    return overlap(seeds_of(runs))


@dataclass(frozen=True)
class TaskScores:
    """Both sides on one task. Their runs may have any holes."""

    baseline: Sequence[RunScores]
    candidate: Sequence[RunScores]
    # The raw scores that normalise to 0 and to 1, which is the better.
    reference: tuple[float, float] | None = None

    @staticmethod
    def of_pairs(baseline: Floats, candidate: Floats) -> "TaskScores":
        """One score a side on each seed."""
        seeds = range(len(baseline))
        return TaskScores([RunScores(baseline, seeds)], [RunScores(candidate, seeds)])

    @staticmethod
    def against_even(runs: Sequence[RunScores]) -> "TaskScores":
        """A match: pair scores on the same seeds, beside a baseline that scores one half on each."""
        return TaskScores([RunScores(np.full(len(runs[0].scores), EVEN), runs[0].seeds)], runs)

    @property
    def runs(self) -> list[RunScores]:
        return [*self.baseline, *self.candidate]

    @cached_property
    def paired(self) -> bool:
        """Whether each side has one set of seeds, and the two sets overlap."""
        sides = self.baseline, self.candidate
        if not seeds_of(self.runs) or not all(len(side) == 1 or share_seeds(side) for side in sides):
            return False
        return overlap([number(seeds_of(side)).keys for side in sides])

    def on_shared_seeds(self) -> "TaskScores":
        """A paired task without the seeds that a whole side lacks, and without the runs that this empties."""
        numbering = number(seeds_of(self.runs))
        if numbering.alike:
            return self
        met = np.zeros((2, len(numbering.keys)), bool)
        for index, places in enumerate(numbering.places):
            met[int(index >= len(self.baseline)), places] = True
        shared = met[0] & met[1]
        runs = [run.where(shared[places]) for run, places in zip(self.runs, numbering.places, strict=True)]
        old = [run for run in runs[: len(self.baseline)] if len(run.scores)]
        new = [run for run in runs[len(self.baseline) :] if len(run.scores)]
        return replace(self, baseline=old, candidate=new)


class Design(Enum):
    # One task, on which each side has one score for each shared seed.
    PAIRS = auto()
    # Several tasks, with shared seeds and no training runs.
    TASK_PAIRS = auto()
    # Training runs that share evaluation seeds, with each other or with the other side.
    CROSSED = auto()
    # No seeds in common, on one task or on several.
    GROUPS = auto()


def is_trained(side: Sequence[Sequence[RunScores]]) -> bool:
    """Whether a side, given task by task, has several training runs."""
    return any(len(runs) > 1 for runs in side)


def design_of(tasks: Sequence[TaskScores]) -> Design:
    """Name the design from which labels the scores share. Holes and failures play no part."""
    paired = any(task.paired for task in tasks)
    sides = [runs for task in tasks for runs in (task.baseline, task.candidate)]
    if is_trained(sides):
        return Design.CROSSED if paired or any(map(share_seeds, sides)) else Design.GROUPS
    if not paired:
        return Design.GROUPS
    return Design.PAIRS if len(tasks) == 1 else Design.TASK_PAIRS
