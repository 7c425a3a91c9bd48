"""Time that a hypervisor or a container's quota withheld, which no thread's record of waits need show.

Some of it is reported as stolen. The rest is booked as the CPU time of whatever was running, and shows only in that
the kernel's timer did not tick meanwhile. Ticks are counted for each living process, and coarsely for each core.
"""

import os
import re
import sys
from time import clock_getres, clock_gettime, monotonic
from typing import NamedTuple

from pairsweep.workers.system.processes import read_record

# A core's counters are rounded to hundredths of a second, and sampled. Less than this could be their error.
_SHORTEST = 0.03
# The age of a reading that may still stand for the start of a measurement.
_RECENT = 0.1
_UNIT = 1 / os.sysconf("SC_CLK_TCK")
# User, nice, system, idle, waiting for a disk, interrupts and soft interrupts, and then stolen.
_COUNTERS = re.compile(rb"(?m)^cpu(\d*) +((?:\d+ ){7})(\d+)")


def _tick_clock(pid: int) -> int:
    return ~pid << 3  # CPUCLOCK_PROF, where clock_getcpuclockid(3) gives CPUCLOCK_SCHED


def _tick() -> float:
    try:
        return clock_getres(_tick_clock(0)) if sys.platform == "linux" else 0.0
    except OSError:  # a sandbox
        return 0.0


TICK = _tick()


def ticked_time(pid: int) -> float:
    """The CPU time of a process, or of this one for 0, as the timer counts it: one whole tick at a time."""
    return clock_gettime(_tick_clock(pid)) if TICK else 0.0


def paused_time(running: float, ticked: float, slices: float, tick: float = TICK) -> float:
    """The part of a process's CPU time in which its core must have been paused.

    Real work misses at most one tick in each of its `slices`, the times that it is given a core.
    """
    return max(0.0, running - ticked - slices * tick) if tick else 0.0


class Counters(NamedTuple):
    """Seconds since the machine started: those that were stolen, and those that each core accounts for."""

    stolen: float
    accounted: dict[int, float]

    @classmethod
    def parse(cls, stat: bytes) -> "Counters":
        stolen = 0.0
        accounted = {}
        for core, others, steal in _COUNTERS.findall(stat):
            if not core:
                stolen = int(steal) * _UNIT
            elif total := sum(map(int, others.split())) + int(steal):  # a sandbox shows zeros
                accounted[int(core)] = total * _UNIT
        return cls(stolen, accounted)

    def paused_since(self, earlier: "Counters", seconds: float, cores: set[int]) -> float:
        """The part of the `seconds` between two readings that the worst of these cores cannot account for."""
        known = cores & self.accounted.keys() & earlier.accounted.keys()
        missing = seconds - min((self.accounted[core] - earlier.accounted[core] for core in known), default=seconds)
        return missing + _UNIT if missing > _SHORTEST else 0.0


class _Reading:
    """This process may lose its CPU while it reads, so the moment is known only as `began` to `ended`."""

    def __init__(self) -> None:
        self.began = monotonic()
        stat = read_record("/proc/stat")
        self.ended = monotonic()
        self.counters = Counters.parse(stat)
        throttled = re.findall(rb"throttled_usec (\d+)", read_record("/sys/fs/cgroup/cpu.stat"))
        self.stolen = self.counters.stolen + sum(map(int, throttled)) / 1e6


class Withheld:
    """What the whole machine shows to have been withheld since this was made."""

    _latest: _Reading | None = None

    def __init__(self) -> None:
        latest = Withheld._latest
        self._began = monotonic()
        self._start = latest if latest and self._began - latest.ended < _RECENT else self._read()

    def stolen(self) -> float:
        return self._read().stolen - self._start.stolen

    def paused(self) -> float:
        """Whose core it was is not known, so a pause of any core that this process may use counts."""
        if not self._start.counters.accounted or monotonic() - self._began < _SHORTEST:
            return 0.0
        now = self._read()
        return now.counters.paused_since(self._start.counters, now.began - self._start.ended, os.sched_getaffinity(0))

    @staticmethod
    def _read() -> _Reading:
        Withheld._latest = reading = _Reading()
        return reading
