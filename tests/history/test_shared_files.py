"""A file is the policy's alone only if the problem does not open it: as it is traced, or else played apart."""

import pytest
from project import needs_tracing

import pairsweep

slow = pytest.mark.slow
SWEEP = 'baseline = "a"\nseeds = 4\nray = false\n'
COMMAND = SWEEP + 'policies.a.command = "sh a.sh"\n'
JUDGED = COMMAND + 'problem.judge = "sh judge.sh {command}"'
# Reads rules.txt, and does not name it.
RULES = "$(cat r*s.txt)"
JUDGE = f'echo "Score = $(($($1) * {RULES}))"'
AGENT = SWEEP + 'problem.simulator = "sim.py:Game"\npolicies.a.agent = "a.py:act"'
WORLD = """
import glob, io
class Game:
    def initial(self, chance): return 0
    def actions(self, state): return [1, 2]
    def step(self, state, action, chance): return state, action * int(io.FileIO("rul" + "es.txt").read()), True
"""
REFEREE = {
    "sweep.toml": COMMAND + 'policies.b.command = "sh b.sh"\nproblem.referee = "sh referee.sh {p1} {p2}"',
    "referee.sh": f"echo $(($(echo | $1) % {RULES})) $(($(echo | $2) % {RULES}))",
    "a.sh": "read x; echo 1",
    "b.sh": "read x; name=rules; cat $name.txt",
}


def means():
    return [one.mean for one in pairsweep.standings().versions]


@pytest.mark.parametrize(
    "files",
    [
        pytest.param({"a.sh": "name=rules; cat $name.txt"}, id="judge"),
        pytest.param({"a.sh": "UNTRACED; name=rules; cat $name.txt"}, id="untraced"),
        pytest.param(REFEREE | {"a.sh": "UNTRACED; read x; echo 1"}, id="untraced referee", marks=slow),
        pytest.param({"a.sh": "cat rules.txt"}, id="named in a script", marks=slow),
        pytest.param({"a.sh": "cat TOP/rules.txt"}, id="by an absolute path", marks=slow),
        pytest.param({"sweep.toml": JUDGED.replace("sh a.sh", "cat rules.txt")}, id="on its line", marks=slow),
        pytest.param(
            {"sweep.toml": COMMAND + 'problem.scorer = "sh s.sh"', "s.sh": f"echo {RULES}", "a.sh": "cat rules.txt"},
            id="scorer",
            marks=slow,
        ),
        pytest.param(
            {"a.sh": "cat rules.txt", "judge.sh": f"[ $PAIRSWEEP_SEED = 2 ] && {JUDGE} || echo Score = $($1)"},
            id="on one seed",
            marks=slow,
        ),
        pytest.param(REFEREE, id="referee", marks=slow),
        pytest.param({"sweep.toml": AGENT, "a.py": "act = lambda s: len(open('rules.txt').read())"}, id="world"),
        pytest.param(
            {"sweep.toml": AGENT, "a.py": "import io\nact = lambda s: len(io.FileIO(f'rules.{\"txt\"}').read())"},
            id="both natively",
            marks=slow,
        ),
    ],
)
def test_a_file_that_both_read_is_the_problems_though_only_the_policy_names_it(empty_desk, files):
    desk = empty_desk
    desk.write({"sweep.toml": JUDGED, "judge.sh": JUDGE, "sim.py": WORLD})
    for name, text in files.items():
        desk.write({name: text.replace("TOP", str(desk.path)).replace("UNTRACED", desk.untraceable())})
    for rules in "27":
        desk.write({"rules.txt": rules})
        desk.go()
    standings = pairsweep.standings()
    assert (standings.other_runs, standings.changed) == (["runs/p-1"], ["rules.txt"])


@pytest.mark.parametrize(
    "solver",
    [
        "cat *.npy",
        pytest.param("cat w.npy", marks=slow),
        pytest.param("[ $PAIRSWEEP_SEED = 3 ] && echo $((4 * $(cat *.npy) - 3)) || echo 1", marks=slow),
    ],
)
@pytest.mark.parametrize("traced", [pytest.param(True, marks=needs_tracing), False])
def test_a_solvers_own_weights_make_versions_of_one_problem_and_are_looked_into_once(empty_desk, solver, traced):
    desk = empty_desk
    if not traced:
        solver = f"{desk.untraceable()}; {solver}"
    desk.write({"sweep.toml": JUDGED, "judge.sh": f"w=1; {JUDGE}", "rules.txt": "10", "a.sh": solver})
    said = []
    for weight in "12":
        desk.write({"w.npy": weight})
        said.append("apart from its policy" in desk.cli("run", "-j1").output)
    assert said == [not traced, False]
    assert means() == [20, 10]


@slow
def test_a_judges_file_with_a_short_name_is_not_the_solvers(empty_desk):
    desk = empty_desk
    desk.write({"sweep.toml": JUDGED, "judge.sh": 'echo "Score = $(($($1) * $(cat *.npy)))"', "a.sh": "w=3; echo $w"})
    for factor in "12":
        desk.write({"w.npy": factor})
        desk.go()
    assert pairsweep.standings().changed == ["w.npy"]


@slow
def test_a_file_counts_for_both_if_the_judge_cannot_be_played_apart_unless_the_sweep_names_it(empty_desk):
    desk = empty_desk
    judge = '$1; echo "Score = $(cat answer)"'
    desk.write({"sweep.toml": JUDGED, "judge.sh": judge, "a.sh": f"{desk.untraceable()}; cat *.npy > answer"})
    for weight in "12":
        desk.write({"w.npy": weight})
        desk.go()
    assert means() == [2]
    desk.edit("sweep.toml", "sh a.sh", "sh a.sh w.npy")
    for weight in "34":
        desk.write({"w.npy": weight})
        desk.go()
    assert means()[:2] == [4, 3]


@needs_tracing
@pytest.mark.parametrize(
    "files",
    [
        {"judge.sh": f"[ $PAIRSWEEP_SEED = 34 ] && {JUDGE} || echo Score = $($1)", "a.sh": "cat rules.txt"},
        {
            "sweep.toml": AGENT,
            "sim.py": WORLD.replace("return 0", "return next(CALLS)").replace("action *", "state == 60 and")
            + "CALLS = iter(range(999))",
            "a.py": "act = lambda s: len(open('rules.txt').read())",
        },
    ],
    ids=["judge", "world"],
)
def test_a_file_that_the_problem_opens_on_one_seed_of_many_is_the_problems(empty_desk, files):
    desk = empty_desk
    desk.write({"sweep.toml": JUDGED} | files)
    for rules in "27":
        desk.write({"rules.txt": rules})
        desk.go("-n", 100)
    assert pairsweep.standings().changed == ["rules.txt"]
