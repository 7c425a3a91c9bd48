"""Seed sets that are files of cases, and grids of shifts."""

import pytest

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.sweep.cases import cases_of
from pairsweep.orchestrator.sweep.load import load_sweep

POLICIES = """
import numpy as np

def old(seed, case):
    np.random.seed(seed)
    return case["size"]

def new(case, ctx):
    return case["size"] + ctx.params.get("wind", 1)

def blind(seed):
    return 0
"""
SWEEP = """
baseline = "old"
policies.old.rollout = "p.py:old"
policies.new.rollout = "p.py:%s"
[seeds]
tuning = { cases = "train.csv" }
%s
"""
TRAIN = "name,size\n" + "".join(f"a{size},{size}\n" for size in range(8))
TEST = "name,size\n" + "".join(f"b{size},{size}\n" for size in range(10, 18))


def write(project, sets="", candidate="new"):
    project.write({"p.py": POLICIES, "sweep.toml": SWEEP % (candidate, sets), "train.csv": TRAIN, "test.csv": TEST})


def test_cases_reach_rollouts_and_are_spent_by_their_contents(project):
    write(project)
    assert project.run()["comparisons"][0]["mean_diff"] == 1
    assert sorted(row["score"] for row in project.rows(policy="old")) == list(range(8))
    assert "cannot be made up" in project.cli("confirm", "run", status=2).stderr

    write(project, 'holdout = { cases = "test.csv" }')
    assert project.json("confirm", "run", "--no-ray")["holdout"] == "fresh"
    project.write({"test.csv": "size,name\n99,c\n12.0,b12\n"})
    assert project.run("--seeds", "holdout", out="again")["holdout"] == "spent"

    (project.path / "train.csv").unlink()
    replayed = project.cli("replay", "run", "--policy", "new", "--seed", project.rows()[0]["seed"]).stdout
    assert "reproduces" in replayed and '"name": "a' in replayed


def test_a_shared_case_or_a_policy_that_ignores_cases_is_refused(project):
    write(project, 'holdout = { cases = "test.csv" }', candidate="blind")
    assert "takes none" in project.cli("run", "--no-ray", status=2).stderr
    project.write({"test.csv": TEST + "a3,3\n"})
    assert "1 of the cases in test.csv are also in train.csv" in project.cli("run", status=2).stderr


WORLDS = """
import gymnasium

class Walk:
    def initial(self, chance, case):
        return case["size"]
    def actions(self, state):
        return [0]
    def step(self, state, action, chance):
        return state, state, True

class Env(gymnasium.Env):
    action_space = observation_space = gymnasium.spaces.Discrete(1)
    def reset(self, seed=None, options=None):
        self.size = options["size"]
        return 0, {}
    def step(self, action):
        return 0, self.size, True, False, {}
"""


@pytest.mark.parametrize("world", ['simulator = "w.py:Walk"', 'gymnasium = "w.py:Env"'])
def test_a_world_starts_from_each_case(project, world):
    sweep = f'baseline = "a"\nseeds.cases = "train.csv"\nproblem.{world}\npolicies.a.agent = "random"'
    project.write({"w.py": WORLDS, "sweep.toml": sweep, "train.csv": TRAIN})
    project.run()
    assert sorted(row["score"] for row in project.rows()) == list(range(8))


def read(folder, name, data):
    (folder / name).write_bytes(data)
    (folder / "s.toml").write_text(f'baseline = "a"\nseeds.cases = "{name}"\npolicies.a.rollout = "p.py:f"')
    sweep = load_sweep(folder / "s.toml")
    return cases_of(sweep, sweep.seeds["tuning"], folder)


def test_a_case_is_the_same_however_it_was_saved(tmp_path):
    clean = read(tmp_path, "a.csv", b"id,x,on\n007,2,true\n")
    assert list(clean.values()) == [{"id": "007", "x": 2, "on": True}]
    assert read(tmp_path, "a.CSV", b'\xef\xbb\xbfx, on,id\r\n2.0, TRUE,"007"\r\n,,\r\n') == clean
    assert read(tmp_path, "a.jsonl", b'{"on": true, "x": 2.0, "id": "007"}\n\n') == clean


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"x\n1\n2\n1.0\n", "lines 2 and 4 are the same case"),
        (b"x;y\n1;2\n", "separated by commas"),
        (b"x,y\n1\n", "line 2 has 1 cells"),
        (b"1,2\n3,4\n", "must name the columns"),
        (b"x\n", "has 0 cases"),
        ("x\n1\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_of_cases_is_refused(tmp_path, data, message):
    with pytest.raises(BadInput, match=message):
        read(tmp_path, "a.csv", data)


def test_each_of_several_sets_gets_its_run_unless_one_is_unknown(project):
    write(project, 'calm = { cases = "test.csv" }\nwindy = { cases = "test.csv", params = { wind = 3 } }')
    command = "run", "--no-ray", "--seeds", "calm", "--seeds"
    assert 'no seed set "windi"' in project.cli(*command, "windi", status=2).stderr
    assert "--out is for one run" in project.cli(*command, "windy", "--out", "both", status=2).stderr
    assert not (project.path / "runs").exists()
    project.cli(*command, "windy")
    reports = [project.json("report", run) for run in sorted((project.path / "runs").glob("*-[0-9]"))]
    assert [(one["seed_set"], one["comparisons"][0]["mean_diff"]) for one in reports] == [("calm", 1), ("windy", 3)]


def test_a_holdout_and_its_declared_shifts_are_one_look(project):
    sets = 'holdout = { cases = "test.csv" }\nholdout_windy = { cases = "test.csv", grid = { wind = [%s] } }'
    write(project, sets % "3, -1")
    assert project.run("--seeds", "holdout")["holdout"] == "fresh"
    report = project.run("--seeds", "holdout_windy", out="windy")
    assert (report["holdout"], report["look"]) == ("fresh", 1)
    means = {one["problem"]: one["mean"] for one in report["policies"][1]["problems"]}
    assert means == {"wind=3": 16.5, "wind=-1": 12.5}
    # A shift that was thought of after the look is another look.
    write(project, sets % "5, 6")
    assert project.run("--seeds", "holdout_windy", out="later")["holdout"] == "spent"
