"""The time that a policy takes: all that it makes happen, less what the machine withheld from it.

That is the larger of its CPU time, over all its threads and processes, and its wall time without the waits for a
CPU. Linux records those waits for each living thread. Elsewhere only CPU time is known.
"""

import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from time import monotonic, process_time, thread_time
from typing import NamedTuple

import psutil

from pairsweep.workers.system.pauses import TICK, Withheld, paused_time, ticked_time
from pairsweep.workers.system.processes import (
    UNTRACED,
    children,
    cpu_time_of,
    family,
    has_children,
    read_record,
    threads,
)

# A kernel that keeps no such record shows zeros.
_RECORDS_WAITS = read_record("/proc/self/schedstat").split()[2:] not in ([], [b"0"])
# What a thread that is ready to run may wait for each other one on its core.
_TIME_SLICE = 0.004
# Less sleep than this is not worth a look at the whole machine.
_NEGLIGIBLE = 0.0005
# The children that a world started.
_exempt: set[int] = set()
# The open record of the keeper that traces this process, if one does.
_keeper: list[int] = []


class Spent(NamedTuple):
    """Seconds: of CPU, of wall time that was not spent waiting for one, and of a hypervisor's pauses in both."""

    cpu: float
    wall: float
    paused: float = 0.0

    def charge(self, cpus: int) -> float:
        return max(0.0, max(self.cpu / cpus, self.wall) - self.paused)


class _Thread(NamedTuple):
    """Nanoseconds on a CPU and waiting for one, and the times that it was given one."""

    ran: int = 0
    waited: int = 0
    slices: int = 0


class _Process(NamedTuple):
    cpu: float = 0.0
    ticked: float = 0.0
    slices: int = 0
    # An estimate of the slices of its threads and children that have ended.
    lost_slices: float = 0.0

    def paused_since(self, earlier: "_Process") -> float:
        slices = self.slices - earlier.slices + max(0.0, self.lost_slices - earlier.lost_slices) + 1
        return paused_time(self.cpu - earlier.cpu, self.ticked - earlier.ticked, slices)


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


def _process(pid: int) -> tuple[_Process, dict[int, _Thread]]:
    cpu = cpu_time_of(pid)
    ticked = ticked_time(pid)
    living = _records(pid)
    of_ended_threads = cpu - sum(thread.ran for thread in living.values()) / 1e9
    # Even a child too short to show in its parent's times touches some fifty pages.
    faults = int(read_record(f"/proc/{pid}/stat").rpartition(b")")[2].split()[8])
    slices = sum(thread.slices for thread in living.values())
    return _Process(cpu, ticked, slices, lost_slices=of_ended_threads * 1e3 + faults / 50), living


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
                processes[pid], living = _process(pid)
                records |= living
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


class Stopwatch:
    """Starts when it is made."""

    def __init__(self) -> None:
        self._withheld = Withheld()
        self._processes, self._their_threads = _descendants()
        self._own_threads = _own_records()
        self._keepers_time = _keepers_time()
        self._ended: dict[int, _Thread] = {}
        self._pauses_of_ended = 0.0
        self._reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
        self._usage = resource.getrusage(resource.RUSAGE_SELF)
        self._ticked = ticked_time(0)
        self._cpu = process_time()
        self._running = thread_time()
        self._wall = monotonic()

    def note_end(self, pid: int) -> None:
        """Keep the record of a child that has ended, before it is reaped."""
        if _RECORDS_WAITS:
            with suppress(OSError, IndexError):  # it may not be inspected
                process, records = _process(pid)
                self._ended |= records
                self._pauses_of_ended += process.paused_since(_Process())

    def read(self) -> Spent:
        wall = monotonic() - self._wall
        running = thread_time() - self._running
        own_cpu = process_time() - self._cpu
        usage = resource.getrusage(resource.RUSAGE_SELF)
        reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
        paused = self._own_pauses(own_cpu, usage) + self._pauses_of_ended
        processes, their_threads = _descendants()
        if _RECORDS_WAITS:
            for pid, process in processes.items():
                paused += process.paused_since(self._processes.get(pid, _Process()))
        cpu = own_cpu + self._cpu_of_descendants(processes, reaped)
        # Only a core's counters show the pauses of processes that have been reaped. Even a policy of one CPU may
        # have been paused on two, as while it started a child.
        paused = max(paused, self._withheld.paused() * (2 if cpu > wall + TICK else 1))
        # A process that never slept was only ever running or kept from it.
        if not _RECORDS_WAITS or usage.ru_nvcsw == self._usage.ru_nvcsw:
            return Spent(cpu, running, paused)
        waited, slices = _growth(self._own_threads, _own_records() | self._ended)
        wall -= waited + _growth(self._their_threads, their_threads)[0] + _keepers_time() - self._keepers_time
        if wall - running < _NEGLIGIBLE:
            return Spent(cpu, running, paused)
        # A thread that has ended takes its record with it, so it gets the benefit of the doubt.
        lost = _switches(usage) - _switches(self._usage) + _switches(reaped) - _switches(self._reaped) - slices
        lost_by_others = sum(
            max(0.0, process.lost_slices - self._processes.get(pid, _Process()).lost_slices)
            for pid, process in processes.items()
        )
        if (unknown := max(0, lost) + lost_by_others) > 0:
            wall -= 2 * unknown * max(waited / max(slices, 1), _crowd() * _TIME_SLICE)
        return Spent(cpu, max(running, wall - self._withheld.stolen()), paused)

    def _own_pauses(self, cpu: float, usage: resource.struct_rusage) -> float:
        if cpu <= TICK:
            return 0.0
        slices = _switches(usage) - _switches(self._usage) + max(len(self._own_threads), 1)
        return paused_time(cpu, ticked_time(0) - self._ticked, slices)

    def _cpu_of_descendants(self, processes: dict[int, _Process], reaped: resource.struct_rusage) -> float:
        ended = reaped.ru_utime + reaped.ru_stime - self._reaped.ru_utime - self._reaped.ru_stime
        if not processes and not self._processes:
            return ended
        # What an ended process had used before is in the reaped total too.
        ended -= sum(process.cpu for pid, process in self._processes.items() if pid not in processes)
        living = sum(process.cpu - self._processes.get(pid, _Process()).cpu for pid, process in processes.items())
        return max(0.0, ended) + living
