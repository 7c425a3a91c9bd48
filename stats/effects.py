"""One side's scores on one task, split into what is due to each training run and to each seed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pairsweep.stats.designs import RunScores, seeds_of, share_seeds, ties_of
from pairsweep.stats.intervals import mean_of
from pairsweep.stats.keys import number
from pairsweep.stats.luck import Units
from pairsweep.stats.scores import Floats

_SWEEPS = 30


@dataclass(frozen=True)
class Effects:
    # Each training run's mean. A plain policy has one.
    runs: Units
    # The mean over the runs on each seed. None where runs share no seeds, so that their means hold that luck too.
    seeds: Units | None

    @property
    def mean(self) -> float:
        return mean_of(self.runs.values)


def scored(runs: Sequence[RunScores]) -> list[RunScores]:
    """The runs without their failures, and without the runs that have nothing else."""
    kept = [run.where(np.isfinite(run.scores)) for run in runs]
    return [run for run in kept if len(run.scores)]


def effects_of(runs: Sequence[RunScores], *, trained: bool) -> Effects:
    """Split one or more runs that have no failures. `trained` says that the side has several runs on some task."""
    names = np.array([run.name for run in runs])
    means = np.array([mean_of(run.scores) for run in runs])
    if len(runs) == 1 and (runs[0].seeds is not None or not trained):
        return Effects(Units(means, names), Units(runs[0].scores, runs[0].seeds, runs[0].ties))
    if not share_seeds(runs):
        return Effects(Units(means, names), None)
    numbering = number(seeds_of(runs))
    if numbering.alike:
        by_seed = np.sum([run.scores / len(runs) for run in runs], axis=0)
    else:
        means, by_seed = _fit(runs, means, np.concatenate([np.asarray(at) for at in numbering.places]))
    return Effects(Units(means, names), Units(by_seed, numbering.keys, ties_of(runs)))


def _fit(runs: Sequence[RunScores], means: Floats, seed: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Fit score = run + seed by least squares, so that a run gains nothing by lacking a hard seed."""
    scores = np.concatenate([run.scores for run in runs])
    sizes = np.array([len(run.scores) for run in runs])
    run = np.repeat(np.arange(len(runs)), sizes)
    met = np.bincount(seed)
    for _ in range(_SWEEPS):
        by_seed = np.bincount(seed, scores - means[run]) / met
        by_seed -= by_seed.mean()
        means = np.bincount(run, scores - by_seed[seed]) / sizes
    return means, by_seed + means.mean()
