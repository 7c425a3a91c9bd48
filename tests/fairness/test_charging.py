"""A time budget covers all that a policy makes happen, and nothing else."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux records the wait for a CPU")

WORKERS = """
    import subprocess, threading, time
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
    from functools import cache

    def burn(seconds):
        until = time.thread_time() + seconds
        while time.thread_time() < until:
            pass
        return 1

    @cache
    def pool(kind):
        return kind(1)

    def itself(seed, seconds): return burn(seconds)
    def sleeping(seed, seconds): return time.sleep(seconds) or 1
    def processes(seed, seconds): return pool(ProcessPoolExecutor).submit(burn, seconds).result()
    def threads(seed, seconds): return pool(ThreadPoolExecutor).submit(burn, seconds).result()
    def brief_thread(seed, seconds):
        with ThreadPoolExecutor(1) as brief:
            return brief.submit(burn, seconds).result()
"""
WAYS = ("itself", "sleeping", "processes", "threads", "brief_thread")


def statuses(rows):
    return {name: {row["status"] for row in found} for name, found in rows.items()}


def spending(seconds):
    return {way: {"rollout": f"p.py:{way}", "params": {"seconds": seconds}} for way in WAYS}


@pytest.fixture
def crowded_core():
    """Has this test's processes share one core with three that spin."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    spin = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)\nwhile True: pass"
    load = []

    def start(folder):
        # In sessions of their own, since Linux may share a core between sessions first.
        command = [sys.executable, "-S", "-c", spin]
        load.extend(subprocess.Popen(command, cwd=folder, start_new_session=True) for _ in range(3))

    yield start
    os.sched_setaffinity(0, cores)
    for process in load:
        process.kill()
        process.wait()


def test_every_way_of_spending_time_is_charged(play):
    rows = play(WORKERS, spending(0.08), seeds=1, budgets=["10ms"], deadline="60s")
    assert statuses(rows) == {way: {"timeout"} for way in WAYS}
    assert rows["processes"][0]["cpu_ms"] >= 80


def test_no_way_of_keeping_to_a_budget_is_convicted_under_load(project, play, crowded_core):
    crowded_core(project.path.parent)
    source = (
        WORKERS
        + "    _burn = burn\n    def burn(seconds):\n        open('../go', 'w').close()\n        return _burn(seconds)"
    )
    rows = play(source, spending(0.03), seeds=2, budgets=["40ms"], deadline="60s")
    assert statuses(rows) == {way: {"ok"} for way in WAYS}
    assert max(row["elapsed_ms"] for row in rows["processes"]) > 50  # the load was felt


def test_a_command_is_charged_for_sleep_but_not_for_load(project, play, crowded_core):
    burn = "import time\nopen('{0}/go', 'w')\nwhile time.process_time() < 0.06: pass\nprint('Score = 1')"
    project.write({"burn.py": burn.format(project.path.parent), "sleep.py": "import time\ntime.sleep(0.5)\nprint(1)"})
    crowded_core(project.path.parent)
    policies = {name: {"command": f"{sys.executable} -S {name}.py"} for name in ("burn", "sleep")}
    rows = play("", policies, seeds=1, budgets=["100ms"], deadline="60s")
    assert statuses(rows) == {"burn": {"ok"}, "sleep": {"timeout"}}
    assert rows["burn"][0]["elapsed_ms"] > 120  # the load was felt


WORLD = """
    import subprocess, sys, time
    from functools import cache

    class World:
        def __init__(self, engine=False):
            if engine:
                self.engines = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(2)]
        def initial(self, chance): return 0
        def actions(self, state): return [0]
        def step(self, state, action, chance): return state, 1, False

    @cache
    def model():
        time.sleep(0.8)

    def lazy(state): return model() or 0
    def lazy_rollout(seed): return model() or 0
    def sleepy(state): return time.sleep(0.05) or 0
    def polite(state): return time.sleep(0.016) or 0
"""


def test_an_agent_is_charged_for_sleep_but_not_for_loading(play):
    policies = {name: {"agent": f"p.py:{name}"} for name in ("lazy", "sleepy")}
    problem = {"simulator": "p.py:World", "max_steps": 2}
    rows = play(WORLD, policies, problem=problem, seeds=2, budgets=["5ms/step"], deadline="60s")
    assert statuses(rows) == {"lazy": {"ok"}, "sleepy": {"timeout"}}


def test_a_worlds_own_processes_are_not_charged(play):
    problem = {"simulator": "p.py:World", "max_steps": 10, "params": {"engine": True}}
    top = {"seeds": 1, "budgets": ["20ms/step"], "deadline": "60s"}
    (row,) = play(WORLD, {"polite": {"agent": "p.py:polite"}}, problem=problem, **top)["polite"]
    assert row["status"] == "ok"


def test_a_one_time_cost_beyond_the_deadline_is_not_a_timeout_but_being_slow_is(play):
    source = WORLD + "    def slow(seed): return time.sleep(0.6) or 0"
    rows = play(source, {"lazy": "lazy_rollout", "slow": "slow"}, seeds=2, deadline="400ms", workers=1)
    assert statuses(rows) == {"lazy": {"ok"}, "slow": {"timeout"}}


def test_a_warm_up_uses_no_seed_of_the_run_and_its_failure_is_ignored(project, play):
    source = """
        def run(seed):
            print(seed, file=open("seeds.log", "a"), flush=True)
            return {2**31 - 1: 5, 7: 6}[seed]
    """
    rows = play(source, {"old": "run"}, seeds=[7, 2**31 - 1], budgets=["1s"])
    assert [row["score"] for row in rows["old"]] == [6, 5]
    assert list(map(int, (project.path / "seeds.log").read_text().split())) == [2**31, 7, 2**31 - 1]


@pytest.mark.parametrize("names", [["alone"], ["old", "new"]])
def test_no_process_plays_the_case_that_it_warmed_up_on(project, play, names):
    source = """
        seen = []
        def run(case):
            seen.append(case["n"])
            return {"score": seen.count(case["n"]), "earlier": len(seen) - 1}
    """
    project.write({"cases.csv": "n\n1\n2\n3\n4\n"})
    seeds = {"tuning": {"cases": "cases.csv"}}
    for rows in play(source, dict.fromkeys(names, "run"), seeds=seeds, budgets=["9s"]).values():
        assert [row["score"] for row in rows] == [1] * 4
        assert all(dict(row["metrics"])["earlier"] for row in rows)
