"""An earlier version plays with its own data, in today's world."""

import pytest

import pairsweep
from pairsweep.orchestrator.errors import BadInput, Stopped

SIMULATOR = """
    def prize():
        return int(open(f"level{1}.txt").read())
    class Game:
        def initial(self, chance): return prize()
        def actions(self, state): return [1, 2]
        def step(self, state, action, chance): return state, action * (state + prize()), True
"""
AGENT = 'baseline = "a"\nseeds = 8\nray = false\nproblem.simulator = "sim.py:Game"\npolicies.a.agent = "{}"'


def against(version):
    return pairsweep.run(against=version, workers=1, quiet=True).comparison


def test_a_world_reads_todays_files_whichever_version_plays(empty_desk):
    desk = empty_desk
    desk.write({"sim.py": SIMULATOR, "sweep.toml": AGENT.format("a.py:act")})
    desk.write({"a.py": "act = lambda state: 2", "level1.txt": "1"})
    desk.commit()
    desk.go()
    desk.write({"a.py": "act = lambda state: 1", "level1.txt": "10"})
    desk.go()
    assert [one.mean for one in pairsweep.standings().versions] == [20]
    assert against("p-1").mean_diff == against("HEAD").mean_diff == -20


def test_a_planner_is_not_left_to_plan_in_an_old_world(empty_desk):
    desk = empty_desk
    planner = "def act(state, ctx):\n    ctx.step(state, 1)\n    return 1"
    desk.write({"sim.py": SIMULATOR, "sweep.toml": AGENT.format("a.py:act"), "level1.txt": "1"})
    desk.write({"a.py": planner})
    desk.commit()
    assert against("HEAD").mean_diff == 0
    desk.write({"level1.txt": "10"})
    with pytest.raises(Stopped, match=r"sim\.py opened .*level1\.txt differs"):
        against("HEAD")


def test_a_version_is_not_played_with_todays_weights(empty_desk):
    desk = empty_desk
    weights = desk.path.parent / "w1"
    desk.write({"p.py": f"run = lambda seed: seed + int(open(f'{weights.parent}/w{{1}}').read())"})
    desk.write({"sweep.toml": 'baseline = "a"\nseeds = 8\nray = false\npolicies.a.rollout = "p.py:run"'})
    weights.write_text("5")
    desk.go()
    assert against("p-1").mean_diff == 0
    weights.write_text("-5")
    with pytest.raises(BadInput, match=r"p-1 cannot be played again: it opens .*w1, which is not as it was"):
        against("p-1")


def test_a_solver_keeps_to_its_data_and_a_scorers_data_is_the_problems(desk):
    scorer = 'read answer; read n m < "$1"; name=gain; echo "Score = $((answer * $(cat $name.txt)))"'
    solver = "read n m; name=weights; echo $((n + $(cat ../$name.txt)))"
    desk.edit("sweep.toml", "[problem]", '[problem]\nscorer = "sh score.sh {input}"')
    desk.write({"score.sh": scorer, "old.sh": "echo 1", "new.sh": solver, "gain.txt": "1", "../weights.txt": "5"})
    desk.go()
    desk.write({"new.sh": f"{solver} # tidied", "in/0003.txt": "70 1"})
    assert against("p-1").mean_diff == 0
    assert not pairsweep.standings().other_runs
    desk.write({"gain.txt": "9"})
    assert against("p-1").mean_diff == 0
    assert sorted(pairsweep.standings().other_runs) == ["runs/p-1", "runs/p-2"]
    desk.write({"../weights.txt": "6"})
    with pytest.raises(BadInput, match=r"p-1 cannot be played again: it opens .*weights\.txt"):
        against("p-1")
