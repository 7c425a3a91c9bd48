"""A file in a dot folder of the user's home is part of a policy that names it. A library's cache is not."""

import pytest
from project import needs_tracing

from pairsweep.orchestrator.freeze.reads import RunReads
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.code.places import Places

POLICY = """
    import os, pathlib
    import numpy as np

    def run(seed):
        (pathlib.Path.home() / ".cache" / "YRARBIL"[::-1].lower() / str(1)).read_text()
        return float(np.loadtxt(os.path.expanduser("~/.cache/bot/weights.txt")))
"""
SOLVER = 'cat "$HOME"/.cache/l*/[0-9] >&2; cat "$HOME/.cache/bot/weights.txt"'


@pytest.mark.parametrize("table", ['rollout = "p.py:run"', pytest.param('command = "sh a.sh"', marks=needs_tracing)])
def test_only_the_named_file_counts(project, table):
    home = project.path.parent / "home"
    project.env["HOME"] = str(home)
    project.write({"p.py": POLICY, "a.sh": SOLVER, "sweep.toml": f'baseline = "a"\nseeds = 4\npolicies.a.{table}'})
    files = [home / ".cache/bot/weights.txt", home / ".cache/library/1"]
    project.write(dict.fromkeys(files, "5"))
    assert project.run()["policies"][0]["mean"] == 5
    project.write(dict.fromkeys(files, "6"))
    changes = RunReads(Run.open(project.path / "run")).changes([0])
    assert [line.rpartition("/")[2] for line in changes] == ["weights.txt changed"]


def test_a_drive_under_run_is_the_users():
    places = Places("/home/me/project/")
    assert "/run/media/me/disk/weights.bin" in places
    assert "/run/user/1000/bus" not in places
