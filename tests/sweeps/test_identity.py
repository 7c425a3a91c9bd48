"""Two policies are the same only if all that decides their scores is."""

from dataclasses import replace

import pytest

from pairsweep.orchestrator.freeze.freeze import Request, freeze
from pairsweep.orchestrator.pools.cluster.needs import Needs

PAIR = """
    baseline = "{baseline}"
    seeds = 4
    {more}
    [policies.old]
    rollout = "{folder}old.py:run"
    [policies.new]
    rollout = "{folder}new.py:run"
"""
SHARING = {
    "files": ("", 'files = ["*.py"]', {"old.py": "run = lambda seed: 0", "new.py": "run = lambda seed: 100"}),
    "package": (
        "bots/",
        "",
        {
            "bots/__init__.py": "ZERO = 0\nfrom . import new, old",
            "bots/old.py": "from bots import ZERO\nrun = lambda seed: ZERO",
            "bots/new.py": "from bots import ZERO\nrun = lambda seed: ZERO + 100",
        },
    ),
}


def frozen(project, **changes):
    return freeze(replace(Request.from_file(project.path), **changes))


@pytest.mark.parametrize("layout", SHARING)
def test_policies_that_share_their_files_do_not_share_their_rows(project, layout):
    folder, more, files = SHARING[layout]
    project.write(files | {"sweep.toml": PAIR.format(baseline="old", folder=folder, more=more)})
    assert "identical code" not in project.cli("run", "--no-ray", "--out", "first").stderr
    project.write({"sweep.toml": PAIR.format(baseline="new", folder=folder, more=more)})
    report = project.run("--reuse", out="second")
    assert set(report["reused"]) == {"old", "new"}
    assert {(row["policy"], row["score"]) for row in project.rows("second")} == {("old", 0), ("new", 100)}


def test_a_copy_is_the_same_policy(project):
    same = "import rules\nrun = lambda seed: rules.BONUS"
    project.write({"old.py": same, "new.py": same, "rules.py": "BONUS = 1"})
    project.write({"sweep.toml": PAIR.format(baseline="old", folder="", more="")})
    old, new = frozen(project).plan.code.policies
    assert old == new


def test_swapping_two_files_makes_another_policy(project):
    sweep = 'baseline = "a"\nseeds = 1\npolicies.a.rollout = "p.py:run"'
    project.write({"sweep.toml": sweep, "p.py": "import x, y\nrun = lambda seed: x.N - y.N"})
    digests = set()
    for x, y in ((1, 2), (2, 1)):
        project.write({"x.py": f"N = {x}", "y.py": f"N = {y}"})
        digests.update(frozen(project).plan.code.policies)
    assert len(digests) == 2


def test_checkpoints_differ_though_files_lists_them_all(project):
    sweep = (
        'baseline = "a"\nseeds = 1\nfiles = ["*.txt"]\n[policies.a]\nrollout = "p.py:load"\ncheckpoints = "{step}.txt"'
    )
    project.write({"sweep.toml": sweep, "p.py": "load = lambda path: lambda seed: 1", "1.txt": "a", "2.txt": "b"})
    assert len(set(frozen(project).plan.code.policies)) == 2


@pytest.mark.parametrize("params", ['models = ["m.txt"]', 'net = { weights = ["m.txt"] }'])
def test_a_file_named_deep_in_params_is_part_of_the_policy(project, params):
    sweep = f'baseline = "a"\nseeds = 2\n[policies.a]\nrollout = "p.py:run"\nparams = {{ {params} }}'
    project.write({"sweep.toml": sweep, "p.py": "run = lambda seed, **params: int(open('m.txt').read())", "m.txt": "1"})
    project.run()
    assert list(frozen(project, reuse=(project.path,)).plan.reused) == ["a"]
    project.write({"m.txt": "2"})
    assert not frozen(project, reuse=(project.path,)).plan.reused


def test_a_local_program_runs_in_place_of_one_on_path(project):
    project.write({"sweep.toml": 'baseline = "a"\nseeds = 1\npolicies.a.command = "sort"', "sort": "#!/bin/sh\necho 7"})
    (project.path / "sort").chmod(0o755)
    project.run()
    assert [row["score"] for row in project.rows()] == [7]


def test_a_folder_named_like_a_package_does_not_hide_it(project):
    sweep = 'baseline = "a"\nseeds = 1\npolicies.a.rollout = "scipy/p.py:run"'
    project.write({"sweep.toml": sweep, "scipy/p.py": "def run(seed):\n    import scipy.special\n    return 1"})
    assert "scipy" in Needs(frozen(project).job).packages


def test_a_fault_names_its_policy_whatever_its_file_is_called(project):
    sweep = 'baseline = "a"\nseeds = 1\npolicies.a.rollout = "problem_a.py:rn"'
    project.write({"sweep.toml": sweep, "problem_a.py": "run = lambda seed: 1"})
    assert 'policies.a: problem_a.py has no "rn"' in project.cli("run", status=2).stderr
