"""Telling data that was edited during a run from what its programs write, where Linux does not say who wrote."""

import sys
import time
from collections import Counter

from pairsweep.workers.spec.stems import shape

_QUIET_ROLLOUTS = 3
# Linux stamps files by CLOCK_REALTIME_COARSE.
_FILE_CLOCK = 5 if sys.platform == "linux" else time.CLOCK_REALTIME


class Settling:
    """A file is an output while it changes in the rollouts that open it. Times are in nanoseconds."""

    def __init__(self, began: int) -> None:
        self.began = began
        # When the rollout before this one ended, and when this one's solver did.
        self._since = self._ended = began
        # Other workers' outputs are heard too, and may be older than this rollout. They have the same shapes.
        self._rewritten: set[str] = set()
        self._quiet: Counter[tuple[str, int]] = Counter()
        self._is_in_doubt = False

    def take_doubt(self) -> bool:
        """Whether a file has changed under its reader for the first time, since the last call."""
        was_in_doubt = self._is_in_doubt
        self._is_in_doubt = False
        return was_in_doubt

    def end_rollout(self) -> None:
        self._since = self._ended
        self._ended = time.clock_gettime_ns(_FILE_CLOCK)

    def is_data(self, path: str, changed: int) -> bool:
        """Take note of a file that this rollout has opened."""
        if changed < self.began:
            return True
        if changed >= self._since:
            self._is_in_doubt |= shape(path) not in self._rewritten
            self._rewritten.add(shape(path))
            return False
        self._quiet[path, changed] += 1
        return shape(path) not in self._rewritten or self._quiet[path, changed] >= _QUIET_ROLLOUTS
