"""However a driver ends, the run resumes to one row a task, and nothing is left behind."""

import os
import random
import re
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pyarrow.dataset
import pytest
from project import send_signal, wait_for

SEEDS = 300
FILES = {
    "policy.py": """
        import os, random, time
        import tuning

        def old(seed):
            while seed >= 150 and os.path.exists("hold"):
                time.sleep(0.01)
            if os.path.exists("slow"):
                time.sleep(0.02)
            return random.Random(seed).gauss(0, 1)

        def new(seed):
            import bonus
            return old(seed) + tuning.GAIN + bonus.BONUS + random.gauss(0, 1)
    """,
    "tuning.py": "GAIN = 0.5",
    "bonus.py": "BONUS = 0",
    "sweep.toml": f"""
        baseline = "old"
        seeds = {SEEDS}
        [policies.old]
        rollout = "policy.py:old"
        [policies.new]
        rollout = "policy.py:new"
    """,
}


def outcome(project, run="run"):
    return [(row["policy"], row["seed"], row["status"], row["score"]) for row in project.rows(run)]


def start_held(project, *options, **spawning):
    """A driver that has committed some rows and cannot finish."""
    project.write(FILES | {"hold": ""})
    driver = project.spawn("run", "--out", "run", *(options or ["--no-ray"]), **spawning)
    wait_for(project.rows)
    return driver


def release(project):
    (project.path / "hold").unlink()


def assert_whole(project):
    tasks = [(policy, seed, "ok") for policy in ("new", "old") for seed in range(SEEDS)]
    assert [row[:3] for row in outcome(project)] == tasks


@pytest.mark.long
def test_killing_the_driver_at_random_moments_loses_and_repeats_nothing(project, pool, tmp_path_factory):
    project.write(FILES)
    clean = project.run(out="clean")
    temporary = project.env["TMPDIR"] = str(tmp_path_factory.mktemp("t"))
    project.write({"slow": "", "hold": ""})
    moments = random.Random(7)
    for kill in range(5 if pool == ["--no-ray"] else 3):
        before = len(project.rows())
        driver = project.spawn(*(["resume", "run"] if kill else ["run", "--out", "run"]), *pool)
        wait_for((project.path / "run/plan.json").exists)
        if kill == 1:  # at least once with work in flight
            wait_for(lambda before=before: len(project.rows()) > before or before >= 200)
        time.sleep(moments.uniform(0, 1.5))
        driver.kill()
        driver.wait()
        wait_for(lambda: not project.processes())
    assert 0 < len(project.rows()) < 2 * SEEDS
    release(project)
    (project.path / "slow").unlink()
    resumed = project.json("resume", "run", "--no-ray")
    assert outcome(project) == outcome(project, "clean")
    for key in ("n", "mean_diff", "stderr", "interval", "verdict"):
        assert resumed["comparisons"][0][key] == clean["comparisons"][0][key]
    assert not os.listdir(temporary)


@pytest.mark.long
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interruption_prints_the_resume_command_and_no_verdict(project, pool, number):
    driver = start_held(project, *pool, start_new_session=True)
    os.killpg(driver.pid, number)  # as a terminal or a batch system does
    stdout, stderr = driver.communicate()
    assert driver.returncode == 130, stderr
    assert stderr.endswith("pairsweep resume run\n") and not stdout
    assert "Traceback" not in stderr and "SIGTERM" not in stderr
    wait_for(lambda: not project.processes())

    report = project.json("report", "run")
    (comparison,) = report["comparisons"]
    assert not report["complete"] and comparison["verdict"] == "withheld"
    assert comparison["stderr"] is comparison["interval"] is comparison["t_interval"] is None
    release(project)
    assert project.json("resume", "run", "--no-ray")["comparisons"][0]["verdict"] == "better"
    assert_whole(project)


def test_policies_have_no_signal_blocked(project, pool):
    counts = "import signal\ndef old(seed): return len(signal.pthread_sigmask(signal.SIG_BLOCK, ()))\nnew = old"
    project.write(FILES | {"policy.py": counts})
    project.cli("run", "--out", "run", "-n", "4", *pool)
    assert [row["score"] for row in project.rows()] == [0] * 8


def test_a_full_disk_stops_the_run_and_it_resumes(project):
    project.write(FILES)
    driver = start_held(project)
    resource.prlimit(driver.pid, resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
    release(project)
    stderr = driver.communicate()[1]
    assert driver.returncode == 1
    assert "cannot write" in stderr and "pairsweep resume run" in stderr and "Traceback" not in stderr
    assert len(project.rows()) < 2 * SEEDS
    project.cli("resume", "run")
    assert_whole(project)


def test_a_run_has_one_driver_is_readable_meanwhile_and_is_never_overwritten(project):
    driver = start_held(project)
    assert "another driver" in project.cli("resume", "run", status=2).stderr
    assert "already holds a run" in project.cli("run", "--out", "run", status=2).stderr
    table = pyarrow.dataset.dataset(project.path / "run/rollouts", format="arrow", partitioning="hive").to_table()
    assert 0 < len(table) == len(table.group_by(["policy", "seed"]).aggregate([]))
    release(project)
    assert driver.wait() == 0
    before = outcome(project)
    project.cli("run", "--out", "run", status=2)
    project.cli("resume", "run")
    assert outcome(project) == before


def test_resume_names_the_code_that_changed(project):
    start_held(project).kill()
    release(project)
    project.write({"tuning.py": "GAIN = 5", "unrelated.py": ""})
    (project.path / "bonus.py").unlink()
    stderr = project.cli("resume", "run", status=2).stderr
    assert "tuning.py changed" in stderr and "bonus.py is missing" in stderr
    assert "policy.py" not in stderr and "unrelated" not in stderr
    project.write(FILES)
    project.cli("resume", "run")
    assert_whole(project)


def test_a_project_resumes_after_it_has_moved(project):
    start_held(project).kill()
    wait_for(lambda: not project.processes())
    release(project)
    project.path = project.path.rename(project.path.with_name("새 폴더"))
    project.cli("resume", project.path / "run", cwd="/")
    assert_whole(project)


def test_an_edit_during_the_run_does_not_get_in_and_lost_slots_blame_nobody(project):
    project.write(FILES)
    project.run(out="clean")
    driver = start_held(project)
    project.write({"tuning.py": "GAIN = 100", "bonus.py": "BONUS = 100", "policy.py": "broken ("})
    (fork_server,) = psutil.Process(driver.pid).children()
    send_signal([fork_server, *fork_server.children()], signal.SIGKILL)
    release(project)
    assert driver.wait() == 0
    assert outcome(project) == outcome(project, "clean")
    assert max(row["attempt"] for row in project.rows()) > 1


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it asks /proc where the driver waits")
def test_ctrl_c_ends_a_run_that_is_still_handing_its_job_to_a_host(project):
    # The fork server reads nothing until it is let go, and the cases are more than a socket holds.
    hold = """
        import os, sys, time
        while "pairsweep.workers.host.fork_server" in sys.orig_argv and not os.path.exists("go"):
            time.sleep(0.01)
    """
    sweep = 'baseline = "a"\nseeds.tuning.cases = "cases.csv"\npolicies.a.rollout = "p.py:run"'
    cases = "".join(f"{'x' * 200}{number}\n" for number in range(5000))
    project.write({"site/sitecustomize.py": hold, "sweep.toml": sweep, "cases.csv": f"text\n{cases}"})
    project.write({"p.py": "run = lambda seed, case: 1"})
    project.env["PYTHONPATH"] = "site"
    driver = project.spawn("run", "--no-ray")
    wait_for(lambda: re.search("sock_alloc_send|unix_stream_send", Path(f"/proc/{driver.pid}/wchan").read_text()))
    driver.send_signal(signal.SIGINT)
    project.write({"go": ""})
    assert driver.wait(30) == 130
    assert not project.processes()


def test_a_suspension_is_not_a_timeout(project):
    project.write(FILES | {"sweep.toml": 'deadline = "2s"' + FILES["sweep.toml"], "slow": ""})
    driver = project.spawn("run", "--out", "run", "--no-ray")
    wait_for(project.rows)
    everyone = project.processes()
    send_signal(everyone, signal.SIGSTOP)
    time.sleep(2.5)
    (project.path / "slow").unlink()
    send_signal(everyone, signal.SIGCONT)
    assert driver.wait() == 0
    assert_whole(project)


def test_an_interruption_that_lands_in_a_finaliser_is_not_lost():
    script = """
import signal, time
from pairsweep.orchestrator.actions.interrupts import interrupt_on_signals

class Handle:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

interrupt_on_signals()
try:
    Handle()
    time.sleep(30)
except KeyboardInterrupt:
    signal.raise_signal(signal.SIGINT)
    print("cleaned up")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("cleaned up\n", "")
