"""Nothing that one lane does reaches another."""

import sys

import pytest
from project import wait_for

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def scores(rows):
    return {name: {row["fail_reason"] or row["score"] for row in found} for name, found in rows.items()}


@pytest.mark.parametrize("top", ["", "threading.Thread(target=time.sleep, args=[99]).start()"], ids=["fork", "no-fork"])
def test_no_global_or_cache_passes_between_policies_grid_points_or_budgets(play, top):
    source = f"""
        import threading, time
        {top}
        SEEN = set()
        def run(seed, ctx, tag=0):
            SEEN.add((tag, ctx.budget.text))
            return len(SEEN)
    """
    policies = {"old": "run", "new": {"rollout": "p.py:run", "grid": {"tag": [1, 2]}}}
    assert list(scores(play(source, policies, seeds=5, budgets=["1sims", "2sims"])).values()) == [{1}] * 3


def test_a_constructor_sets_only_its_own_lanes_globals(play):
    source = """
        SEEN = set()
        class World:
            def initial(self, chance): return 0
            def actions(self, state): return [1, 2]
            def step(self, state, action, chance): return state, action, True
        class Agent:
            def __init__(self, tag): SEEN.add(tag)
            def act(self, state): return len(SEEN)
    """
    policies = {name: {"agent": "p.py:Agent", "params": {"tag": name}} for name in "ab"}
    assert scores(play(source, policies, problem={"simulator": "p.py:World"}, seeds=3)) == {"a": {1}, "b": {1}}


@linux
def test_what_a_lane_leaves_running_stands_still_in_anothers_turn_and_is_bounded(project, play):
    source = """
        import mmap, os, threading, time, psutil
        BEATS = memoryview(mmap.mmap(-1, 8)).cast("q")  # shared by every fork
        def beat():
            while True:
                BEATS[0] += 1
                time.sleep(0.0002)
        def old(seed):
            time.sleep(0.01)
            before = BEATS[0]
            time.sleep(0.01)
            return BEATS[0] - before
        def threads(seed):
            threading.Thread(target=beat).start()
            return threading.active_count()
        def daemons(seed):
            if not (child := os.fork()):
                os.setsid()
                os._exit(0) if os.fork() else beat()
            os.waitpid(child, 0)
            return len(psutil.Process().children())
    """
    found = scores(play(source, {name: name for name in ("old", "threads", "daemons")}, seeds=30))
    # On a busy machine, a stop may take effect one beat late.
    assert max(found["old"]) <= 1
    assert 3 < max(found["threads"]) < 20 and 3 < max(found["daemons"]) < 20
    wait_for(lambda: not project.processes())


@linux
def test_a_wide_grid_imports_once_and_keeps_few_processes(project, play):
    source = """
        import os
        with open("imports.log", "a") as log:
            log.write("x")
        def run(seed, tag=-1):
            host = os.getppid()
            return {"score": tag, "alive": len(open(f"/proc/{host}/task/{host}/children").read().split())}
    """
    rows = play(source, {"old": "run", "new": {"rollout": "p.py:run", "grid": {"tag": list(range(150))}}}, seeds=2)
    assert sorted(score for found in scores(rows).values() for score in found) == list(range(-1, 150))
    assert max(dict(row["metrics"])["alive"] for found in rows.values() for row in found) <= 64
    assert len((project.path / "imports.log").read_text()) == 2  # the survey, and the one host


def test_pairs_without_a_budget_run_together_in_an_order_drawn_from_the_seed(project, play):
    source = "import time\ndef run(seed):\n    time.sleep(0.003)\n    return time.monotonic()"
    rows = play(source, dict.fromkeys("abc", "run"), seeds=60)
    played = sorted((row["score"], row["seed"], name) for name, found in rows.items() for row in found)
    assert [seed for _, seed, _ in played] == sorted(3 * list(range(60)))
    assert len({tuple(name for _, _, name in played[at : at + 3]) for at in range(0, 180, 3)}) == 6


@linux
def test_a_policy_keeps_the_cores_that_it_has_or_chose(play):
    source = """
        import os
        CORES = os.sched_getaffinity(0)
        def old(seed): return os.sched_getaffinity(0) == CORES
        def new(seed):
            kept = seed == 0 or os.sched_getaffinity(0) == {max(CORES)}
            os.sched_setaffinity(0, {max(CORES)})
            return kept
    """
    assert scores(play(source, {"old": "old", "new": "new"}, seeds=10)) == {"old": {1}, "new": {1}}
