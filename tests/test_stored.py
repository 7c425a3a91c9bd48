"""What each released format stored still opens whole. These folders are never regenerated."""

import shutil

import pytest
from project import REPOSITORY

import pairsweep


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
