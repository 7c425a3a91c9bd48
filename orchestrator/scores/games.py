"""Which games a run has played, by their digests."""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.spec.matches import GAME, OPPONENT


def games_played(run: Run, policy: str) -> list[str]:
    """The games of a bot against the baseline, in a run or in the rounds of a search."""
    if not run.plan.tasks.is_match:
        return []
    games = set()
    for folder in (run.folder, *run.folder.rounds()):
        for rows in folder.read_rows(("policy", "labels")):
            for name, entries in zip(rows["policy"].to_pylist(), rows["labels"].to_pylist(), strict=True):
                if name == policy and (labels := dict(entries))[OPPONENT] == run.plan.sweep.baseline:
                    games.add(labels.get(GAME))
    return sorted(filter(None, games))


def game_numbers(digests: Iterable[str], seen: Collection[str]) -> NDArray[np.integer]:
    """Each digest's place in the list, negated if it was `seen` in an earlier run."""
    before = set(seen)
    return np.array([-code if name in before else code for code, name in enumerate(digests)], np.int32)
