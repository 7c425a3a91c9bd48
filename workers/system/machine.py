"""What this machine offers."""

import os
import platform
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from pairsweep.workers.system.cgroups import group_folders


@cache
def cpu_model() -> str:
    with suppress(OSError), open("/proc/cpuinfo") as info:
        if found := re.search(r"^model name\s*:\s*(.+)", info.read(4096), re.MULTILINE):
            return found[1]
    return platform.processor() or platform.machine()


def _quota(root: Path) -> float:
    """The CPUs that a container may use: the tightest limit of this process's control groups."""
    quotas = [float("inf")]
    for folder in group_folders("cpu", root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # "max" is no limit
                quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                if quota > 0:
                    quotas.append(quota / period)
    return min(quotas)


def usable_cores(root: Path = Path("/")) -> int:
    """Physical cores, within this process's affinity and container limit. Hyperthreads distort timing."""
    cores = psutil.cpu_count(logical=False) or 1
    if hasattr(os, "sched_getaffinity"):
        allowed = os.sched_getaffinity(0)
        cores = len(allowed)
        with suppress(OSError):
            cpus = root / "sys/devices/system/cpu"
            cores = len({(cpus / f"cpu{cpu}/topology/thread_siblings_list").read_text() for cpu in allowed})
    return max(1, int(min(cores, _quota(root))))


def _memory_limits(root: Path) -> Iterator[tuple[Path, int]]:
    """The folder and the limit of each control group that limits this process's memory."""
    for folder in group_folders("memory", root):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # "max" is no limit
                yield folder, int((folder / name).read_text())


def _held(group: Path) -> int:
    """The bytes that a control group holds, apart from cached files, which give way."""
    counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    names = ("anon", "shmem") if "anon" in counts else ("total_rss", "total_shmem")  # v2 and v1
    return sum(int(counts.get(name, 0)) for name in names)


def free_memory(root: Path = Path("/")) -> int:
    """The bytes that can still be had, on the machine and within this process's control groups."""
    machine = psutil.virtual_memory()
    free = [machine.available]
    for folder, limit in _memory_limits(root):
        if 0 < limit < machine.total:
            with suppress(OSError):
                free.append(limit - _held(folder))
    return int(min(free))


def usable_memory(root: Path = Path("/"), environment: Mapping[str, str] = os.environ) -> int:
    """The bytes that this process and its like may hold: the machine's, within its control groups and Slurm job."""
    limits = [psutil.virtual_memory().total]
    limits += [limit for _, limit in _memory_limits(root)]
    # Slurm may enforce its limit without a control group. It counts in MiB, and 0 asks for the whole node.
    with suppress(KeyError, ValueError):
        limits.append(int(environment["SLURM_MEM_PER_NODE"]) * 2**20)
    with suppress(KeyError, ValueError):
        limits.append(int(environment["SLURM_MEM_PER_CPU"]) * int(environment["SLURM_CPUS_ON_NODE"]) * 2**20)
    return int(min(limit for limit in limits if limit > 0))


def default_memory_limit() -> int:
    """Without a limit of the user's, a leak must still end before the machine or its container does."""
    return int(usable_memory() * 0.8)


def tree_memory(pid: int, *, itself: bool, descendants: bool, limit: int) -> int:
    """Resident bytes of a process `itself` and of its descendants. Listing those is the slow part."""
    sizes = {}
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        members = [process] if itself else []
        for member in members + (process.children(recursive=True) if descendants else []):
            with suppress(psutil.Error):
                if itself or not _is_fresh_fork(member, process):
                    sizes[member] = member.memory_info().rss
    if len(sizes) > 1 and sum(sizes.values()) > limit:
        # Forks share pages. Counting each once is slow, so it waits until it matters.
        for member in sizes:
            try:
                full = member.memory_full_info()
                sizes[member] = getattr(full, "pss", full.uss)
            except psutil.AccessDenied:  # macOS tells only root, so the resident size stands
                continue
            except psutil.Error:
                sizes[member] = 0
    return sum(sizes.values())


def _is_fresh_fork(member: psutil.Process, parent: psutil.Process) -> bool:
    """Whether a child has yet to become its program, and so still shows its parent's memory."""
    return bool(member.ppid() == parent.pid and member.cmdline() == parent.cmdline())
