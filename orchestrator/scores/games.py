"""Which games a run has played, by their digests."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.spec.matches import GAME, OPPONENT, course_of


def games_played(run: Run, policy: str | None = None) -> list[str]:
    """The games of a bot, or of any, against the baseline, in a run or in the rounds of a search."""
    if not run.plan.tasks.is_match:
        return []
    games = set()
    for folder in (run.folder, *run.folder.rounds()):
        for rows in folder.read_rows(("policy", "labels")):
            for name, entries in zip(rows["policy"].to_pylist(), rows["labels"].to_pylist(), strict=True):
                if policy in (None, name) and (labels := dict(entries))[OPPONENT] == run.plan.sweep.baseline:
                    games.add(labels.get(GAME))
    return sorted(filter(None, games))


class GameNumbers:
    """Numbers for the games with these distinct digests. One that was `seen` in an earlier run is negative."""

    def __init__(self, digests: Sequence[str], seen: Collection[str]) -> None:
        before = set(seen)
        courses: dict[str, int] = {}
        self._games = np.array([-code if name in before else code for code, name in enumerate(digests)], np.int32)
        self._courses = np.array([courses.setdefault(course_of(name), len(courses)) for name in digests], np.int32)

    def of(self, codes: NDArray[np.integer]) -> dict[str, Any]:
        """The fields of a series whose games have these places among the digests."""
        return {"games": self._games[codes], "courses": self._courses[codes]}
