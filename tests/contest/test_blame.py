"""Whose fault and whose cost it is, when a judge runs the solver."""

import os
import sys

import pytest

from pairsweep.orchestrator.errors import Stopped
from pairsweep.workers.players.commands.disk import require_writable
from pairsweep.workers.spec.faults import SetupFault

PYTHON = f"{sys.executable} -S"
SPIN = f"{PYTHON} -c 'import time\nwhile time.process_time() < 0.25: pass'"


def write(project, judge, solver, seeds=1, top='deadline = "60s"', words="{seed} {command}"):
    sweep = f"""
baseline = "a"
seeds = {seeds}
{top}
[problem]
judge = "{PYTHON} judge.py {words}"
[policies.a]
command = "sh solver.sh {{seed}}"
"""
    project.write({"sweep.toml": sweep, "judge.py": f"from subprocess import *\nimport sys, time\n{judge}"})
    project.write({"solver.sh": solver})


def outcomes(project):
    return [(row["status"], row["score"]) for row in project.rows()]


WAYS_TO_LEAVE = {
    "at once": "1 / 0",
    "waiting for the solver": "with solver:\n    1 / 0",
    "one pipe after the other": """
solver.stdin.close()
while "ended" not in open(sys.argv[2] + ".log").read():
    pass
solver.stdout.close()
solver.wait()
1 / 0""",
}


@pytest.mark.parametrize("way", WAYS_TO_LEAVE)
def test_a_judge_that_throws_is_named_though_its_solver_then_fails_for_want_of_input(project, run, way):
    if sys.platform != "linux" and way == "one pipe after the other":
        pytest.skip("needs GNU dd")
    judge = f"solver = Popen(sys.argv[2], stdin=PIPE, stdout=PIPE)\nsolver.stdout.readline()\n{WAYS_TO_LEAVE[way]}"
    write(project, judge, "echo move; read reply || exit 1")
    with pytest.raises(Stopped, match=r"(?s)the judge .* exited with status 1.*ZeroDivisionError"):
        run()
    assert project.rows() == []


WAYS_TO_LEARN = {
    "from its status": "run(sys.argv[2], input=b'go', stdout=PIPE, check=True)",
    "from its output": "solver = Popen(sys.argv[2], stdin=PIPE, stdout=PIPE)\nint(solver.stdout.readline())",
    "by waiting": "with Popen(sys.argv[2], stdin=PIPE, stdout=PIPE):\n    print('Score = 5')",
}


@pytest.mark.parametrize("way", WAYS_TO_LEARN)
def test_a_solver_that_fails_by_itself_is_blamed_however_its_judge_learns_of_it(project, run, way):
    write(project, WAYS_TO_LEARN[way], "exit 3")
    run()
    assert outcomes(project) == [("error", None)]


def test_the_solvers_own_end_is_recorded_whatever_score_the_judge_gives(project, run):
    write(project, "run(sys.argv[2])\nprint('Score = 5')", "case $1 in 1) exit 3;; 2) kill -SEGV $$;; esac", 3)
    run()
    assert outcomes(project) == [("ok", 5), ("error", None), ("crash", None)]
    assert "status 3" in project.rows()[1]["fail_reason"] and "SIGSEGV" in project.rows()[2]["fail_reason"]


def test_a_solver_that_its_judge_kills_or_leaves_has_not_failed(project, run):
    judge = """
solver = Popen(sys.argv[2], stdin=PIPE, stdout=PIPE)
solver.stdout.readline()
if sys.argv[1] == "0":
    solver.kill()
    solver.stdout.read()
print("Score = 5")
"""
    write(project, judge, "echo move; read reply; exit 1", 2)
    run()
    assert outcomes(project) == [("ok", 5)] * 2 and project.processes() == []


def test_only_the_solvers_own_work_is_charged(project, run):
    judge = "run(sys.argv[2])\nrun(['sh', 'solver.sh', '1'])\nprint('Score = 5')"
    write(project, judge, f"[ $1 = 0 ] || {SPIN}", 2, 'deadline = "60s"\nbudgets = ["100ms"]')
    run()
    assert outcomes(project) == [("ok", 5), ("timeout", None)]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a judge's time counts towards the deadline")
def test_a_slow_judge_does_not_make_its_solver_late(project, run):
    write(project, "run(sys.argv[2])\ntime.sleep(2.1)\nprint('Score = 5')", "true", top='deadline = "2s"')
    run()
    assert outcomes(project) == [("ok", 5)]


def test_topcoders_zero_is_a_score(project, run):
    judge = "run(sys.argv[2])\nprint('Score =', -float(sys.argv[4]) + 0)"
    write(project, judge, "true", 2, words="-exec {command} -seed {seed}")
    run()
    assert outcomes(project) == [("ok", 0), ("invalid", None)]


def test_a_full_scratch_disk_is_a_fault_of_the_set_up(tmp_path):
    require_writable(tmp_path)
    if not os.path.exists("/dev/full"):
        pytest.skip("needs /dev/full")
    (tmp_path / "room").symlink_to("/dev/full")
    with pytest.raises(SetupFault, match=r"No space left.*not counted against a policy"):
        require_writable(tmp_path)


def test_a_solvers_children_count_towards_its_memory_under_a_judge(project, run):
    solver = f"""{PYTHON} -c 'import time; held = b"x" * 10**8; time.sleep(30)'; true"""
    write(project, "run(sys.argv[2])\nprint('Score = 5')", solver, top='deadline = "60s"\nmemory_limit = "50MB"')
    run()
    assert outcomes(project) == [("memory", None)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says where a thread waits")
def test_a_solver_is_charged_for_its_own_sleep_and_not_for_its_judges(project, run):
    judge = """
solver = Popen(sys.argv[2], stdin=PIPE)
time.sleep(0 if sys.argv[1] == "0" else 0.6)
solver.communicate(b"go\\n")
print("Score = 5")"""
    write(project, judge, "read go; case $1 in 0) sleep 1;; esac", 2, top='budgets = ["150ms"]\ndeadline = "60s"')
    run()
    assert outcomes(project) == [("timeout", None), ("ok", 5)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says where a thread waits")
def test_a_solver_that_polls_is_charged_unless_it_awaits_its_judge(project, run):
    # The judge polls too, so only the files that the solver watches tell whose timer runs.
    judge = """
import select
solver = Popen(sys.argv[2], stdin=PIPE, stdout=PIPE)
select.select([solver.stdout], [], [], 0.5 if int(sys.argv[1]) % 2 else 60)
solver.communicate(b"go")
print("Score = 5")"""
    solver = """
        import os, select, sys
        how, awaits = divmod(int(sys.argv[1]), 2)
        file, seconds = (0, 60) if awaits else (os.pipe()[0], 0.5)
        if how == 0:
            select.select([file], [], [], seconds)
        else:
            poll = select.poll() if how == 1 else select.epoll()
            poll.register(file, select.POLLIN)
            poll.poll(seconds * 1000 if how == 1 else seconds)
        print(flush=True)
    """
    write(project, judge, f"{PYTHON} solver.py $1", 6, top='budgets = ["150ms"]\ndeadline = "60s"')
    project.write({"solver.py": solver})
    run()
    assert outcomes(project) == [("timeout", None), ("ok", 5)] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux adopts orphans")
def test_a_solver_that_is_killed_before_its_pid_is_logged_does_not_hang_its_judge(project, run):
    # On a busy machine the kill can come first. Here the judge takes that line out of the log.
    judge = """
import os, signal
solver = Popen(sys.argv[2], stdin=PIPE, stdout=PIPE)
solver.stdout.readline()
solver.send_signal(signal.SIGSTOP)
os.truncate(sys.argv[2] + ".log", len(f"begin {solver.pid}\\n"))
solver.kill()
solver.stdout.read()
print("Score = 5")
"""
    write(project, judge, "echo move; read reply")
    run()
    assert outcomes(project) == [("ok", 5)]
