"""The memory that a machine really offers."""

import os
import subprocess

import psutil
import pytest

from pairsweep.workers.system.machine import free_memory, tree_memory, usable_memory

LIMIT = 300 * 2**20
UNLIMITED = "9223372036854771712"
MACHINES = {
    "nested-v2": (
        {
            "proc/self/cgroup": "0::/user/job/step",
            "sys/fs/cgroup/user/job/memory.max": str(LIMIT),
            "sys/fs/cgroup/user/job/step/memory.max": "max",
        },
        {},
    ),
    "v1": (
        {
            "proc/self/cgroup": "5:cpu,cpuacct:/\n4:memory:/slurm/job_7/step_0\n0::/",
            "sys/fs/cgroup/memory/slurm/job_7/memory.limit_in_bytes": str(LIMIT),
            "sys/fs/cgroup/memory/slurm/job_7/step_0/memory.limit_in_bytes": UNLIMITED,
        },
        {},
    ),
    "v1-container": (
        {"proc/self/cgroup": "4:memory:/docker/abc", "sys/fs/cgroup/memory/memory.limit_in_bytes": str(LIMIT)},
        {},
    ),
    "slurm-node": ({}, {"SLURM_MEM_PER_NODE": "300"}),
    "slurm-cpu": ({}, {"SLURM_MEM_PER_NODE": "0", "SLURM_MEM_PER_CPU": "100", "SLURM_CPUS_ON_NODE": "3"}),
}


@pytest.mark.parametrize("machine", MACHINES)
def test_the_tightest_limit_counts(project, machine):
    files, environment = MACHINES[machine]
    assert usable_memory(project.path, {}) == psutil.virtual_memory().total
    project.write(files)
    assert usable_memory(project.path, environment) == LIMIT


def test_memory_is_counted_where_only_root_may_see_shared_pages(monkeypatch):
    def refuse(process):
        raise psutil.AccessDenied(process.pid)

    monkeypatch.setattr(psutil.Process, "memory_full_info", refuse)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE):
        assert tree_memory(os.getpid(), itself=True, descendants=True, limit=1) > 10**7


@pytest.mark.parametrize(
    ("machine", "stat", "text"),
    [
        ("nested-v2", "user/job", "anon {}\nfile 99999\nanon_thp 5\nshmem 1"),
        ("v1", "memory/slurm/job_7", "rss 7\nshmem 7\ntotal_cache 99999\ntotal_rss {}\ntotal_shmem 1"),
    ],
)
def test_free_memory_is_the_containers_and_cached_files_give_way(project, machine, stat, text):
    project.write(MACHINES[machine][0] | {f"sys/fs/cgroup/{stat}/memory.stat": text.format(LIMIT - 1001)})
    assert free_memory(project.path) == 1000
