"""On a virtual machine that is paused again and again, only a policy's own overspending convicts it."""

import subprocess
import sys
from collections import Counter

import pytest
from fairness.guest import run_with_pauses, unpacked_kernel

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(900),
    pytest.mark.skipif(not unpacked_kernel(), reason="needs QEMU and a kernel, as in .ci/slow"),
]

SOLVER = r"""
    #include <chrono>
    #include <cstdio>
    #include <cstdlib>

    int main(int, char** arguments) {
        auto until = std::chrono::steady_clock::now() + std::chrono::milliseconds(atoi(arguments[1]));
        while (std::chrono::steady_clock::now() < until) {}
        puts("1");
    }
"""
POLICIES = """
    import subprocess, time
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
    from functools import cache

    def think(ms):
        until = time.monotonic() + ms / 1e3
        while time.monotonic() < until:
            pass
        return 1

    @cache
    def pool(kind):
        return kind(1)

    def itself(seed, ms): return think(ms)
    def thread(seed, ms): return pool(ThreadPoolExecutor).submit(think, ms).result()
    def process(seed, ms): return pool(ProcessPoolExecutor).submit(think, ms).result()
    def child(seed, ms): return int(subprocess.check_output(["./solver", str(ms)]))
"""
SEEDS = 20
PAUSE = 0.15
OBEDIENT_MS = 110
GREEDY_MS = 1200
FUNCTIONS = {way: {"rollout": f"p.py:{way}"} for way in ("itself", "thread", "process", "child")}
DIRECT = {"direct": {"command": "./solver {ms}"}}
WRAPPED = {"wrapped": {"command": "sh wrapper.sh {ms}"}}


@pytest.mark.parametrize(
    ("ways", "problem"),
    [
        (FUNCTIONS, None),
        (DIRECT | WRAPPED, None),
        (DIRECT, {"judge": "sh judge.sh {command}"}),
        (DIRECT, {"referee": "sh referee.sh {p1} {p2}"}),
    ],
    ids=["functions", "commands", "judge", "referee"],
)
def test_a_pause_convicts_nobody_and_overspending_still_shows(project, sweep, ways, problem):
    project.write(
        {
            "solver.cpp": SOLVER,
            "wrapper.sh": "./solver $1; exit",
            "judge.sh": 'echo "Score = $($1)"',
            "referee.sh": 'echo "$($1) $($2)"',
        }
    )
    subprocess.run(["g++", "-O1", "-static", "-o", "solver", "solver.cpp"], cwd=project.path, check=True)
    policies = {name: way | {"params": {"ms": OBEDIENT_MS}} for name, way in ways.items()}
    policies["greedy"] = list(ways.values())[-1] | {"params": {"ms": GREEDY_MS}}
    sweep(POLICIES, policies, problem, seeds=SEEDS, budgets=["200ms"], deadline="60s")
    # Waiting is charged only without a problem. There, a second worker keeps a core ticking meanwhile.
    workers = 1 if problem else 2
    script = f"cd {project.path} && {sys.executable} -m pairsweep run --no-ray --workers {workers} --out run | cat"
    printed = run_with_pauses(project.path.parent, script, PAUSE)
    rows = project.rows()
    assert len(rows) >= SEEDS * len(policies), printed
    obedient = [row for row in rows if row["policy"] in ways]
    assert not Counter(row["policy"] for row in obedient if row["status"] != "ok")
    assert max(row["elapsed_ms"] for row in obedient) > 225  # a pause was felt
    greedy = Counter(row["status"] for row in rows if row["policy"] == "greedy")
    assert greedy["timeout"] > greedy["ok"]
