"""Runs are only ranked and compared together if their problem was the same, whoever read its data and however."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import pairsweep

slow = pytest.mark.slow
GAME = """
class Game:
    def initial(self, chance): return 0
    def actions(self, state): return [1, 2]
    def step(self, state, action, chance): return state, action * {prize}, True
"""
AGENT = 'baseline = "a"\nseeds = 4\nray = false\nproblem.simulator = "{}"\npolicies.a.agent = "a.py:act"'
AT_IMPORT = 'PRIZE = int(open(f"level{1}.txt").read())' + GAME.format(prize="PRIZE")
NATIVE = "import io" + GAME.format(prize='int(io.FileIO(f"level{1}.txt").read())')
JUDGED = (
    'baseline = "a"\nseeds = 4\nray = false\nproblem.judge = "sh judge.sh {command}"\npolicies.a.command = "sh a.sh"'
)
JUDGE = 'name=gain; echo "Score = $(($($1) * $(cat ${name}1.txt)))"'


def against(version):
    return pairsweep.run(against=version, workers=1, quiet=True).comparison.mean_diff


def means():
    return [one.mean for one in pairsweep.standings().versions]


def assert_apart(desk, name):
    standings = pairsweep.standings()
    assert (standings.other_runs, standings.changed) == (["runs/p-1"], [name])
    assert name in desk.refusal("compare", "p-1", "p-2")


@pytest.mark.parametrize(
    ("simulator", "imports"),
    [
        pytest.param(AT_IMPORT, "", id="at import", marks=slow),
        pytest.param(AT_IMPORT, "import sim\n", id="imported by the agent first"),
        pytest.param(NATIVE, "", id="natively"),
    ],
)
def test_a_worlds_data_is_the_problems(empty_desk, simulator, imports):
    desk = empty_desk
    desk.write({"sim.py": simulator, "sweep.toml": AGENT.format("sim.py:Game"), "level1.txt": "1"})
    desk.write({"a.py": imports + "act = lambda state: 2"})
    desk.go()
    desk.write({"a.py": imports + "act = lambda state: 1", "level1.txt": "10"})
    desk.go()
    assert_apart(desk, "level1.txt")
    assert against("p-1") == -10
    assert means() == [20, 10]


@slow
def test_an_agents_own_data_makes_another_version_on_the_same_problem(empty_desk):
    desk = empty_desk
    desk.write({"sim.py": AT_IMPORT, "sweep.toml": AGENT.format("sim.py:Game"), "level1.txt": "1"})
    agent = 'import io, sim\nA = int(open(f"weights{1}").read())\nact = lambda s: A + int(io.FileIO(f"bias{1}").read())'
    for weight, bias in ("10", "20", "02"):
        desk.write({"a.py": agent, "weights1": weight, "bias1": bias})
        desk.go()
    assert means() == [2, 2, 1]


def test_a_world_that_is_named_by_its_module_is_part_of_the_problem(empty_desk):
    desk = empty_desk
    desk.write({"sweep.toml": AGENT.format("sim:Game"), "a.py": "import sim\nact = lambda state: 2"})
    for prize in (1, 10):
        desk.write({"sim.py": GAME.format(prize=prize)})
        desk.go()
    assert_apart(desk, "sim.py")


@slow
def test_a_worlds_variable_is_the_problems(empty_desk, monkeypatch):
    desk = empty_desk
    desk.write({"sweep.toml": AGENT.format("sim.py:Game"), "a.py": "import sim\nact = lambda state: 2"})
    desk.write({"sim.py": "import os" + GAME.format(prize='int(os.environ.get("PRI" + "ZE".upper(), 1))')})
    desk.go()
    monkeypatch.setenv("PRIZE", "10")
    desk.write({"a.py": "act = lambda state: 1"})
    desk.go()
    assert_apart(desk, "$PRIZE")
    assert against("p-1") == -10


def test_a_judges_data_is_the_problems_and_its_solvers_is_not(empty_desk):
    desk = empty_desk
    desk.write({"sweep.toml": JUDGED, "judge.sh": JUDGE, "a.sh": "k=1; cat weights$k.txt"})
    for gain, weight in ((1, 5), (10, 1), (10, 2)):
        desk.write({"gain1.txt": str(gain), "weights1.txt": str(weight)})
        desk.go()
    assert_apart(desk, "gain1.txt")
    assert means() == [20, 10]
    assert against("p-1") == 20 - 50


def test_a_file_that_a_scorer_once_looked_for_in_vain_changes_the_problem(desk):
    scorer = 'name=bonus; echo "Score = $(($(cat answers/$PAIRSWEEP_SEED) + $(cat $name.txt || echo 0)))"'
    desk.edit("sweep.toml", "[problem]", '[problem]\nscorer = "sh score.sh {input}"')
    desk.write({"score.sh": scorer} | {f"answers/{seed}": "1" for seed in range(2)})
    desk.go("-n2")
    desk.write({f"answers/{seed}": "1" for seed in range(2, 4)})
    desk.go("-n4")
    assert not pairsweep.standings().other_runs
    desk.write({"bonus.txt": "5"})
    desk.go("-n4")
    assert pairsweep.standings().changed == ["bonus.txt"]
    assert means() == [6, 6]


def test_a_run_of_format_1_is_ranked_with_todays_runs_of_its_problem(empty_desk):
    desk = empty_desk
    shutil.copytree(Path(__file__).parents[1] / "stored/format-1", desk.path, dirs_exist_ok=True)
    desk.cli("resume", "run", "--no-ray")
    desk.go("--no-ray", "-n4")
    standings = pairsweep.standings()
    assert "run" not in standings.other_runs
    assert any(one.name.startswith("run:") for one in standings.versions)


def test_a_record_of_an_earlier_release_is_made_again_from_its_run(empty_desk):
    desk = empty_desk
    desk.write({"sweep.toml": JUDGED, "judge.sh": JUDGE, "a.sh": "echo 1"})
    for gain in (1, 10):
        desk.write({"gain1.txt": str(gain)})
        desk.go()
    for path in (desk.path / ".pairsweep/history").glob("*.json"):
        record = json.loads(path.read_text())
        del record["format"], record["forms"], record["plays"][0]["world"]
        path.write_text(json.dumps(record))
    assert_apart(desk, "gain1.txt")


@slow
def test_a_scorers_new_file_is_seen_by_reuse(desk):
    desk.edit("sweep.toml", "[problem]", f'[problem]\nscorer = "{sys.executable} -S score.py"')
    desk.write({"score.py": "import os\nprint(5 if os.path.exists('bonus.txt') else 1)"})
    desk.go("-n4")
    desk.write({"bonus.txt": "5"})
    assert [one["mean"] for one in desk.go("-n4", "--reuse")["policies"]] == [5, 5]


@slow
def test_a_referees_data_is_the_games_and_each_bots_is_its_own(empty_desk):
    desk = empty_desk
    sweep = """
        baseline = "a"
        seeds = 4
        ray = false
        problem.referee = "sh referee.sh {p1} {p2}"
        policies.a.command = "sh a.sh"
        policies.b.command = "sh b.sh"
    """
    referee = "k=1; m=$(cat rules$k); echo $(($(echo | $1) % m)) $(($(echo | $2) % m))"
    desk.write({"sweep.toml": sweep, "referee.sh": referee, "rules1": "100", "left1": "5"})
    desk.write({"a.sh": "read x; k=1; cat left$k", "b.sh": "read x; k=1; cat right$k"})
    for weight in "19":
        desk.write({"right1": weight})
        desk.go()
    assert means() == [1, 0]
    desk.write({"rules1": "7"})
    desk.go()
    assert (means(), pairsweep.standings().changed) == ([0], ["rules1"])
    desk.write({"left1": "1"})
    desk.go()
    assert means() == [1]
    assert len(pairsweep.standings().other_runs) == 3


@slow
def test_an_environments_entry_point_is_part_of_the_problem(empty_desk):
    desk = empty_desk
    env = """
        import gymnasium as gym
        class Env(gym.Env):
            action_space = observation_space = gym.spaces.Discrete(2)
            def reset(self, seed=None, options=None): return 0, {}
            def step(self, action): return 0, PRIZE, True, False, {}
    """
    desk.write({"envs.py": 'import gymnasium\ngymnasium.register("Own-v0", entry_point="own:Env")'})
    desk.write({"sweep.toml": AGENT.format("envs:Own-v0").replace("simulator", "gymnasium")})
    desk.write({"a.py": "import own\nact = lambda observation: 0"})
    for prize in "15":
        desk.write({"own.py": env.replace("PRIZE", prize)})
        desk.go()
    assert_apart(desk, "own.py")


def test_answers_beside_the_inputs_are_the_problems_though_their_names_are_alike(desk):
    desk.edit("sweep.toml", "[problem]", '[problem]\nscorer = "sh score.sh {input}"')
    desk.write({"score.sh": 'echo "Score = $(cat ${1%.txt}-best.txt)"'})
    for best in "15":
        desk.write({f"in/000{seed}-best.txt": best if seed else "1" for seed in range(2)})
        desk.go("-n2")
    assert_apart(desk, "in/0001-best.txt")


def test_logs_split_neither_the_problem_nor_a_version(empty_desk):
    log = 'import os\ndef prize(): os.makedirs("logs", exist_ok=True); open("logs/last", "w").close(); return 1'
    agent = 'def act(state):\n    with open("trace.csv", "a") as log: log.write("1")\n    return {}'
    empty_desk.write({"sweep.toml": AGENT.format("sim.py:Game"), "sim.py": log + GAME.format(prize="prize()")})
    for action in (1, 2):
        empty_desk.write({"a.py": agent.format(action)})
        empty_desk.go()
    assert means() == [2, 1]
    assert against("p-1") == 1
    assert means() == [2, 1]
