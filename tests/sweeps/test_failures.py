"""Whatever a policy does costs one rollout."""

import pytest
from project import wait_for

HOSTILE = """
    import ctypes, os, signal, subprocess, sys, time

    def fine(seed):
        return float(seed)

    def run(seed):
        if seed == 1:
            ctypes.PyDLL(None).sleep(1000)  # holds the GIL
        if seed == 3:
            ctypes.string_at(0)
        if seed == 5:
            os._exit(0)
        if seed == 7:
            raise KeyError("no such town")
        if seed == 9:
            return float("nan")
        if seed == 11:
            input()
        if seed == 13:
            while True:
                print("x" * 1000)
                print("y" * 1000, file=sys.stderr)
        if seed == 15:
            sys.exit(4)
        if seed == 17:
            return None
        if seed == 19:
            os.kill(os.getpid(), signal.SIGKILL)
        if seed == 21:
            subprocess.Popen(["sleep", "1000"], start_new_session=True)
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            time.sleep(1000)
        if seed == 23:
            return {"points": 3}
        if seed == 25:
            return "12"
        return float(seed)
"""
EXPECTED = {
    1: ("timeout", "deadline of 1 s"),
    3: ("crash", "SIGSEGV"),
    5: ("crash", "exited with status 0"),
    7: ("error", "KeyError: 'no such town'"),
    9: ("invalid", "nan"),
    11: ("error", "EOFError"),
    13: ("timeout", "deadline"),
    15: ("error", "SystemExit: 4"),
    17: ("invalid", "returned None"),
    19: ("crash", "SIGKILL"),
    21: ("timeout", "deadline"),
    23: ("invalid", 'without "score"'),
    25: ("invalid", "not a number"),
}


def sweep(top="seeds = 30", old="policy.py:fine", new="policy.py:run"):
    return f'baseline = "old"\n{top}\n[policies.old]\nrollout = "{old}"\n[policies.new]\nrollout = "{new}"\n'


def check_hostile(project):
    assert [row["score"] for row in project.rows(policy="old")] == list(range(30))
    rows = project.rows(policy="new")
    assert [row["seed"] for row in rows] == list(range(30))
    for row in rows:
        status, reason = EXPECTED.get(row["seed"], ("ok", ""))
        assert (row["status"], row["score"]) == (status, row["seed"] if status == "ok" else None)
        assert reason in (row["fail_reason"] or "")
        assert row["elapsed_ms"] >= (1000 if status == "timeout" else 0) and row["cpu_ms"] >= 0
    assert 'raise KeyError("no such town")' in rows[7]["traceback"]
    assert "runner.py" not in rows[7]["traceback"]
    assert "policy.py" in rows[3]["traceback"]
    wait_for(lambda: not project.processes())


def test_each_way_to_fail_costs_one_rollout(project, pool):
    project.write({"policy.py": HOSTILE, "sweep.toml": sweep('seeds = 30\ndeadline = "1s"')})
    project.run(*pool)
    check_hostile(project)


def test_a_policy_with_threads_is_run_without_forking(project):
    threaded = """
    import concurrent.futures
    POOL = concurrent.futures.ThreadPoolExecutor(1)
    POOL.submit(int).result()
    def fine(seed):
        return POOL.submit(float, seed).result()  # would hang in a fork
    """
    project.write({"policy.py": HOSTILE + threaded, "sweep.toml": sweep('seeds = 30\ndeadline = "1s"')})
    project.run()
    check_hostile(project)


def test_a_kill_does_not_repeat_the_import(project):
    policy = """
        import time
        with open("imports.log", "a") as log:
            log.write("x")
        def fine(seed): return 0
        def run(seed): time.sleep(100 if seed < 6 else 0)
    """
    project.write({"policy.py": policy, "sweep.toml": sweep('seeds = 6\ndeadline = "50ms"')})
    project.run("--workers", 1)
    assert [row["status"] for row in project.rows(policy="new")] == ["timeout"] * 6
    assert len((project.path / "imports.log").read_text()) <= 2  # the survey, and the one host


def test_a_slow_import_is_not_on_the_clock(project):
    policy = "import time\ntime.sleep(1.2)\nfine = run = lambda seed: 1"
    project.write({"policy.py": policy, "sweep.toml": sweep('seeds = 2\ndeadline = "1s"')})
    project.run()
    assert {row["status"] for row in project.rows()} == {"ok"}


def test_memory_is_charged_to_the_rollout_that_took_it(project):
    policy = """
        KEPT = []
        def fine(seed):
            return len(b"x" * 60_000_000)
        def run(seed):
            while seed == 1:
                KEPT.append(b"x" * 10_000_000)
            KEPT.append(b"x" * 70_000_000)  # within the limit, but not twice, nor beside the baseline's
            return 1
    """
    project.write({"policy.py": policy, "sweep.toml": sweep('seeds = 4\nmemory_limit = "150MB"')})
    project.run("--workers", 1)
    failed = [(row["policy"], row["seed"], row["status"]) for row in project.rows() if row["status"] != "ok"]
    assert failed == [("new", 1, "memory")]


def test_a_killed_rollout_keeps_its_simulation_count(project):
    policy = """
        import time
        def fine(seed): return 0
        def run(seed, ctx):
            for index in ctx.simulations():
                if index == 41 and seed == 0:
                    time.sleep(100)
    """
    project.write({"policy.py": policy, "sweep.toml": sweep('seeds = 1\nbudgets = ["99sims"]\ndeadline = "1s"')})
    project.run()
    new, old = project.rows()
    assert (new["status"], new["simulations"], old["simulations"]) == ("timeout", 42, None)


@pytest.mark.parametrize("objective", ["max", "min"])
def test_gaining_a_little_and_crashing_on_hard_seeds_is_not_better(project, objective):
    policy = f"""
        import os, random
        SIGN = {1 if objective == "max" else -1}
        def fine(seed): return SIGN * random.Random(seed).gauss(100, 10)
        def run(seed):
            if seed % 50 == 49:
                os.abort()
            return fine(seed) + SIGN * random.uniform(0.5, 1.5)
    """
    project.write({"policy.py": policy, "sweep.toml": sweep(f'seeds = 100\nobjective = "{objective}"')})
    (comparison,) = project.run()["comparisons"]
    assert (comparison["verdict"], comparison["n"]) == ("withheld", 98)
    assert comparison["mean_diff"] > 0.5


def test_a_mistake_in_every_rollout_is_shown_while_the_sweep_goes_on(project):
    policy = "import time\ndef fine(seed): time.sleep(0.01); return 1\ndef run(seed): return speling"
    project.write({"policy.py": policy, "sweep.toml": sweep("seeds = 1000000")})
    driver = project.spawn("run", "--no-ray")
    assert any("name 'speling' is not defined" in line for line in driver.stderr)
    assert driver.poll() is None
