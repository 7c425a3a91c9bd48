"""What this machine offers."""

import os
import platform
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil


@cache
def cpu_model() -> str:
    with suppress(OSError), open("/proc/cpuinfo") as info:
        if found := re.search(r"^model name\s*:\s*(.+)", info.read(4096), re.MULTILINE):
            return found[1]
    return platform.processor() or platform.machine()


def _quota(root: Path) -> float:
    """The CPUs that a container may use: the tightest limit of this process's control groups."""
    quotas = [float("inf")]
    own = Path()
    with suppress(OSError):
        if found := re.search(r"^0::/(.*)", (root / "proc/self/cgroup").read_text(), re.MULTILINE):
            own = Path(found[1])
    groups = root / "sys/fs/cgroup"
    files = [[groups / group / "cpu.max"] for group in (own, *own.parents)]
    for names in [*files, [groups / "cpu/cpu.cfs_quota_us", groups / "cpu/cpu.cfs_period_us"]]:
        with suppress(OSError, ValueError):  # "max" is no limit
            quota, period = map(int, " ".join(name.read_text() for name in names).split())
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


def default_memory_limit() -> int:
    """Without a limit of the user's, a leak must still end before the machine or its container does."""
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # "max" is no limit
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return int(total * 0.8)


def tree_memory(pid: int, *, from_generation: int, descendants: bool, limit: int) -> int:
    """Resident bytes of a process (generation 0) and its descendants. Listing those is the slow part."""
    sizes = {}
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        members = [] if from_generation else [process]
        for member in members + (process.children(recursive=True) if descendants else []):
            with suppress(psutil.Error):
                if not from_generation or not _is_above(member, pid, from_generation):
                    sizes[member] = member.memory_info().rss
    if len(sizes) > 1 and sum(sizes.values()) > limit:
        # Forks share pages. Counting each once is slow, so it waits until it matters.
        for member in sizes:
            sizes[member] = 0
            with suppress(psutil.Error):
                full = member.memory_full_info()
                sizes[member] = getattr(full, "pss", full.uss)
    return sum(sizes.values())


def _is_above(member: psutil.Process, root: int, from_generation: int) -> bool:
    """Whether a descendant is of an earlier generation, or a fork of one that still shows its parent's memory."""
    parent = psutil.Process(member.ppid())
    if parent.pid == root:
        return from_generation > 1 or member.cmdline() == parent.cmdline()
    return from_generation > 1 and parent.ppid() == root and member.cmdline() == parent.cmdline()
