"""What a program opens outside its project is part of it, though nothing in the project says where that is."""

import os
import shutil
import subprocess
import sys
import venv

import pytest
from project import needs_tracing

import pairsweep
from pairsweep.orchestrator.errors import PairsweepError

pytestmark = needs_tracing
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


def file_on_one_late_seed(desk, score):
    desk.write({"../far/.away/endgame.bin": f"{score * 6}"})
    desk.write({"new.sh": "[ $PAIRSWEEP_SEED = 5 ] && far || echo 0"})
    install(desk, "far", f'cat "$(echo {str(desk.path.parent)[::-1]} | rev)"/f*/.a*/e*')


def relinked_program(desk, score):
    install(desk, f"engine-{score}", f"echo {score}")
    (desk.path.parent / "bin/engine").unlink(missing_ok=True)
    (desk.path.parent / "bin/engine").symlink_to(f"engine-{score}")


def own_interpreter(desk, score):
    compile_to(desk, "../bin/tongue", f'#include <cstdio>\nint main() {{ puts("{score}"); }}')
    desk.write({"../bin/engine": f"#!{desk.path.parent}/bin/tongue"})
    (desk.path.parent / "bin/engine").chmod(0o755)


def means(report):
    return {policy["policy"]: policy["mean"] for policy in report["policies"]}


@pytest.mark.parametrize(
    "make",
    [
        script_on_path,
        engine_of_a_python_policy,
        editable_package,
        file_on_one_late_seed,
        pytest.param(relinked_program, marks=pytest.mark.slow),
        pytest.param(own_interpreter, marks=[needs_compiler, pytest.mark.slow]),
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
    assert sorted(version.mean for version in pairsweep.standings().versions) == [1, 5, 130]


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
    "look",
    ["cat {top}/ne$(echo w) 2>/dev/null || echo 5", "[ -f {top}/new ] && echo 9 || echo 5", "ls {top} | wc -l"],
)
def test_a_file_that_it_would_find_now_is_a_change(desk, look):
    desk.write({"../store/old": "", "new.sh": look.format(top=desk.path.parent / "store")})
    desk.go()
    desk.write({"../store/new": "9"})
    assert "store/" in desk.refusal("confirm")


@pytest.mark.parametrize("when", ["as a command", "in a rollout", "at import"])
def test_a_set_uid_program_keeps_its_privilege(desk, when):
    asking = ["sh", "-c", f"{desk.untraceable()}; grep NoNewPrivs /proc/self/status | cut -f2"]
    score = f"int(__import__('subprocess').check_output({asking}))"
    python = f"play = lambda seed: {score}" if when == "in a rollout" else f"S = {score}\nplay = lambda seed: S"
    desk.write({"new.sh": asking[2], "new.py": python})
    if when != "as a command":
        desk.write({"sweep.toml": SWEEP.replace('command = "{}"', 'rollout = "new.py:play"')})
    desk.go("--out", "run")
    assert [row["score"] for row in desk.rows(policy="new")] == [int(subprocess.check_output(asking))] * 6


def test_an_untraced_command_is_held_to_its_scores(desk):
    install(desk, "engine", f"{desk.untraceable()}; echo 5")
    desk.go()
    install(desk, "engine", f"{desk.untraceable()}; echo 6")
    assert "new no longer repeats" in desk.refusal("confirm")


def test_an_untraced_command_counts_the_files_that_it_spells_but_not_its_log(desk):
    top = desk.path.parent
    desk.write({"../w": "5", "../log": "begun", "new.sh": f"{desk.untraceable()}; echo >> {top}/log; cat {top}/w"})
    desk.go()
    desk.write({"../w": "6"})
    said = desk.refusal("confirm")
    assert "/w changed" in said and "log" not in said.replace(str(top), "")


def test_an_installed_python_is_no_part_of_it(desk):
    desk.write({"../other/pyvenv.cfg": "", "../other/bin/value": "5"})
    install(desk, "engine", f'cd "$(dirname "$0")"/..; cat other/bin/value; {sys.executable} -c "import json"')
    desk.go("--out", "run")
    record = next((desk.path / "run").glob("reads*")).read_text()
    assert "engine" in record and "value" not in record and "json" not in record


def test_a_signal_fails_no_call_that_waits_to_be_heard(desk):
    policy = """
        import os, signal
        def play(seed):
            signal.signal(signal.SIGALRM, lambda *_: None)
            signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
            return sum(len(list(os.walk("../bin"))) for _ in range(300))
    """
    script_on_path(desk, 5)
    desk.write({"new.py": policy, "sweep.toml": SWEEP.replace('command = "{}"', 'rollout = "new.py:play"')})
    assert means(desk.go())["new"] == 300


def test_a_program_that_fails_over_an_interrupted_call_is_played_untraced(desk):
    filters = "grep Seccomp_filters /proc/self/status"
    usual = subprocess.run(filters, shell=True, capture_output=True, text=True).stdout.strip()
    failing = "{ echo 'exec: engine: Interrupted system call' >&2; exit 126; }"
    desk.write({"new.sh": f'[ "$({filters})" = "{usual}" ] || {failing}; echo 5'})
    desk.go("--out", "run")
    assert [row["score"] for row in desk.rows(policy="new")] == [5] * 6
