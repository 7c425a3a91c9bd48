"""What a program opens outside its project is part of it, though nothing in the project says where that is."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

import pairsweep
from pairsweep.orchestrator.errors import PairsweepError
from pairsweep.workers.system.seccomp import can_trace

pytestmark = pytest.mark.skipif(not can_trace(), reason="the system refuses to trace")
needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
SWEEP = 'baseline = "old"\nseeds = 6\nray = false\npolicies.old.command = "sh old.sh"\npolicies.new.command = "{}"\n'
JUDGE = {"judge.sh": 'echo "Score = $(( $("$1" </dev/null) + $(bonus) ))" >&2'}


@pytest.fixture
def desk(empty_desk, monkeypatch):
    empty_desk.write({"old.sh": "echo 1", "sweep.toml": SWEEP.format("sh new.sh"), "new.sh": "engine"})
    monkeypatch.setenv("PATH", f"{empty_desk.path.parent / 'bin'}:{os.environ['PATH']}")
    return empty_desk


def install(desk, name, script):
    desk.write({f"../bin/{name}": f"#!/bin/sh\n{script}\n"})
    (desk.path.parent / "bin" / name).chmod(0o755)


def compile_to(desk, target, source, *options):
    (desk.path / target).parent.mkdir(exist_ok=True)
    subprocess.run(["g++", "-xc++", "-", "-o", target, *options], input=source, text=True, cwd=desk.path, check=True)


def script_on_path(desk, score):
    install(desk, "engine", f"echo {score}")


def engine_of_a_python_policy(desk, score):
    script_on_path(desk, score)
    policy = 'import subprocess\ndef play(seed):\n    return int(subprocess.check_output("engine", shell=True))'
    desk.write({"new.py": policy, "sweep.toml": SWEEP.replace('command = "{}"', 'rollout = "new.py:play"')})


def static_program_on_path(desk, score):
    compile_to(desk, "../bin/engine", f'#include <cstdio>\nint main() {{ puts("{score}"); }}', "-static")


def shared_library(desk, score):
    library = desk.path.parent / "lib"
    compile_to(desk, "../lib/libvalue.so", f"int value() {{ return {score}; }}", "-shared", "-fPIC")
    if not (desk.path / "solver").exists():
        source = '#include <cstdio>\nint value();\nint main() { printf("%d\\n", value()); }'
        compile_to(desk, "solver", source, f"-L{library}", "-lvalue", f"-Wl,-rpath,{library}")
        desk.write({"sweep.toml": SWEEP.format("./solver")})


def editable_package(desk, score):
    top = desk.path.parent
    desk.write({"../src/mine/__init__.py": f"VALUE = {score}"})
    if not (top / "python").exists():
        venv.create(top / "python", symlinks=True)
        next(top.glob("python/lib/*/site-packages")).joinpath("mine.pth").write_text(str(top / "src"))
        install(desk, "its-python", f'exec {top}/python/bin/python "$@"')
        desk.write({"new.sh": "its-python solver.py", "solver.py": "import mine\nprint(mine.VALUE)"})
        subprocess.run([top / "python/bin/python", "-m", "compileall", "-q", top / "src"], check=True)


def means(report):
    return {policy["policy"]: policy["mean"] for policy in report["policies"]}


@pytest.mark.parametrize(
    "make",
    [
        script_on_path,
        engine_of_a_python_policy,
        editable_package,
        pytest.param(shared_library, marks=needs_compiler),
        pytest.param(static_program_on_path, marks=[needs_compiler, pytest.mark.slow]),
    ],
)
def test_a_change_to_what_it_loads_makes_a_new_version(desk, make):
    make(desk, 5)
    desk.go()
    assert "6 seeds of old and new" in desk.cli("run", "-j1", "--reuse").output
    make(desk, 130)
    assert "changed" in desk.refusal("confirm", "runs/p-1")
    assert means(desk.go("--reuse")) == {"old": 1, "new": 130}
    assert [version.mean for version in pairsweep.standings().versions] == [130, 5, 1]


def test_a_change_during_the_run_stops_it(desk):
    script_on_path(desk, 5)
    desk.write({"new.sh": 'engine; if [ $PAIRSWEEP_SEED = 3 ]; then echo "# edited" >> "$(command -v engine)"; fi'})
    with pytest.raises(PairsweepError, match="engine changed"):
        desk.go()


def test_under_a_judge_the_solvers_program_is_told_from_the_judges(desk):
    desk.write(JUDGE | {"sweep.toml": SWEEP.format("sh new.sh") + 'problem.judge = "sh judge.sh"'})
    install(desk, "bonus", "echo 100")
    script_on_path(desk, 5)
    desk.go()
    script_on_path(desk, 13)
    again = desk.cli("run", "-j1", "--reuse").output
    assert "seeds of old from" in again
    assert [version.mean for version in pairsweep.standings().versions] == [113, 105, 101]
    install(desk, "bonus", "echo 2000")
    assert means(desk.go("--reuse")) == {"old": 2001, "new": 2013}
    assert [version.mean for version in pairsweep.standings().versions] == [2013, 2001]


def test_a_bots_program_is_part_of_it(desk):
    referee = 'echo "$("$1" </dev/null) $("$2" </dev/null)"'
    sweep = SWEEP.format("sh new.sh") + 'problem.referee = "sh referee.sh {p1} {p2}"'
    desk.write({"referee.sh": referee, "sweep.toml": sweep})
    script_on_path(desk, 5)
    desk.go()
    script_on_path(desk, 0)
    assert "engine changed" in desk.refusal("confirm", "runs/p-1")


@pytest.mark.parametrize(
    ("setting", "harm"),
    [
        ('budgets = ["5s"]', "exit 1"),
        ('budgets = ["5s"]', "{ echo 1; exit; }"),
        ('deadline = "2s"', "{ for n in $(seq 1000); do : </dev/null; done; sleep 60; }"),
        ("", "{ privileged -c :; exit 1; }"),
    ],
)
def test_a_rollout_that_tracing_may_have_harmed_is_void_however_it_ends(desk, setting, harm):
    filters = "grep Seccomp_filters /proc/self/status"
    usual = subprocess.run(filters, shell=True, capture_output=True, text=True).stdout.strip()
    if not usual:
        pytest.skip("the system does not count a process's filters")
    script_on_path(desk, 5)
    privileged = desk.path.parent / "bin/privileged"
    shutil.copy("/bin/sh", privileged)
    privileged.chmod(0o4755)
    solver = f'[ "$({filters})" = "{usual}" ] || {harm}; echo 5'
    desk.write({"new.sh": solver, "sweep.toml": SWEEP.format("sh new.sh") + setting})
    desk.go("--out", "run")
    assert [row["score"] for row in desk.rows(policy="new")] == [5] * 6


def test_another_traced_rollout_that_fails_gets_no_second_chance(desk):
    desk.write({"new.sh": 'mkdir "$CALLS" && exit 1; echo 5'})
    desk.go("--out", "run")
    assert sorted(row["status"] for row in desk.rows(policy="new")) == ["error"] + ["ok"] * 5


def test_an_installed_python_is_no_part_of_it(desk):
    desk.write({"../other/pyvenv.cfg": "", "../other/bin/value": "5"})
    install(desk, "engine", f'cd "$(dirname "$0")"/..; cat other/bin/value; {sys.executable} -c "import json"')
    desk.go("--out", "run")
    record = next((desk.path / "run").glob("reads*")).read_text()
    assert "engine" in record and "value" not in record and "json" not in record
