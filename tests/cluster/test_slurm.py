import re
import subprocess
import sys
from pathlib import Path

import pytest
from cluster.gated import gated_sweep, mirrored_rows, open_gate, scores_are_whole
from cluster.sandbox import sandboxed
from cluster.slurm import PROGRAMS, attempts_to_leave, hurry, preempt, slurm, start_slurm, wait_for_state
from project import wait_for

RUN = "runs/it's 100%j"


def submit(project, *words):
    return re.search(r"Slurm job (\d+)", project.cli(*words).stdout)[1]


def wait_for_rows(project, count):
    wait_for(lambda: len(project.rows(RUN)) >= count, seconds=240, pause=0.2)


@pytest.fixture(autouse=True)
def _show_the_jobs_output(project):
    yield
    for log in project.path.glob("runs/*/driver.log"):
        print(log.read_text())


def check_end(project, seeds):
    assert "rollouts are finished" in project.cli("watch", RUN).stdout
    assert project.json("report", RUN)["complete"] and project.json("resume", RUN)["complete"]
    rows = project.rows(RUN)
    assert scores_are_whole(rows, seeds)
    wait_for(lambda: not project.processes())
    assert not list(Path("/run/scratch").glob("ps-*"))
    assert attempts_to_leave() == 0
    return rows


@sandboxed(PROGRAMS)
def test_a_job_on_one_node_goes_on_after_its_time_limit_and_after_a_cancel(project, tmp_path):
    start_slurm(project)
    gate = tmp_path / "gate"
    project.write(gated_sweep(gate, keys="ray = false"))
    assert "invalid partition" in project.cli("submit", "--sbatch", "--partition=none", status=2).stderr
    assert not (project.path / "runs").exists()

    open_gate(gate, 10)
    job = submit(project, "submit", "--sbatch", "--time=1", "--out", RUN)
    assert f"scancel {job}" in project.cli("resume", RUN, "--no-ray", status=2).stderr
    wait_for_rows(project, 2)
    assert not project.json("report", RUN)["complete"]
    wait_for_state(job, "PENDING")
    watcher = project.spawn("watch", RUN)
    assert f"Slurm job {job} is pending" in watcher.stderr.readline()
    open_gate(gate, 25)
    hurry(job)
    wait_for_rows(project, 22)

    # Having been pre-empted once must not bring a job back from a cancel.
    preempt()
    open_gate(gate, 35)
    hurry(job)
    wait_for_rows(project, 52)
    slurm("scancel", job)
    assert "pairsweep resume" in watcher.communicate()[1] and watcher.returncode == 1
    assert "goes back to Slurm" in project.cli("resume", RUN, "--require", "better", status=2).stderr
    # A job that gets nothing done would come back for ever.
    for seed in gate.iterdir():
        seed.unlink()
    wait_for_state(submit(project, "resume", RUN), "")
    assert "No rollout finished within" in (project.path / RUN / "driver.log").read_text()

    open_gate(gate, 40)
    submit(project, "submit", RUN, "--sbatch", "--time=10")
    check_end(project, 40)


@sandboxed(PROGRAMS)
@pytest.mark.parametrize("partition, size", [("requeued", "--nodes=2"), ("cancelled", "--workers=2")])
def test_a_job_on_two_nodes_uses_both_and_goes_on_after_pre_emption(project, tmp_path, partition, size):
    start_slurm(project)
    gate = tmp_path / "gate"
    files = gated_sweep(gate, seeds=1500)
    # What a policy sees of its node.
    files["policy.py"] += f"""
        assert "RAY_AUTH_TOKEN" not in os.environ and os.environ["HOME"] == {project.env["HOME"]!r}
    """
    project.write(files)
    open_gate(gate, 1200)
    job = submit(project, "submit", size, f"--sbatch=--partition={partition}", "--out", RUN)
    wait_for(lambda: len({row["node"] for row in project.rows(RUN)}) == 2, seconds=240, pause=0.5)

    preempt()
    open_gate(gate, 1500)
    hurry(job)
    rows = check_end(project, 1500)
    assert {row["node"].partition("-")[0] for row in rows} == {"n1", "n2"}
    assert (project.path / RUN / "driver.log").read_text().count("Results go to") == 2


@sandboxed(PROGRAMS)
def test_a_job_goes_on_without_a_node_that_failed(project, tmp_path):
    start_slurm(project)
    gate = tmp_path / "gate"
    project.write(gated_sweep(gate, seeds=1500))
    open_gate(gate, 1200)
    submit(project, "submit", "--nodes=2", "--out", RUN)
    wait_for(lambda: len({row["node"] for row in project.rows(RUN)}) == 2, seconds=240, pause=0.5)
    slurm("scontrol", "update", "nodename=n2", "state=down", "reason=test")
    log = project.path / RUN / "driver.log"
    wait_for(lambda: "retried" in log.read_text() or not slurm("squeue", "-h"), seconds=240, pause=0.5)
    open_gate(gate, 1500)
    assert any(row["attempt"] > 1 for row in check_end(project, 1500))
    assert log.read_text().count("Results go to") == 1


@sandboxed(PROGRAMS)
def test_a_script_submits_a_mirrored_job_with_a_private_ray(project, tmp_path):
    start_slurm(project)
    project.write(gated_sweep(tmp_path / "gate"))
    open_gate(tmp_path / "gate", 40)
    url = (tmp_path / "store").as_uri()
    script = f"import pairsweep; pairsweep.submit(slurm=True, out={RUN!r}, mirror={url!r})"
    subprocess.run([sys.executable, "-c", script], cwd=project.path, env=project.env, check=True)
    check_end(project, 40)
    assert "1 worker, on a private Ray" in (project.path / RUN / "driver.log").read_text()
    assert mirrored_rows(url) == 80
    # The sandbox has no way out, so the kernel counts every try to reach an address that is not a node's.
    names, counts = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    assert counts[names.index("OutNoRoutes")] == "0"


def test_without_slurm_nothing_is_begun(project, tmp_path):
    project.write(gated_sweep(tmp_path))
    error = project.cli("submit", "--nodes", 2, status=2, env=project.env | {"PATH": str(tmp_path)}).stderr
    assert "no `sbatch` on this machine" in error and not (project.path / "runs").exists()
