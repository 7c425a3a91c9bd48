"""What a sweep runs, and what its policies see."""

import json
import os
import random
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

from pairsweep.workers.system.machine import usable_cores


def scores(project, run="run", policy=None):
    return [row["score"] for row in project.rows(run, policy)]


def test_workers_and_pools_change_neither_scores_nor_verdict(project):
    policy = """
        import random, time
        import gymnasium
        import numpy as np

        def run(seed, ctx, noise):
            time.sleep(seed % 7 == 0 and 0.01)
            return sum([random.gauss(0, 1), np.random.normal(), ctx.rng.normal(), hash("text") % 7, noise])
    """
    sweep = """
        baseline = "a"
        seeds = 101
        budgets = ["1sims", "2sims"]
        policies.a = { rollout = "policy.py:run", params = { noise = 0 } }
        policies.b = { rollout = "policy.py:run", grid = { noise = [1, -1] } }
    """
    project.write({"policy.py": policy, "sweep.toml": sweep})
    ways = {"one": ["-j", 1], "three": ["-j", 3], "ray": ["--ray", "local", "-j", 2]}
    reports = [project.run(*options, out=name) for name, options in ways.items()]
    assert scores(project, "one") == scores(project, "three") == scores(project, "ray")
    assert len(set(scores(project, "one", "a"))) == 101
    for report in reports:
        verdicts = {(c["candidate"], c["budget"]): c["verdict"] for c in report["comparisons"]}
        assert verdicts == {
            (f"b[noise={noise}]", budget): verdict
            for noise, verdict in ((1, "better"), (-1, "worse"))
            for budget in ("1sims", "2sims")
        }


def test_a_policys_randomness_is_never_the_worlds(project):
    policy = """
        import random
        import numpy as np
        def run(seed, ctx):
            return {"score": random.random(), "legacy": np.random.random(), "own": ctx.rng.random()}
    """
    project.write({"policy.py": policy})
    project.cli("compare", "policy.py:run", "policy.py:run", "-n", 5, "--no-ray", "--out", "run")
    for row in project.rows():
        seed = row["seed"]
        drawn = {row["score"], *dict(row["metrics"]).values()}
        worlds = {
            random.Random(seed).random(),
            np.random.RandomState(seed).random(),
            gymnasium.utils.seeding.np_random(seed)[0].random(),
        }
        assert len(drawn) == 3 and not drawn & worlds


def test_two_versions_keep_their_own_modules(project, pool):
    policy = """
        import utils, stats, workers
        from pathlib import Path
        def run(seed):
            import lazy
            return seed + utils.VALUE + stats.VALUE + lazy.VALUE + int(Path(__file__).with_name("n.txt").read_text())
    """
    files = {"stats.py": "VALUE = 1000", "workers.py": "", "orchestrator.py": ""}
    for name, value in (("old", 1), ("new", 2)):
        files |= {f"{name}/policy.py": policy, f"{name}/n.txt": str(value * 100)}
        files |= {f"{name}/utils.py": f"VALUE = {value}", f"{name}/lazy.py": f"VALUE = {value * 10}"}
    project.write(files)
    report = project.json("compare", "old/policy.py:run", "new/policy.py:run", "-n", 400, "--out", "run", *pool)
    assert scores(project, policy="baseline") == [seed + 1111 for seed in range(400)]
    assert scores(project, policy="candidate") == [seed + 1222 for seed in range(400)]
    assert report["comparisons"][0]["verdict"] == "better"


def test_policies_may_live_in_packages_above_the_sweep_or_in_oddly_named_files(project):
    project.write(
        {
            "lab/__init__.py": "",
            "lab/shared.py": "ONE = 1",
            "lab/policy.py": "from .shared import ONE\ndef run(seed): return ONE",
            "sweeps/random.py": "import random\ndef run(seed): return random.randint(2, 2)",
            "sweeps/my policy-2.py": "class Planner:\n    @staticmethod\n    def run(seed): return 3",
            "sweeps/plain.py": "def run(seed): return 4",
            "sweeps/sweep.toml": """
                baseline = "a"
                seeds = [5]
                policies.a.rollout = "../lab/policy.py:run"
                policies.b.rollout = "random.py:run"
                policies.c.rollout = "my policy-2.py:Planner.run"
                policies.d.rollout = "plain:run"
            """,
        }
    )
    project.cli("run", project.path / "sweeps", "--no-ray", "--out", project.path / "run", cwd="/")
    assert scores(project) == [1, 2, 3, 4]
    frozen = json.loads((project.path / "run/plan.json").read_text())["code"]["frozen"]
    assert {"lab/shared.py", "sweeps/plain.py"} <= frozen.keys()


def test_timed_pairs_run_back_to_back_with_either_side_first(project):
    sweep = """
        baseline = "old"
        seeds = 40
        budgets = ["200ms"]
        policies.old.rollout = "old/policy.py:run"
        policies.new.rollout = "new/policy.py:run"
    """
    policy = "import time\ndef run(seed): return time.monotonic()"
    project.write({"old/policy.py": policy, "new/policy.py": policy, "sweep.toml": sweep})
    project.run("--workers", 1)
    order = [(row["seed"], row["policy"]) for row in sorted(project.rows(), key=lambda row: row["score"])]
    assert [seed for seed, _ in order] == sorted(2 * list(range(40)))
    assert 12 <= [policy for _, policy in order[::2]].count("old") <= 28


@pytest.mark.parametrize("files", [("old", "old"), ("old", "new")], ids=["one-host", "two-hosts"])
def test_work_queued_behind_a_slow_rollout_goes_to_another_slot(project, files):
    # Not `time.sleep`: a policy that mentions time would pay for fresh memory after each rollout.
    policy = """
        from select import select
        def run(seed):
            with open("ran.log", "a") as log:
                print(seed, file=log)
            select([], [], [], 0.005)
            # It ends only once seeds from later in its batch have been run.
            while seed == 100 and not {str(later) for later in range(115, 400)} <= set(open("ran.log").read().split()):
                select([], [], [], 0.02)
            return seed
    """
    project.write({"old.py": policy, "new.py": policy})
    targets = [f"{name}.py:run" for name in files]
    project.cli("compare", *targets, "-n", 400, "-j", 2, "--no-ray", "--deadline", "60s", "--out", "run")
    assert scores(project) == list(range(400)) * 2


def test_policies_see_the_users_environment_one_thread_and_no_token(project):
    policy = """
        import os, numpy, psutil
        def run(seed):
            numpy.ones((300, 300)) @ numpy.ones((300, 300))
            ray = [name for name in os.environ if name.startswith("RAY_")]
            return {"score": psutil.Process().num_threads(), "home": os.environ["HOME"], "ray": len(ray),
                    "nice": os.nice(0)}
    """
    project.write({"policy.py": policy})
    project.env |= {"OMP_NUM_THREADS": "8", "HOME": str(project.path)}
    project.cli("compare", "policy.py:run", "policy.py:run", "-n", 1, "--out", "run", "--ray", "local")
    row = project.rows()[0]
    assert row["score"] == 1 and row["labels"] == [("home", str(project.path))]
    assert dict(row["metrics"]) == {"ray": 0, "nice": os.nice(0)}
    assert not (project.path / ".ray").exists()


def test_the_plan_records_the_environment(project):
    project.write({"policy.py": "def run(seed): return 1"})
    git = ["git", "-C", project.path, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], ["commit", "-m", "First"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    project.write({"policy.py": "def run(seed): return 2"})
    piped = project.cli("compare", "policy.py:run", "policy.py:run", "-n", 2, "--no-ray", "-j", 1)
    assert "\x1b" not in piped.stdout + piped.stderr
    forced = project.env | {"FORCE_COLOR": "1"}
    assert "\x1b" not in project.cli("compare", "policy.py:run", "policy.py:run", "--no-ray", env=forced).stderr
    recorded = json.loads((project.path / "runs/compare-1/plan.json").read_text())["environment"]
    assert recorded["git_commit"] == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert (recorded["git_dirty"], recorded["workers"], recorded["packages"]["numpy"]) == (True, 1, np.__version__)
    assert "runs" not in subprocess.check_output([*git, "status", "--short"], text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="control groups")
@pytest.mark.parametrize(
    "limits",
    [
        {"proc/self/cgroup": "0::/pod/box", "sys/fs/cgroup/pod/cpu.max": "150000 100000"},
        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000"},
        {f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list": "0-1023" for cpu in range(1024)},
    ],
    ids=["cgroup-2", "cgroup-1", "hyperthreads"],
)
def test_the_default_worker_count_respects_limits(project, limits):
    project.write(limits)
    assert usable_cores(project.path) == 1


def test_help_imports_nothing_heavy(project):
    imports = project.cli("--help", env=project.env | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    names = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in names and not names & {"numpy", "pyarrow", "ray", "scipy", "pydantic"}
