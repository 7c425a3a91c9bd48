"""Mirrors in a plain folder. test_aws.py has one in an object store."""

import shutil

import pytest
from cluster.gated import gated_sweep, mirrored_rows, open_gate, scores_are_whole
from project import Project, wait_for

from pairsweep.orchestrator.actions.mirror.fetching import fetch_mirror
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.store.mirror.remote import Remote
from pairsweep.orchestrator.store.mirror.upload import Uploader
from pairsweep.orchestrator.store.mirror.url import checked_url
from pairsweep.orchestrator.store.run import Run

pytestmark = pytest.mark.long


def test_a_run_outlives_its_disk_and_an_outage(project, tmp_path):
    store = tmp_path / "the store"
    url = store.as_uri()
    gate = tmp_path / "gate"
    project.write(gated_sweep(gate))
    laptop = Project(tmp_path / "laptop")
    laptop.write(gated_sweep(gate))
    open_gate(gate, 10)
    driver = project.spawn("run", "--no-ray", "-j", 1, "--mirror", url)
    wait_for(lambda: mirrored_rows(url))
    stale = fetch_mirror(url, laptop.path, tmp_path / "stale")

    store.rename(tmp_path / "away")
    open_gate(gate, 25)
    wait_for(lambda: len(project.rows("runs/project-1")) > 20)
    assert any("The mirror is behind" in line for line in driver.stderr)
    (tmp_path / "away").rename(store)
    wait_for(lambda: mirrored_rows(url) > 20)
    before = project.rows("runs/project-1")[:10]

    project.end_processes()
    driver.communicate()
    shutil.rmtree(project.path)
    open_gate(gate, 40)
    assert laptop.json("resume", url, "--no-ray")["complete"]
    rows = laptop.rows("runs/project-1")
    assert scores_are_whole(rows) and rows[:10] == before
    assert (laptop.path / "pairsweep.ledger.jsonl").read_text().count('"event":"look"') == 1

    # An old copy takes the mirror's rows, and runs nothing again.
    laptop.cli("resume", stale, "--no-ray")
    assert laptop.rows(stale) == rows
    stranger = Project(tmp_path / "stranger")
    shutil.rmtree(laptop.path)
    assert stranger.json("report", url)["complete"]
    assert len(list(store.iterdir())) <= len(Remote(url).holdings().index.digests) + 2


def test_two_drivers_never_mix_their_rows(project, tmp_path):
    url = (tmp_path / "store").as_uri()
    gate = tmp_path / "gate"
    project.write(gated_sweep(gate))
    open_gate(gate, 10)
    driver = project.spawn("run", "--no-ray", "-j", 1, "--out", "one", "--mirror", url)
    wait_for(lambda: mirrored_rows(url))
    driver.terminate()
    driver.communicate()
    assert mirrored_rows(url) == len(project.rows("one"))
    assert "already holds another run" in project.cli("run", "--no-ray", "--mirror", url, status=2).stderr
    assert not (project.path / "runs").exists()

    # A copy that has lost its rows and its mirror plays them all anew.
    shutil.copytree(project.path / "one", project.path / "two", ignore=shutil.ignore_patterns("part-*", "mirror.txt"))
    open_gate(gate, 40)
    project.cli("resume", "two", "--no-ray")
    for name in ("two", "one"):
        Uploader(Run.open(project.path / name), project.path, url).update()
    (tmp_path / f"store/index-{'9' * 15}-{'0' * 20}-00000000.json").write_text('{"plan_id": "cut sh')
    fetch_mirror(url, project.path, project.path / "one")
    assert project.rows("one") == project.rows("two") and scores_are_whole(project.rows("one"))


def test_a_tuning_runs_rounds_are_mirrored(project, tmp_path):
    url = (tmp_path / "store").as_uri()
    sweep = """
        baseline = "a"
        seeds = 50
        [policies.a]
        rollout = "p.py:run"
        params = { c = 0.5 }
        search = { c = { low = 0.0, high = 1.0 } }
    """
    project.write({"sweep.toml": sweep, "p.py": "def run(seed, c=0.5): return -abs(c - 0.3) + seed % 3"})
    first = project.json("tune", "--rollouts", 120, "--no-ray", "--out", "run", "--mirror", url)
    shutil.rmtree(project.path / "run")
    again = project.json("resume", url, "--no-ray")
    assert (again["best"], again["rollouts"]) == (first["best"], first["rollouts"])
    assert mirrored_rows(url) == first["rollouts"]


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_copy_that_was_never_built_takes_over_a_built_run(project, tmp_path):
    url = (tmp_path / "store").as_uri()
    sweep = """
        baseline = "a"
        seeds = 2
        [policies.a]
        build = "cc solver.c -o a.out"
        command = "./a.out {seed}"
    """
    solver = '#include <stdio.h>\nint main(int n, char **words) { printf("Score = %s\\n", words[1]); }'
    laptop = Project(tmp_path / "laptop")
    for one in (project, laptop):
        one.write({"sweep.toml": sweep, "solver.c": solver})
    project.run("--mirror", url)
    shutil.rmtree(project.path)
    laptop.cli("fetch", url, "--out", "run")
    for file in laptop.path.glob("run/rollouts/*"):
        file.unlink()
    (laptop.path / "run/mirror.txt").unlink()
    laptop.cli("resume", "run", "--no-ray")
    assert [(row["status"], row["score"]) for row in laptop.rows()] == [("ok", 0), ("ok", 1)]


def test_a_secret_source_is_not_mirrored(project, tmp_path):
    policy = "import sys\nsys.path.append('.aws')\nimport keys\ndef run(seed): return keys.BONUS"
    sweep = 'baseline = "a"\nseeds = 2\n[policies.a]\nrollout = "p.py:run"'
    project.write({"sweep.toml": sweep, "p.py": policy, ".aws/keys.py": "BONUS = 1"})
    project.cli("run", "--no-ray", "--mirror", (tmp_path / "store").as_uri())
    stored = b"".join(file.read_bytes() for file in (tmp_path / "store").iterdir())
    assert b"return keys.BONUS" in stored and b"BONUS = 1" not in stored


@pytest.mark.parametrize("url", ["", "bucket/run", "/mnt/run", "s3://id:hunter/2@bucket/run", "abfs://c/r?sig=hunter"])
def test_a_bad_url_is_refused_without_showing_its_key(url):
    with pytest.raises(BadInput) as refusal:
        checked_url(url)
    assert "hunter" not in str(refusal.value)


def test_a_place_without_a_run_is_named(tmp_path):
    with pytest.raises(BadInput, match="holds no run"):
        fetch_mirror(tmp_path.as_uri())
