"""What each released format stored still opens whole. These folders are never regenerated."""

import json
import shutil

import pytest
from project import REPOSITORY

import pairsweep
from pairsweep.orchestrator.freeze.reads import RunReads
from pairsweep.orchestrator.store.reads import add_reads
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.spec.reads import Access, Read


@pytest.mark.parametrize("folder", sorted((REPOSITORY / "tests/stored").iterdir()), ids=lambda folder: folder.name)
def test_a_stored_run_reports_loads_and_resumes(project, folder):
    shutil.copytree(folder, project.path, dirs_exist_ok=True)
    report = project.json("report", "run")
    (comparison,) = report["comparisons"]
    assert (comparison["n"], comparison["mean_diff"]) == (11, pytest.approx(24 / 11))
    assert report["failures"][0]["reason"] == "ValueError: a hard seed"
    assert set(pairsweep.load(project.path / "run")["kind"].to_pylist()) == {"odd", "even", None}
    assert len(project.json("runs")["runs"]) == 1

    shutil.rmtree(project.path / "run/rollouts")
    (project.path / "run/rollouts").mkdir()
    resumed = project.json("resume", "run", "--other-packages")
    assert resumed["comparisons"][0]["interval"] == comparison["interval"]


def test_a_run_that_recorded_no_variables_has_none_that_changed(project, monkeypatch):
    shutil.copytree(REPOSITORY / "tests/stored/format-1", project.path, dirs_exist_ok=True)
    monkeypatch.setenv("GAIN", "3")
    run = Run.open(project.path / "run")
    # As its first resume notes of a program.
    add_reads(run.folder, [Read(0, Access.environment, "")])
    assert RunReads(run).inherits_variables(0)
    assert RunReads(run).inherited_changes(0) == set()


@pytest.fixture
def looks(project):
    """A tuning run and a holdout of a simulator, and the ledger of these and of a `compare` on a holdout."""
    shutil.copytree(REPOSITORY / "tests/stored/format-1/looks", project.path, dirs_exist_ok=True)
    return project


def test_a_stored_holdout_keeps_its_verdict(looks):
    pinned = json.loads((looks.path / "holdout.json").read_text())
    (comparison,) = looks.json("report", "holdout")["comparisons"]
    assert {key: comparison[key] for key in pinned} == pinned


def test_an_upgrade_renews_no_holdout(looks):
    looks.write({"agents.py": (looks.path / "agents.py").read_text() + "# edited"})
    (looks.path / "sweep.toml").rename(looks.path / "renamed.toml")
    assert looks.json("run", "renamed.toml", "--seeds", "holdout")["holdout"] == "spent"
    looks.write({"other.py": "a = lambda seed: 1\nb = lambda seed: 2 + seed % 2"})
    options = "--seeds", "holdout", "--start", 5000, "-n", 10, "--no-ray"
    assert looks.json("compare", "other.py:a", "other.py:b", *options)["holdout"] == "spent"


def test_a_stored_run_is_confirmed_with_its_gap(looks):
    sweep = (looks.path / "sweep.toml").read_text()
    looks.write({"sweep.toml": sweep.replace("start = 1000", "start = 2000")})
    report = looks.json("confirm", "tuning")
    assert report["holdout"] == "fresh"
    assert [gap["seed_set"] for gap in report["gaps"]] == ["tuning", "holdout"]


def test_a_stored_run_is_ranked_and_restored(looks):
    assert [one["name"] for one in looks.json("standings", "tuning")["versions"]] == ["tuning", "tuning:cautious"]
    looks.cli("restore", "tuning", "--to", "back")
    assert (looks.path / "back/agents.py").read_bytes() == (looks.path / "agents.py").read_bytes()


def test_a_stored_history_ranks_and_restores(project):
    shutil.copytree(REPOSITORY / "tests/stored/format-2", project.path, dirs_exist_ok=True)
    shutil.rmtree(project.path / "run")
    source = (project.path / "policy.py").read_text()
    project.write({"policy.py": source + "# edited"})
    standings = project.cli("standings").stdout
    assert "2 versions, 12 tuning seeds" in standings and "the first" in standings
    project.cli("restore", "run:new", "--to", "restored")
    assert (project.path / "restored/policy.py").read_text() == source
