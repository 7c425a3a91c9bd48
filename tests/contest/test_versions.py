"""Builds, snapshots, revisions and reuse."""

import os
import shutil
import signal
from dataclasses import replace

import pytest
from project import wait_for

from pairsweep.orchestrator.actions.confirm import confirmation
from pairsweep.orchestrator.actions.run import PoolChoice, resume
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.freeze import Request, freeze
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.system.machine import usable_cores

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
SOLVER = '#include <stdio.h>\nint main() { puts("Score = %d"); }'
PAIR = """
    baseline = "old"
    seeds = 4
    ray = false
    [policies.old]
    rev = "HEAD"
    {policy}
    [policies.new]
    {policy}
"""
COMPILED = PAIR.format(policy='build = "cc -o solver main.c"\n    command = "./solver"')


def scores(project, run="run"):
    return {(row["policy"], row["score"]) for row in project.rows(run)}


def refusal(project):
    with pytest.raises(BadInput) as refused:
        freeze(Request.from_file(project.path))
    return str(refused.value)


@needs_cc
def test_a_revision_is_built_once_apart_from_the_working_tree(project, run, git, commit):
    project.write({"sweep.toml": COMPILED, "main.c": SOLVER % 1, ".gitignore": "solver\nrun*"})
    commit()
    assert "old and new have identical code" in run("run0")
    project.write({"main.c": SOLVER % 2})
    said = run()
    assert scores(project) == {("old", 1), ("new", 2)}
    assert "Building policies.old" not in said and "identical" not in said
    assert git("status", "--porcelain", "--", ":!*ledger*") == b" M main.c\n"


@needs_cc
def test_a_compile_error_is_shown_as_such_and_is_not_cached(project, commit):
    project.write({"sweep.toml": COMPILED, "main.c": "int main() { return oops; }"})
    commit()
    for said in (refusal(project), project.cli("run", status=2).stderr):
        assert "the build failed" in said and "oops" in said and "Traceback" not in said


def test_two_builds_of_one_file_are_refused(project):
    tables = "".join(f'[policies.{name}]\nbuild = "cp {name} out"\ncommand = "./out"\n' for name in "ab")
    project.write({"sweep.toml": f'baseline = "a"\nseeds = 2\nray = false\n{tables}'})
    project.write({name: f"#!/bin/sh\necho {name}" for name in "ab"})
    assert "overwrites out" in refusal(project)


def test_an_old_python_policy_gets_its_own_modules_and_todays_untracked_data(project, run, commit):
    project.write(
        {
            "sub/sweep.toml": PAIR.format(policy='rollout = "policy.py:run"'),
            "sub/policy.py": """
                import importlib.util, settings
                def run(seed):
                    fresh = 100 if importlib.util.find_spec("fresh") else 0
                    return settings.BASE + int(open("data/w.txt").read()) + fresh
            """,
            "sub/settings.py": "BASE = 1",
        }
    )
    commit()
    project.write({"sub/settings.py": "BASE = 2", "sub/data/w.txt": "10", "sub/fresh.py": ""})
    run(folder="sub")
    assert scores(project) == {("old", 11), ("new", 112)}


def test_an_old_revision_never_runs_todays_installed_package(project, commit):
    policy = "import mine\ndef run(seed): return mine.VALUE"
    project.write({"sweep.toml": PAIR.format(policy='rollout = "p.py:run"'), "p.py": policy, "src/mine.py": "VALUE=1"})
    commit()
    project.write({"src/mine.py": "VALUE=2"})
    project.env["PYTHONPATH"] = str(project.path / "src")
    project.run()
    assert scores(project) == {("old", 1), ("new", 2)}


def test_an_old_revision_never_runs_todays_binary(project, commit):
    project.write({"sweep.toml": PAIR.format(policy='command = "./solver"')})
    commit()
    project.write({"solver": "#!/bin/sh\necho 1"})
    (project.path / "solver").chmod(0o755)
    assert "only its committed files" in refusal(project)


def test_changing_a_solver_during_a_run_or_before_a_resume_never_mixes_versions(project):
    gate = project.path / "gate"
    project.write(
        {
            "sweep.toml": 'baseline = "a"\nseeds = 6\nray = false\n[policies.a]\ncommand = "python3 -S main.py"',
            "main.py": f"""
                import os, time
                open("{gate}.reached", "w")
                while not os.path.exists("{gate}"):
                    time.sleep(0.02)
                from part import SCORE
                print(SCORE)
            """,
            "part.py": "SCORE = 1",
        }
    )
    interrupted, finishing = (project.spawn("run", "--out", name, "-j", 1) for name in ("stopped", "run"))
    wait_for(lambda: all((project.path / run / "plan.json").exists() for run in ("stopped", "run")))
    wait_for(gate.with_suffix(".reached").exists)
    interrupted.send_signal(signal.SIGINT)
    interrupted.communicate()
    project.write({"part.py": "SCORE = 2", "gate": ""})
    finishing.communicate()
    assert scores(project) == {("a", 1)} and len(project.rows()) == 6
    assert "part.py changed" in project.cli("resume", "stopped", status=2).stderr


@needs_cc
def test_resume_uses_its_own_binary_after_a_rebuild_but_refuses_edited_sources(project, run):
    table = '[policies.a]\nbuild = "cc -o solver main.c"\ncommand = "./solver"'
    project.write({"sweep.toml": f'baseline = "a"\nseeds = 2\nray = false\n{table}', "main.c": SOLVER % 1})
    run()
    for partition in (project.path / "run/rollouts").iterdir():
        partition.unlink()
    project.write({"solver": "#!/bin/sh\necho 2", "main.c": SOLVER % 2})
    assert "main.c changed" in project.cli("resume", "run", status=2).stderr
    project.write({"main.c": SOLVER % 1})
    project.cli("resume", "run")
    assert scores(project) == {("a", 1)}


def test_an_old_revision_never_reaches_todays_solver_by_an_absolute_path(project, commit):
    project.write({"sweep.toml": PAIR.format(policy=f'command = "sh {project.path}/main.sh"'), "main.sh": "echo 1"})
    commit()
    assert "would mix two versions" in refusal(project)


@needs_cc
def test_a_binary_that_the_build_left_stale_is_refused(project):
    table = '[policies.a]\nbuild = "cc -o solver main.c"\ncommand = "./a.out"'
    project.write({"sweep.toml": f'baseline = "a"\nseeds = 2\n{table}', "main.c": SOLVER % 1, "a.out": "\0"})
    os.utime(project.path / "a.out", (1, 1))
    assert "a.out is older than main.c" in refusal(project)


@needs_cc
def test_a_build_that_differs_each_time_can_be_confirmed_until_a_source_changes(project, run):
    table = '[policies.a]\ncommand = "echo 1"\n[policies.b]\nbuild = "cc -DSTAMP=$$ main.c"\ncommand = "./a.out"'
    source = '#include "part.h"\nint stamp = STAMP;\n' + SOLVER % 2
    project.write({"sweep.toml": f'baseline = "a"\nseeds = 30\n{table}', "main.c": source, "part.h": ""})
    run()
    first = Run.open(project.path / "run")
    assert freeze(confirmation(first, "b", "holdout")).plan.code.policies == first.plan.code.policies
    project.write({"part.h": "int more = 1;"})
    with pytest.raises(BadInput, match=r"a\.out changed"):
        confirmation(first, "b", "holdout")


REUSED = """
    baseline = "{old}"
    seeds = {seeds}
    deadline = "{deadline}"
    ray = false
    [policies.{old}]
    command = "sh old.sh {{seed}}"
    [policies.new]
    command = "sh new.sh"
"""


def test_reuse_copies_only_unchanged_rollouts_under_this_plans_names(project, run):
    def started(run, policy):
        return {row["seed"]: row["started_at"] for row in project.rows(run, policy)}

    project.write({"sweep.toml": REUSED.format(old="old", seeds=9, deadline="60s")})
    project.write({"old.sh": "echo $1", "new.sh": "echo 1"})
    run(out="first")
    project.write({"sweep.toml": REUSED.format(old="base", seeds=[7, 2, 5], deadline="60s"), "new.sh": "echo 10"})
    report = project.run("--reuse", out="second")
    assert started("second", "base").items() < started("first", "old").items()
    assert not started("second", "new").items() & started("first", "new").items()
    assert [(row["seed"], row["position"]) for row in project.rows("second", "base")] == [(2, 1), (5, 2), (7, 0)]
    assert abs(report["comparisons"][0]["mean_diff"] - 16 / 3) < 1e-9

    # As if the driver had been killed before, and then after, it copied them.
    shutil.rmtree(project.path / "second/rollouts")
    (project.path / "second/rollouts").mkdir()
    for _ in range(2):
        with resume(project.path / "second", PoolChoice(1)):
            pass
    assert len(project.rows("second")) == 6 and started("second", "base").items() < started("first", "old").items()

    project.write({"sweep.toml": REUSED.format(old="old", seeds=9, deadline="50s")})
    assert "Nothing to reuse" in run("third", reuse=["."])


def test_reuse_notices_other_data_swapped_inputs_and_a_crowded_machine(project, run):
    def reused(workers=1):
        return list(freeze(replace(Request.from_file(project.path), reuse=(project.path,)), workers).plan.reused)

    tables = '[problem]\ninput = "in/{seed}.txt"\n[policies.a]\ncommand = "python3 -S main.py"'
    solver = 'print("Score =", input() + open("data/w.txt").read(), file=open("logs/a.txt", "w") and None)'
    first = {"in/0.txt": "1", "in/1.txt": "2", "data/w.txt": "0"}
    project.write(first | {"sweep.toml": f'baseline = "a"\nseeds = 2\n{tables}', "main.py": solver, "logs/a.txt": "x"})
    run()
    assert scores(project) == {("a", 10), ("a", 20)}
    assert reused() == ["a"] and reused(usable_cores() + 1) == []
    for change in ({"data/w.txt": "5"}, {"in/0.txt": "2", "in/1.txt": "1"}):
        project.write(first | change)
        assert reused() == []
