"""A program in a compressed archive, as a jar is, names its files and variables like any other."""

import sys
import zipfile

from pairsweep.orchestrator.freeze.reads import RunReads
from pairsweep.orchestrator.pools.cluster.travelling import travelling_variables
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.spec.executables import program_text

SWEEP = f'baseline = "a"\nseeds = 4\nray = false\npolicies.a.command = "{sys.executable} solver.pyz"'


def play(project, source):
    with zipfile.ZipFile(project.path / "solver.pyz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__main__.py", f"import os\n{source}\n" + "# enough to be worth compressing\n" * 20)
    project.write({"sweep.toml": SWEEP})
    project.run()
    return Run.open(project.path / "run")


def test_a_file_at_an_absolute_path_is_part_of_it(project):
    project.write({"../store/weights.txt": "5"})
    run = play(project, f"print(open('{project.path.parent}/store/weights.txt').read())")
    project.write({"../store/weights.txt": "6"})
    assert [line.rpartition("/")[2] for line in RunReads(run).changes([0])] == ["weights.txt changed"]


def test_its_variables_travel_and_a_file_that_it_missed_counts_once_it_is_there(project, monkeypatch):
    run = play(project, "print(int(os.getenv('BEAM_WIDTH', 1)) + os.path.exists('tuned.txt'))")
    project.write({"tuned.txt": "5"})
    assert RunReads(run).changes([0]) == ["tuned.txt is new"]
    monkeypatch.setenv("BEAM_WIDTH", "7")
    assert travelling_variables(run.plan, run.job().frozen, run.project).values["BEAM_WIDTH"] == "7"


def test_a_damaged_archive_names_nothing():
    assert not program_text(b"PK\x03\x04 cut short").strip(b"\0")
