"""Folders of checkpoints as training libraries leave them."""

import csv

import pytest

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.policies import expand_policies
from pairsweep.orchestrator.sweep.load import parse_sweep

# A checkpoint holds its problem and its skill. It scores only on that problem.
LOADER = """
import random

def load(path):
    problem, skill = open(path).read().split()
    return lambda seed, ctx: (ctx.params["name"] == problem) * float(skill) + random.Random(seed).random()
"""
SWEEP = """
baseline = "old"
[seeds]
validation = { start = 0, count = 4 }
holdout = { start = 100, count = 4 }
[problems.maze]
params = { name = "maze" }
[problems.maze_hard]
params = { name = "maze_hard" }
[policies.old]
rollout = "p.py:load"
checkpoints = "old/{problem}_{run}/m_{step}.txt"
[policies.new]
rollout = "p.py:load"
checkpoints = "new/{problem}_{run}/m_{step}.txt"
"""


def write_checkpoints(project):
    skills = {"maze": {100: 30, 500: 20}, "maze_hard": {100: 10, 200: 40}}
    project.write({"p.py": LOADER, "sweep.toml": SWEEP})
    for policy, bonus in (("old", 0), ("new", 5)):
        for problem, steps in skills.items():
            for run in (1, 2):
                for step, skill in steps.items():
                    project.write({f"{policy}/{problem}_{run}/m_{step}.txt": f"{problem} {skill + bonus + run / 10}"})


def played(project, run):
    return {(row["problem"], row["training_step"]) for row in project.rows(run)}


def test_each_problem_plays_its_own_checkpoints_and_validation_picks_for_each(project):
    write_checkpoints(project)
    report = project.run("--seeds", "validation")
    rows = project.rows()
    assert len(rows) == 16 * 4 and all(row["score"] > 10 for row in rows)
    assert report["comparisons"][0]["mean_diff"] == pytest.approx(5)
    project.cli("confirm", "run", "--no-ray", "--out", "confirmed")
    assert played(project, "confirmed") == {("maze", 100), ("maze_hard", 200)}


def test_a_holdout_plays_only_the_last_checkpoints_and_its_export_has_their_steps(project):
    write_checkpoints(project)
    assert project.run("--seeds", "holdout")["planned"] == 8 * 4
    assert played(project, "run") == {("maze", 500), ("maze_hard", 200)}
    replay = "replay", "run", "--policy", "new", "--against", "old", "--seed", 100, "--problem", "maze"
    assert project.cli(*replay, "--checkpoint", "new/maze_2/m_500.txt").stdout.count("This reproduces") == 2
    project.cli("export", "run", "rows.csv")
    with open(project.path / "rows.csv") as file:
        assert {row["training_step"] for row in csv.DictReader(file)} == {"200", "500"}
    assert project.json("analyze", "rows.csv")["comparisons"][0]["mean_diff"] == pytest.approx(5)


def found(folder, files, pattern, problems=()):
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    table = {"rollout": "p.py:load", "checkpoints": pattern}
    keys = {"baseline": "a", "seeds": 2, "problems": {name: {} for name in problems}, "policies": {"a": table}}
    return [(p.trained_on, p.training_run, p.training_step) for p in expand_policies(parse_sweep(keys, "s"), folder)]


def test_a_star_skips_a_timestamp_and_never_splits_a_step(tmp_path):
    files = ["Pong__ppo__1__1700001/m1200.pt", "Pong__ppo__12__1700002/m1200.pt"]
    assert found(tmp_path, files, "Pong__ppo__{run}__*/*{step}.pt") == [(None, "1", 1200), (None, "12", 1200)]


@pytest.mark.parametrize(
    ("pattern", "problems", "message"),
    [
        ("{run}/m.zip", ["Pong", "Qbert"], "named after Pong and Qbert"),
        ("{env}_{run}/m.zip", ["Pong", "Qbert"], "{env} is no field"),
        ("{problem}_{run}/m.zip", ["Pong", "Qbert", "Enduro"], "no file for Enduro"),
        ("{problem}_{run}/m.zip", [], "this sweep has none"),
        ("*_{run}/m.zip", [], "are the same run and step"),
    ],
)
def test_a_pattern_that_would_mix_up_models_is_refused(tmp_path, pattern, problems, message):
    with pytest.raises(BadInput, match=message):
        found(tmp_path, ["Pong_1/m.zip", "Qbert_1/m.zip"], pattern, problems)


def test_the_ledger_tells_apart_the_tasks_that_one_function_makes(project):
    project.write({"envs.py": "import gymnasium\ndef make(env_id, tag):\n    return gymnasium.make(env_id)"})
    sweep = """
        baseline = "random"
        seeds.holdout = { start = 10, count = 2 }
        problem = { gymnasium = "envs.py:make", max_steps = 3, params = { env_id = "%s", tag = "%s" } }
        policies.random.agent = "random"
    """
    looks = []
    for out, params in enumerate([("CartPole-v1", "a-v1"), ("Acrobot-v1", "a-v1"), ("CartPole-v1", "b-v1")]):
        project.write({"sweep.toml": sweep % params})
        looks.append(project.run("--seeds", "holdout", out=out)["holdout"])
    assert looks == ["fresh", "fresh", "spent"]
