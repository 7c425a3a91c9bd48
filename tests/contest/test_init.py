import json
import shutil
import tomllib

import pytest

from pairsweep.orchestrator.actions.init.atcoder import read_tools
from pairsweep.orchestrator.actions.init.pahcer import read_pahcer
from pairsweep.orchestrator.actions.init.write import Answers, write_project
from pairsweep.orchestrator.errors import BadInput

HEAD = r"""
[general]
version = "0.3.1"
[problem]
problem_name = "ahc000"
objective = "Min"
score_regex = '(?m)^\s*Score\s*=\s*(?P<score>\d+)\s*$'
[test]
start_seed = 0
end_seed = 3
threads = 0
out_dir = "./pahcer"
"""
FILES = {"stdin": "./tools/in/{SEED04}.txt", "stdout": "./tools/out/{SEED04}.txt", "stderr": "./tools/err/{SEED04}.txt"}
SOLVER = '#include <stdio.h>\nint main() { puts("%d"); fputs("Score = %d\\n", stderr); }'


def step(kind, line, **keys):
    program, *args = line.split()
    keys = {"program": program, "args": args, **keys}
    return f"[[test.{kind}_steps]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


BUILD = "".join(step("compile", line) for line in ("cc -o built main.c", "rm -f ./a.out", "mv ./built ./a.out"))
LAYOUTS = {
    "batch": (
        step("test", "./a.out", **FILES)
        + step("test", "sh vis.sh ./in/{SEED04}.txt ./out/{SEED04}.txt", current_dir="./tools"),
        "0",
    ),
    "interactive": (step("test", "sh tester.sh ../a.out", current_dir="./tools", **FILES), "00"),
    "no scorer": (step("test", "./a.out", **FILES), ""),
}


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_pahcer_repository_compares_the_working_tree_with_head(project, run, commit, layout):
    steps, zeros = LAYOUTS[layout]
    project.write({f"tools/in/{seed:04}.txt": "0" for seed in range(3)})
    project.write(
        {
            "pahcer_config.toml": HEAD + BUILD + steps,
            "main.c": SOLVER % (5, 5),
            "tools/vis.sh": 'echo "Score = $(cat $2)$(cat $1)"',
            "tools/tester.sh": 'read zero; echo "Score = $("$@")0$zero" >&2',
            ".gitignore": "a.out\nrun\nclean",
        }
    )
    commit()
    write_project(project.path, Answers(time_limit="60"))
    project.write({"main.c": SOLVER % (4, 4)})
    expected = {("previous", int(f"5{zeros}")), ("current", int(f"4{zeros}"))}
    assert tomllib.loads((project.path / "sweep.toml").read_text())["ray"] is False
    assert "without Ray" in (project.cli("run", "--out", "run").stderr if layout == "batch" else run())
    assert {(row["policy"], row["score"]) for row in project.rows()} == expected
    if layout == "batch":
        commit()
        assert "previous is HEAD~1" in run("clean")
        assert {(row["policy"], row["score"]) for row in project.rows("clean")} == expected


def test_a_generator_is_set_up_beside_the_inputs_for_a_holdout(project):
    project.write({"tools/in/0000.txt": "1", "tools/gen.py": "", "tools/vis.py": "", "main.py": ""})
    assert read_tools(project.path, None).problem["generator"] == "python3 tools/gen.py {seeds}"


def test_cargo_run_steps_become_a_build_and_a_binary(project):
    vis = step("test", "cargo run --bin vis --release ./in/{SEED04}.txt ./out/{SEED04}.txt", current_dir="./tools")
    project.write({"pahcer_config.toml": HEAD + step("test", "./a.out", **FILES) + vis})
    problem = read_pahcer(project.path).problem
    assert problem["scorer"] == "tools/target/release/vis {input} {output}"
    assert problem["build"] == ["cd tools && cargo build --bin vis --release"]


def test_steps_that_build_the_tester_belong_to_the_problem(project):
    tools = step("compile", "cargo build --release --bin tester", current_dir="./tools")
    tools += step("compile", "rm -f ./tester") + step("compile", "mv ./tools/target/release/tester ./tester")
    project.write({"pahcer_config.toml": HEAD + BUILD + tools + step("test", "./tester python3 main.py", **FILES)})
    contest = read_pahcer(project.path)
    assert (contest.command, contest.problem["judge"]) == ("python3 main.py", "./tester {command}")
    assert len(contest.build) == len(contest.problem["build"]) == 3 and "tester" not in str(contest.build)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_an_atcoder_folder_needs_two_answers_and_no_git(project, run):
    project.copy_example("contest")
    for name in ("sweep.toml", "anneal.cpp"):
        (project.path / name).unlink()
    assert "--time-limit" in project.cli("init", status=2).stderr
    assert "--objective" in project.cli("init", "--time-limit", "60s", status=2).stderr
    project.cli("init", "--time-limit", "60s", "--objective", "min")
    run()
    assert [row["status"] for row in project.rows()] == ["ok"] * 100


@pytest.mark.parametrize("template", [[], ["--template", "simulator"], ["--template", "gymnasium"]], ids=str)
def test_each_template_runs(project, template):
    project.cli("init", *template)
    assert project.run()["comparisons"][0]["verdict"] == "better"


def test_init_never_overwrites(project):
    project.write({"policies.py": "mine"})
    assert "never overwrites" in project.cli("init", status=2).stderr
    assert [path.name for path in project.path.iterdir()] == ["policies.py"]


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.parametrize("name", ["contest", "interactive"])
def test_the_examples_run(project, run, name):
    project.copy_example(name)
    text = (project.path / "sweep.toml").read_text()
    seeds = tomllib.loads(text)["seeds"]
    project.write({"sweep.toml": text.replace(f"seeds = {seeds}", "seeds = 3\ngrace = 9").replace('"2s"', '"60s"')})
    run()
    assert [row["status"] for row in project.rows()] == ["ok"] * 6


@pytest.mark.parametrize(("size", "kept"), [("10", True), ("1000", False)])
def test_a_generator_must_reproduce_the_inputs_that_exist(project, capsys, size, kept):
    generator = "import os, sys\nos.mkdir('in')\nprint(10, open(sys.argv[1]).read(), file=open('in/0000.txt', 'w'))"
    project.write({f"tools/in/{seed:04}.txt": f"{size} {seed}\r\n" for seed in range(3)})
    project.write({"tools/gen.py": generator, "tools/vis.py": "", "main.py": ""})
    write_project(project.path, Answers(time_limit="2", objective="max"))
    assert ("generator" in tomllib.loads((project.path / "sweep.toml").read_text())["problem"]) == kept
    assert ("does not reproduce tools/in/0000.txt" in capsys.readouterr().err) != kept


def test_steps_for_windows_are_translated_or_named(project):
    steps = step("test", r".\a.exe", stdin=r".\in\{SEED04}.txt") + step("test", r"py -3 tools\vis.py")
    project.write({"pahcer_config.toml": HEAD + step("compile", "g++.exe main.cpp") + steps})
    contest = read_pahcer(project.path)
    assert (contest.build, contest.command) == (["g++ main.cpp"], "./a.out")
    assert (contest.problem["input"], contest.problem["scorer"]) == ("in/{seed:04}.txt", "python3 tools/vis.py")
    project.write({"pahcer_config.toml": HEAD + step("compile", "powershell.exe -Command rm") + steps})
    with pytest.raises(BadInput, match=r"only Windows can run powershell\.exe"):
        read_pahcer(project.path)
