"""One policy never changes the other's result, and no run mixes two versions of anything."""

import json

import pytest
from project import wait_for

HELD = """
import os, time
def hold(seed):
    open(f"reached-{seed}", "w").close()
    while seed == 5 and os.path.exists("hold"):
        time.sleep(0.01)
"""


def compare(project, old, new, n=6):
    project.cli("compare", old, new, "-n", n, "--no-ray", "-j", 1, "--out", "run")
    return outcomes(project)


def outcomes(project):
    return {(row["policy"], row["fail_reason"] or row["score"]) for row in project.rows()}


def held_run(project, policy, top="", **files):
    sweep = f'baseline = "a"\nseeds = 8\n{top}\n[policies.a]\nrollout = "policy.py:run"'
    project.write({"sweep.toml": sweep, "policy.py": HELD + policy, "hold": ""} | files)
    driver = project.spawn("run", "--no-ray", "-j", 1, "--out", "run")
    wait_for((project.path / "reached-5").exists)
    return driver


def finish(project, driver):
    (project.path / "hold").unlink()
    return driver.communicate()[1], driver.returncode


def test_two_files_may_set_up_a_shared_module_differently(project):
    policy = "import sys, config\nconfig.DEPTH = {}\ndef run(seed): return config.DEPTH + len(sys.argv[1:])"
    project.write({"config.py": "", "old.py": policy.format(2), "new.py": policy.format(5)})
    assert compare(project, "old.py:run", "new.py:run") == {("baseline", 2), ("candidate", 5)}


def test_a_working_directory_or_an_alarm_does_not_reach_the_next_rollout(project):
    policy = """
        import signal, time
        from os import chdir
        def old(seed):
            time.sleep(0.3)
            return int(open("n.txt").read())
        def new(seed):
            chdir("/")
            signal.setitimer(signal.ITIMER_REAL, 0.25)
            return 2
    """
    project.write({"policy.py": policy, "n.txt": "1"})
    assert compare(project, "policy.py:old", "policy.py:new", 2) == {("baseline", 1), ("candidate", 2)}


def test_a_linked_policy_imports_its_real_neighbours_in_any_folder(project):
    project.path /= "my-packages"
    policy = "import utils\ndef run(seed): return utils.VALUE"
    project.write({"old.py": policy, "utils.py": "VALUE = 1", "v2/p.py": policy, "v2/utils.py": "VALUE = 2"})
    (project.path / "new.py").symlink_to("v2/p.py")
    assert compare(project, "old.py:run", "new.py:run") == {("baseline", 1), ("candidate", 2)}
    assert "v2/utils.py" in json.loads((project.path / "run/plan.json").read_text())["code"]["frozen"]


def test_inputs_are_fingerprinted_but_caches_and_logs_are_not(project):
    policy = """
        import os, time, numpy
        WEIGHT = numpy.loadtxt("weight.txt")
        open("cache.txt").read()
        with open(f"cache.{os.getpid()}", "w") as file:
            file.write(str(time.time()))
        os.replace(file.name, "cache.txt")
        LOG = open("seeds.txt", "a")
        def run(seed):
            print(seed, file=LOG)
            return WEIGHT
    """
    project.write({"policy.py": policy, "weight.txt": "3", "cache.txt": ""})
    compare(project, "policy.py:run", "policy.py:run")
    assert list(json.loads((project.path / "run/plan.json").read_text())["code"]["watched"]) == ["weight.txt"]
    assert len((project.path / "seeds.txt").read_text().split()) == 12


SPAWNS = """
VALUE = 1
def value(): return VALUE
def run(seed):
    import multiprocessing
    hold(seed)
    if seed < 5:
        return VALUE
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(value)
"""
READS = "def run(seed):\n    hold(seed)\n    return int(open('n.txt').read())"
LATE = "def run(seed):\n    hold(seed)\n    sys.path.append('../lib')\n    return __import__(f'm{seed // 5}').VALUE"


@pytest.mark.parametrize(
    ("policy", "top", "edit"),
    [
        (READS, 'files = ["n.txt"]', {"n.txt": "2"}),
        (SPAWNS, "", {"policy.py": HELD + SPAWNS.replace("VALUE = 1", "VALUE = 2")}),
        ("import sys\n" + LATE, "", {"../lib/m1.py": "VALUE = 2"}),
    ],
    ids=["data", "child-interpreter", "unforeseen-import"],
)
def test_an_edit_that_a_rollout_would_see_stops_the_run(project, policy, top, edit):
    driver = held_run(project, policy, top, **{"n.txt": "1", "../lib/m0.py": "VALUE = 1", "../lib/m1.py": "VALUE = 1"})
    project.write(edit)
    stderr, status = finish(project, driver)
    assert status == 1 and "changed after the run began" in stderr
    assert outcomes(project) == {("a", 1)}


def test_a_frozen_module_may_be_deleted_meanwhile(project):
    policy = "def run(seed):\n    hold(seed)\n    if seed >= 5:\n        import late\n    return 1"
    driver = held_run(project, policy, **{"late.py": ""})
    (project.path / "late.py").unlink()
    assert finish(project, driver)[1] == 0 and outcomes(project) == {("a", 1)}


def test_resume_refuses_another_version_of_an_imported_package(project):
    driver = held_run(project, "import psutil\ndef run(seed):\n    hold(seed)\n    return 1")
    driver.terminate()
    finish(project, driver)
    plan = json.loads((project.path / "run/plan.json").read_text())
    plan["environment"]["packages"] |= {"psutil": "0.1", "typer": "0.1"}
    (project.path / "run/plan.json").write_text(json.dumps(plan))
    stderr = project.cli("resume", "run", status=2).stderr
    assert "psutil was 0.1" in stderr and "typer" not in stderr
    assert project.json("resume", "run", "--other-packages")["complete"]


def test_pages_that_forks_share_count_once(project):
    policy = """
        import multiprocessing, time
        TABLE = b"x" * 60_000_000
        def run(seed):
            with multiprocessing.get_context("fork").Pool(4) as pool:
                return len(pool.map(time.sleep, [0.6] * 4))
    """
    sweep = 'baseline = "a"\nseeds = 1\nmemory_limit = "250MB"\n[policies.a]\nrollout = "policy.py:run"'
    project.write({"policy.py": policy, "sweep.toml": sweep})
    project.run()
    assert outcomes(project) == {("a", 4)}
