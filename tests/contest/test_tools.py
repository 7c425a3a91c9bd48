"""How real contests' generators, scorers and judges behave. Each seed of a sweep stands for one case."""

import re

import pytest

from pairsweep.orchestrator.errors import BadInput, Stopped
from pairsweep.orchestrator.freeze.freeze import Request, freeze


def sweep(problem, seeds, command="sh solver.sh {seed}", top=""):
    return f"""
objective = "min"
baseline = "a"
seeds = {seeds}
deadline = "60s"
{top}
[problem]
{problem}
[policies.a]
command = '''{command}'''
"""


def outcomes(project, **options):
    return [(row["status"], row["score"]) for row in project.rows(**options)]


def test_a_scorer_decides_and_its_zero_is_invalid(project, run):
    project.write(
        {
            "sweep.toml": sweep('input = "in/{seed:04}.txt"\nscorer = "sh vis.sh {input} {output}"', 6),
            "solver.sh": 'cat; echo "Score = 999" >&2',
            "vis.html": "the user's own",
            "vis.sh": """
                [ "$(cat vis.html)" = "the user's own" ] || exit 9
                echo page > vis.html
                case $(cat "$2") in
                  valid) echo "Score = 42";;
                  stdout) echo "Out of range"; echo "Score = 0";;
                  stderr) echo "Too long" >&2; echo "Score = 0";;
                  old) echo 17;;
                  huge) echo "Score = 9007199254740993";;
                  negative) echo "Score = -5";;
                esac
            """,
        }
    )
    cases = ["valid", "stdout", "stderr", "old", "huge", "negative"]
    project.write({f"in/{seed:04}.txt": case for seed, case in enumerate(cases)})
    run()
    rows = project.rows()
    assert outcomes(project) == [("ok", 42), *[("invalid", None)] * 2, ("ok", 17), ("ok", 2**53), ("ok", -5)]
    assert "Out of range" in rows[1]["fail_reason"] and "Too long" in rows[2]["fail_reason"]
    assert (rows[0]["output"], rows[1]["output"], rows[4]["score_remainder"]) == (None, b"stdout", 1)
    assert (project.path / "vis.html").read_text() == "the user's own"


def test_an_invalid_answer_never_wins_when_minimising(project):
    policies = '[policies.b]\ncommand = "echo 0"'
    project.write({"sweep.toml": sweep('scorer = "sed s/^/Score=/"', 30, "echo 5") + policies})
    assert project.run()["comparisons"][0]["verdict"] != "better"
    assert set(outcomes(project, policy="b")) == {("invalid", None)}


@pytest.mark.parametrize("judge", ["sh tester.sh", "sh old.sh {input} {command}"])
def test_an_atcoder_tester_wraps_the_solver(project, run, judge):
    project.write(
        {
            "sweep.toml": sweep(f'generator = "echo {{seed}}"\njudge = "{judge}"', 5, "sh solver.sh"),
            "old.sh": 'exec sh tester.sh "$2" < "$1"',
            "tester.sh": """
                read case
                if [ $case = 4 ]; then yes $case | "$@"; exec kill -PIPE $$; fi
                answer=$(echo $case | "$@") || exit 1
                echo "$answer"
                if [ "$answer" = fine ]; then echo "Score = 7" >&2; else echo "Wrong move\nScore = 0" >&2; fi
            """,
            "solver.sh": """
                read case
                echo "Score = 999\n[DATA] N = $case" >&2
                case $case in 0) echo fine;; 1) echo "Score = 1";; 2) exit 3;; *) kill -SEGV $$;; esac
            """,
        }
    )
    run()
    assert outcomes(project) == [("ok", 7), ("invalid", None), ("error", None), *[("crash", None)] * 2]
    assert "invalid_scores: Wrong move" in project.rows()[1]["fail_reason"]
    assert [row["metrics"] for row in project.rows()] == [[("N", seed)] for seed in range(5)]


def test_a_topcoder_tester_needs_no_inputs_and_its_own_cpu_is_not_the_solvers(project, run):
    judge = """judge = 'sh tester.sh -exec "{command}" -seed {seed}'"""
    project.write(
        {
            "sweep.toml": sweep(judge, 2, "sh solver.sh {word}", 'budgets = ["30ms"]') + 'params = { word = "a b" }',
            "tester.sh": """
                i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done
                [ "$($2)" = "a b/a b/0" ] && echo "Score = 1.2345678E7, RunTime = 45 ms" || echo "Bad\nScore = -1.0"
            """,
            "solver.sh": 'echo "$1/$word/$PAIRSWEEP_SEED"; echo "Score = 3" >&2',
        }
    )
    run()
    assert outcomes(project) == [("ok", 12345678), ("invalid", None)]


def test_without_a_scorer_zero_and_negative_are_scores(project, run):
    solver = 'case $1 in 0) echo "Score = 0";; 1) echo "Score = -1" >&2;; 2) echo 2.5;; 3) echo Score=nan;; esac'
    project.write({"sweep.toml": sweep("", 5), "solver.sh": solver})
    run()
    assert outcomes(project) == [("ok", 0), ("ok", -1), ("ok", 2.5), ("invalid", None), ("invalid", None)]


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        ('scorer = "echo Usage: vis input output"', 'printed no "Score = N" line'),
        ('judge = "echo Usage: tester"', "without starting the solver"),
        ('judge = "echo Score = 0"', "without starting the solver"),
        ('judge = "echo Score = 7"', "without starting the solver"),
        ("""judge = "sh -c '$0; kill -SEGV $$'" """, "was killed by SIGSEGV"),
        ("""judge = "sh -c '$0; exit 1'" """, "the judge `sh -c '$0; exit 1'` exited with status 1"),
        ('scorer = "false"', "invalid_exits = [1]"),
        ('generator = "true"', "made no input"),
    ],
)
def test_a_broken_tool_stops_the_run_and_blames_no_policy(project, run, problem, message):
    project.write({"sweep.toml": sweep(problem, 3, "echo Score = 5")})
    with pytest.raises(Stopped, match=re.escape(message)):
        run()
    assert project.rows() == []


def test_a_stopped_run_exits_with_1(project):
    project.write({"sweep.toml": sweep('scorer = "true"', 1, "true")})
    assert "not counted against a policy" in project.cli("run", "--no-ray", status=1).stderr


def test_a_judge_that_becomes_the_solver_does_not_take_the_blame_for_its_crash(project, run):
    project.write({"sweep.toml": sweep('judge = "env"', 1), "solver.sh": "kill -SEGV $$"})
    run()
    assert outcomes(project) == [("crash", None)]


def test_invalid_exits_makes_a_checkers_status_a_rejection(project, run):
    project.write({"sweep.toml": sweep('scorer = "false"\ninvalid_exits = 1', 1, "true")})
    run()
    assert outcomes(project) == [("invalid", None)]


def test_the_generator_runs_once_for_each_missing_input_and_spares_the_users(project, run):
    problem = f'input = "in/{{seed:04}}.txt"\ngenerator = "sh gen.sh {{seeds}} {project.path}/calls"'
    project.write(
        {
            "sweep.toml": sweep(problem, 4, "cat") + '[policies.b]\ncommand = "cat {input}"',
            "gen.sh": 'cat $1 >> $2; mkdir -p in; echo "Score = 1$(cat $1)" > in/0000.txt',
            "in/0000.txt": "Score = 5",
        }
    )
    run()
    assert [row["score"] for row in project.rows()] == [5, 11, 12, 13] * 2
    assert (project.path / "calls").read_text().split() == ["1", "2", "3"]
    assert (project.path / "in/0000.txt").read_text() == "Score = 5"


@pytest.mark.parametrize(
    ("problem", "command", "message"),
    [
        ('input = "in/{seed}.txt"', "cat", "in/0.txt (seed 0) is missing"),
        ("", "./a.out", "policies.a.command: there is no file ./a.out"),
        ("", "python3 sool.py", "policies.a.command: there is no file sool.py"),
        ("", "./sweep.toml", "is text with no #! line"),
        ("", "cat < in.txt", 'no shell runs this line, so "<" cannot work'),
        ("", "echo {sed}", 'unknown placeholder {sed}. Did you mean "seed"?'),
        ("score_pattern = 'Score'", "true", "needs a group"),
    ],
)
def test_mistakes_are_refused_before_a_run_exists(project, problem, command, message):
    project.write({"sweep.toml": sweep(problem, 3, command)})
    with pytest.raises(BadInput, match=re.escape(message)):
        freeze(Request.from_file(project.path))
