"""Solvers that misbehave."""

import json
import os
import sys

import pytest

from pairsweep.orchestrator.freeze.freeze import Request, freeze
from pairsweep.orchestrator.pools.choose import place
from pairsweep.workers.system.machine import usable_cores

SPIN = "import time; [0 for _ in iter(lambda: time.process_time() < 0.15, False)]"


def sweep(seeds, top, command="sh solver.sh {seed}"):
    return f'baseline = "a"\nseeds = {seeds}\n{top}\n[policies.a]\ncommand = {json.dumps(command)}\n'


def test_the_deadline_ends_the_whole_tree_and_keeps_what_was_printed(project, run):
    solver = """
        echo "so far"; echo "[DATA] N = $1" >&2
        case $1 in
          0) trap '' TERM; (sleep 600 &); python3 -S -c 'import os, time; os.setsid(); time.sleep(600)' & sleep 600;;
          1) while :; do yes | head -c 30000000; sleep 0.1; done;;
          2) echo "Score = 1"; sleep 600;;
        esac
    """
    project.write({"sweep.toml": sweep(3, 'deadline = "2s"'), "solver.sh": solver})
    scratch = project.path.parent / "scratch"
    scratch.mkdir()
    project.env["TMPDIR"] = str(scratch)
    run(workers=3)
    rows = project.rows()
    assert [row["status"] for row in rows] == ["timeout"] * 3
    assert all(row["output"].startswith(b"so far") and len(row["output"]) < 40_000 for row in rows)
    assert [row["metrics"] for row in rows] == [[("N", seed)] for seed in range(3)]
    assert project.processes() == [] and os.listdir(scratch) == []


def test_floods_odd_bytes_crashes_and_leftovers_each_get_their_row(project, run):
    solver = r"""
        [ -e mine ] && exit 9
        touch mine
        case $1 in
          0) yes debugging | head -c 50000000 >&2; echo "Score = 1" >&2;;
          1) yes | head -c 200000000 >&2; sleep 0.2; echo "Score = $(wc -c < /dev/fd/2)";;
          2) printf '\377\376\n[DATA] k = \377\nScore = 3\n' >&2;;
          3) echo partial; printf 'why\377' >&2; kill -SEGV $$;;
          4) echo "Score = 1"; exit 3;;
          5) sleep 600 & echo "Score = 4\nSimulations = 1200";;
          6) echo "Score = 5"; trap '' TERM; kill 0;;
        esac
    """
    project.write({"sweep.toml": sweep(7, 'deadline = "100s"'), "solver.sh": solver})
    run()
    rows = project.rows()
    assert [row["status"] for row in rows] == ["ok", "ok", "ok", "crash", "error", "ok", "ok"]
    assert rows[1]["score"] < 80e6, "the bytes that its stderr takes on disk"
    assert (rows[3]["output"], rows[3]["stderr"]) == (b"partial\n", b"why\xff")
    assert "SIGSEGV" in rows[3]["fail_reason"] and "status 3" in rows[4]["fail_reason"]
    assert rows[5]["simulations"] == 1200 and project.processes() == []


def test_memory_is_the_solvers_own_and_is_limited(project, run):
    command = f"{sys.executable} -S solver.py {{seed}}"
    solver = "import sys, time\nheld = b'x' * [0, 100, 400][int(sys.argv[1])] * 10**6\ntime.sleep(0.3)\nprint(1)"
    project.write({"sweep.toml": sweep(3, 'memory_limit = "200MB"', command), "solver.py": solver})
    run()
    small, medium, large = project.rows()
    assert (small["peak_memory_mb"] or 0) < 20 and 100 < medium["peak_memory_mb"] < 130
    assert (medium["status"], large["status"]) == ("ok", "memory")


def test_the_memory_of_a_judge_and_its_other_children_is_not_the_solvers(project, run):
    judge = f'[problem]\njudge = "{sys.executable} -S judge.py"'
    project.write(
        {
            "sweep.toml": sweep(1, 'memory_limit = "20MB"', "sleep 0.3") + judge,
            "judge.py": """
                import subprocess, sys, time
                held = b"x" * 10**8
                subprocess.run(sys.argv[1:], preexec_fn=lambda: time.sleep(0.2))  # a fork shows the judge's memory
                subprocess.run([sys.executable, "-c", "import time; held = b'x' * 10**8; time.sleep(0.2)"])
                print("Score = 1")
            """,
        }
    )
    run()
    assert [row["status"] for row in project.rows()] == ["ok"]


def test_overspending_a_budget_is_a_timeout_though_it_beats_the_deadline(project, run):
    solver = f'[ $1 = 0 ] || {sys.executable} -S -c "{SPIN}"; echo "Score = $PAIRSWEEP_BUDGET_MS"'
    project.write({"sweep.toml": sweep(2, 'budgets = ["40ms"]\ndeadline = "100s"'), "solver.sh": solver})
    run()
    assert [(row["status"], row["score"]) for row in project.rows()] == [("ok", 40), ("timeout", None)]


def test_params_stay_data_on_both_pools(project, pool):
    value = "a b; $(touch hacked) `x` '\" {seed} *"
    tail = f'params = {{ text = {json.dumps(value)} }}\n[problem]\nkeep_output = "all"'
    project.write(
        {
            "sweep.toml": sweep(2, "", "sh bin/wrapper.sh {text}") + tail,
            "bin/wrapper.sh": 'exec sh "$(dirname "$0")/inner" "$@"',
            "bin/inner": 'printf "%s|%s|%s" $# "$1" "$text"; echo "Score = 1" >&2',
        }
    )
    project.run(*pool)
    assert [row["output"].decode() for row in project.rows()] == [f"1|{value}|{value}"] * 2
    assert (project.path / "run/code/bin/inner").exists()


@pytest.mark.parametrize(("top", "timed"), [('deadline = "2s"', True), ('budgets = ["50ms"]', True), ("", False)])
def test_too_many_parallel_runs_are_never_the_default_and_get_a_warning_when_timed(project, capsys, top, timed):
    project.write({"sweep.toml": sweep(2, top, "true")})
    workers = place(None, True, None, prefers_ray=False, cpus=1).workers
    assert workers == usable_cores() <= os.cpu_count()
    freeze(Request.from_file(project.path), workers)
    assert capsys.readouterr().err == ""
    freeze(Request.from_file(project.path), workers + 1)
    assert (f"pass their deadline. Try --workers {workers}." in capsys.readouterr().err) == timed
