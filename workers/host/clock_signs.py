"""What a lane's budget and sources say about whether it watches the clock."""

import re
from collections.abc import Collection

from pairsweep.workers.spec.job import Lane
from pairsweep.workers.spec.layout import TOO_SHORT

_MENTION = re.compile(rb"time|clock|seconds|deadline|alarm", re.IGNORECASE)
# Reading a clock, or giving a library a limit.
_READING = re.compile(
    rb"perf_counter|monotonic|(process|thread|clock)_?(get)?time|\btime(_ns)?\(|now\(|timer|time_?(left|limit|out)",
    re.IGNORECASE,
)


def mentions_clock(lane: Lane, sources: Collection[bytes]) -> bool:
    """The faintest sign, which is enough for care that costs a long rollout little."""
    return lane.timed or any(map(_MENTION.search, sources)) or may_watch_briefly(lane, sources)


def may_watch_briefly(lane: Lane, sources: Collection[bytes]) -> bool:
    """Whether even a very short rollout may have been ended by a clock."""
    seconds = lane.budget.seconds if lane.budget else None
    return (seconds is not None and seconds < 2 * TOO_SHORT) or any(map(_READING.search, sources))
