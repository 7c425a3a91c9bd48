"""Which games a run has played, by their digests."""

from base64 import urlsafe_b64encode
from collections.abc import Collection, Sequence, Set
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.spec.matches import GAME, course_of

MARK_LENGTH = 8


def games_played(run: Run, policy: str | None = None) -> list[str]:
    """The games of a bot, or of any, in a run or in the rounds of a search."""
    if not run.plan.tasks.is_match:
        return []
    games = set()
    for folder in (run.folder, *run.folder.rounds()):
        for rows in folder.read_rows(("policy", "labels")):
            for name, entries in zip(rows["policy"].to_pylist(), rows["labels"].to_pylist(), strict=True):
                if policy in (None, name):
                    games.add(dict(entries).get(GAME))
    return sorted(filter(None, games))


def mark_of(digest: str) -> str:
    """A short form of a game's digest, since the ledger keeps one for every game."""
    return urlsafe_b64encode(blake2b(digest.encode(), digest_size=MARK_LENGTH * 3 // 4).digest()).decode()


def is_among(digest: str, seen: Set[str]) -> bool:
    """Whether these digests or marks include a game."""
    return bool(seen) and (digest in seen or mark_of(digest) in seen)


class GameNumbers:
    """Numbers for the games with these distinct digests. One that was `seen` in an earlier run is negative."""

    def __init__(self, digests: Sequence[str], seen: Collection[str]) -> None:
        before = set(seen)
        courses: dict[str, int] = {}
        numbers = [-code if is_among(name, before) else code for code, name in enumerate(digests)]
        self._games = np.array(numbers, np.int32)
        self._courses = np.array([courses.setdefault(course_of(name), len(courses)) for name in digests], np.int32)

    def of(self, codes: NDArray[np.integer]) -> dict[str, Any]:
        """The fields of a series whose games have these places among the digests."""
        return {"games": self._games[codes], "courses": self._courses[codes]}
