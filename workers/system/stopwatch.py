"""The time that a policy takes: all that it makes happen, less what the machine withheld from it.

That is the larger of its CPU time, over all its threads and processes, and its wall time without the waits for a
CPU. Linux records those waits for each living thread. Elsewhere only CPU time is known.
"""

import os
import re
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from time import clock_getres, clock_gettime, monotonic, process_time, thread_time
from typing import NamedTuple

import psutil

from pairsweep.workers.system.processes import UNTRACED, children, family, has_children, read_record, threads

# A kernel that keeps no such record shows zeros.
_RECORDS_WAITS = read_record("/proc/self/schedstat").split()[2:] not in ([], [b"0"])
# What a thread that is ready to run may wait for each other one on its core.
_TIME_SLICE = 0.004
# Less sleep than this is not worth a look at the whole machine.
_NEGLIGIBLE = 0.0005
# The calling thread's CPU time as the kernel's timer counts it, one whole tick at a time.
_TICK_CLOCK = ~0 << 3 | 4
_TICK = clock_getres(_TICK_CLOCK) if _RECORDS_WAITS else 0.0
# The children that a world started.
_exempt: set[int] = set()
# The open record of the keeper that traces this process, if one does.
_keeper: list[int] = []


class Spent(NamedTuple):
    """Seconds: of CPU, and of wall time that the machine did not withhold."""

    cpu: float
    wall: float

    def charge(self, cpus: int) -> float:
        return max(self.cpu / cpus, self.wall)


class _Thread(NamedTuple):
    """Nanoseconds on a CPU and waiting for one, and the times that it was given one."""

    ran: int = 0
    waited: int = 0
    slices: int = 0


class _Process(NamedTuple):
    cpu: float = 0.0
    # An estimate of the slices of its threads and children that have ended.
    lost_slices: float = 0.0


class _Theft:
    """Seconds that a hypervisor or a container's quota withheld. No thread's record need show them."""

    def __init__(self) -> None:
        self._read_at = self._total = 0.0

    def refresh(self) -> None:
        if monotonic() - self._read_at > 0.1:
            self.total()

    @property
    def latest(self) -> float:
        return self._total

    def total(self) -> float:
        stolen = read_record("/proc/stat").split(maxsplit=9)[8:9]
        throttled = re.findall(rb"throttled_usec (\d+)", read_record("/sys/fs/cgroup/cpu.stat"))
        self._total = sum(map(int, stolen)) / os.sysconf("SC_CLK_TCK") + sum(map(int, throttled)) / 1e6
        self._read_at = monotonic()
        return self._total


_theft = _Theft()


@cache
def _own_files(pid: int) -> tuple[int, int]:
    """This process's record of waits and its folder of threads, kept open since every decision reads them."""
    return os.open(f"/proc/{pid}/schedstat", os.O_RDONLY), os.open(f"/proc/{pid}/task", os.O_RDONLY)


def excuse_waits_for(keeper: int) -> None:
    """From now on, the time that this process spends on our calls, or waits for a CPU to do so, is nobody's."""
    if _RECORDS_WAITS:
        _keeper.append(os.open(f"/proc/{keeper}/schedstat", UNTRACED))


def _keepers_time() -> float:
    if not _keeper:
        return 0.0
    ran, waited, _ = os.pread(_keeper[0], 80, 0).split()
    return (int(ran) + int(waited)) / 1e9


@contextmanager
def uncharged() -> Iterator[None]:
    """The processes that are started meanwhile are never a policy's."""
    before = children(os.getpid()) if has_children() else []
    yield
    if has_children():
        now = children(os.getpid())
        _exempt.intersection_update(now)
        _exempt.update(set(now).difference(before))


def _records(pid: int) -> dict[int, _Thread]:
    records = {int(path.rpartition("/")[2]): read_record(f"{path}/schedstat") for path in threads(pid)}
    return {thread: _Thread(*map(int, record.split())) for thread, record in records.items() if record}


def _own_records() -> dict[int, _Thread]:
    if not _RECORDS_WAITS:
        return {}
    pid = os.getpid()
    record, folder = _own_files(pid)
    if os.fstat(folder).st_nlink > 3:
        return _records(pid)
    ran, waited, slices = os.pread(record, 80, 0).split()
    return {pid: _Thread(int(ran), int(waited), int(slices))}


def _descendants() -> tuple[dict[int, _Process], dict[int, _Thread]]:
    processes: dict[int, _Process] = {}
    records: dict[int, _Thread] = {}
    if not has_children():
        return processes, records
    for child in set(children(os.getpid())) - _exempt:
        for pid in family(child):
            with suppress(OSError, IndexError, psutil.Error):  # it has gone
                if not _RECORDS_WAITS:
                    processes[pid] = _Process(sum(psutil.Process(pid).cpu_times()[:2]))
                    continue
                cpu = clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid(3) makes it
                living = _records(pid)
                records |= living
                of_ended_threads = cpu - sum(thread.ran for thread in living.values()) / 1e9
                # Even a child too short to show in its parent's times touches some fifty pages.
                faults = int(read_record(f"/proc/{pid}/stat").rpartition(b")")[2].split()[8])
                processes[pid] = _Process(cpu, of_ended_threads * 1e3 + faults / 50)
    return processes, records


def _crowd() -> float:
    """The other threads that are ready to run, for each core."""
    fields = read_record("/proc/loadavg").replace(b"/", b" ").split()
    others = max(float(fields[0]), int(fields[3]) - 1) if fields else 0
    return others / len(os.sched_getaffinity(0))


def _switches(usage: resource.struct_rusage) -> int:
    return usage.ru_nvcsw + usage.ru_nivcsw


def _growth(before: dict[int, _Thread], after: dict[int, _Thread]) -> tuple[float, int]:
    """The seconds that the threads still living have waited for a CPU, and the times that they were given one."""
    waited = slices = 0
    for thread, record in after.items():
        earlier = before.get(thread, _Thread())
        waited += record.waited - earlier.waited
        slices += record.slices - earlier.slices
    return waited / 1e9, slices


def paused_time(running: float, ticked: float, switches: int, tick: float) -> float:
    """The part of a thread's CPU time in which a hypervisor must have had its core paused.

    Such a pause need not be reported as stolen, but the timer does not tick in it. Real work misses at most one tick
    each time that it is given the core.
    """
    return max(0.0, running - ticked - (switches + 1) * tick)


class Stopwatch:
    """Starts when it is made."""

    def __init__(self) -> None:
        _theft.refresh()
        self._stolen = _theft.latest
        self._processes, self._their_threads = _descendants()
        self._own_threads = _own_records()
        self._keepers_time = _keepers_time()
        self._ended: dict[int, _Thread] = {}
        self._reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
        self._usage = resource.getrusage(resource.RUSAGE_SELF)
        self._ticked = clock_gettime(_TICK_CLOCK) if _TICK else 0.0
        self._cpu = process_time()
        self._running = thread_time()
        self._wall = monotonic()

    def note_end(self, pid: int) -> None:
        """Keep the record of a child that has ended, before it is reaped."""
        self._ended |= _records(pid)

    def read(self) -> Spent:
        wall = monotonic() - self._wall
        running = thread_time() - self._running
        own_cpu = process_time() - self._cpu
        usage = resource.getrusage(resource.RUSAGE_SELF)
        reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
        if paused := self._paused(running, usage):
            wall -= paused
            running -= paused
            own_cpu -= paused
        processes, their_threads = _descendants()
        cpu = own_cpu + self._cpu_of_descendants(processes, reaped)
        # A process that never slept was only ever running or kept from it.
        if not _RECORDS_WAITS or usage.ru_nvcsw == self._usage.ru_nvcsw:
            return Spent(cpu, running)
        waited, slices = _growth(self._own_threads, _own_records() | self._ended)
        wall -= waited + _growth(self._their_threads, their_threads)[0] + _keepers_time() - self._keepers_time
        if wall - running < _NEGLIGIBLE:
            return Spent(cpu, running)
        # A thread that has ended takes its record with it, so it gets the benefit of the doubt.
        lost = _switches(usage) - _switches(self._usage) + _switches(reaped) - _switches(self._reaped) - slices
        lost_by_others = sum(
            max(0.0, process.lost_slices - self._processes.get(pid, _Process()).lost_slices)
            for pid, process in processes.items()
        )
        if (unknown := max(0, lost) + lost_by_others) > 0:
            wall -= 2 * unknown * max(waited / max(slices, 1), _crowd() * _TIME_SLICE)
        return Spent(cpu, max(running, wall - (_theft.total() - self._stolen)))

    def _paused(self, running: float, usage: resource.struct_rusage) -> float:
        if not 0 < _TICK < running:
            return 0.0
        ticked = clock_gettime(_TICK_CLOCK) - self._ticked
        return paused_time(running, ticked, _switches(usage) - _switches(self._usage), _TICK)

    def _cpu_of_descendants(self, processes: dict[int, _Process], reaped: resource.struct_rusage) -> float:
        ended = reaped.ru_utime + reaped.ru_stime - self._reaped.ru_utime - self._reaped.ru_stime
        if not processes and not self._processes:
            return ended
        # What an ended process had used before is in the reaped total too.
        ended -= sum(process.cpu for pid, process in self._processes.items() if pid not in processes)
        living = sum(process.cpu - self._processes.get(pid, _Process()).cpu for pid, process in processes.items())
        return max(0.0, ended) + living
