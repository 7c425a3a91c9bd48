import subprocess

import pytest

from pairsweep.orchestrator.actions.replay.choice import Choice
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.store.run import Run

FUNCTIONS = """
    import os, random, time

    def noisy(seed, ctx):
        print("thinking about", seed)
        return random.random() + ctx.rng.random() + hash("text") % 7

    def fragile(seed):
        clue = seed * 111
        if seed == 2:
            time.sleep(600)
        if seed == 3:
            os.abort()
        return 1 / seed
"""


def replay(project, policy, seed, *more, **options):
    return project.cli("replay", "run", "--policy", policy, "--seed", seed, *more, **options)


def test_an_agent_is_traced_reproduced_and_set_against_another(project, sweeps):
    project.copy_example("tiger")
    problem = {"simulator": "sim.py:Tiger", "max_steps": 3}
    rows = sweeps.run(problem, {"pomcp": "pomcp", "random": "random"}, budgets=["50sims/step", "60sims/step"])
    assert "say which --budget" in replay(project, "pomcp", 1, status=2).stderr
    with pytest.raises(BadInput, match=r'Did you mean "pomcp"\?'):
        Choice("pomp").lanes(Run.open(project.path / "run").plan.tasks.lanes)
    said = replay(project, "pomcp", 1, "--budget", "60sims/step", "--against", "random").stdout
    assert f"pomcp: score {rows['pomcp'][3]['score']:g}, 3 steps, 180 simulations" in said
    assert said.count("This reproduces the stored score.") == 2
    assert said.count(", in state '") >= 3 and "They first diverge at step" in said


def test_a_function_replays_with_the_runs_code_its_prints_and_its_failures(project, sweeps):
    project.write({"p.py": FUNCTIONS})
    sweeps.run(None, {name: {"rollout": f"p.py:{name}"} for name in ("noisy", "fragile")}, seeds=4, deadline="2s")
    project.write({"p.py": FUNCTIONS.replace("% 7", "% 7 + 1")})
    said = replay(project, "noisy", 3, "--against", "fragile").stdout
    assert "thinking about 3" in said and "reproduces the stored score" in said
    assert "reproduces the stored crash" in said
    assert "differs from the stored score" in replay(project, "noisy", 1, "--current").stdout
    hung = replay(project, "fragile", 2)
    assert "reproduces the stored timeout" in hung.stdout and "time.sleep(600)" in hung.stderr

    process = project.spawn("replay", "run", "--policy", "fragile", "--seed", 0, "--pdb", stdin=subprocess.PIPE)
    said, _ = process.communicate("p clue + 4242\nc\n")
    assert "(Pdb) 4242" in said and "reproduces the stored error" in said
    assert not project.processes()


def test_a_commands_files_are_kept_and_compared(project, sweeps):
    sweeps.run(None, {"a": {"command": "echo {seed}"}, "b": {"command": "echo 1{seed}"}})
    said = replay(project, "a", 4, "--against", "b").stdout
    assert "run/replays/a-4/output.txt" in said and "Their outputs first differ at line 1" in said
    assert (project.path / "run/replays/b-4/output.txt").read_text() == "14\n"


def test_a_command_with_a_generator_replays_without_a_false_timeout(project, sweeps):
    project.write({"solve.sh": "read n; sleep 0.05; echo Score = $n"})
    sweeps.run({"generator": "echo 1{seed}"}, {"a": {"command": "sh solve.sh"}}, seeds=2, deadline="60s")
    said = replay(project, "a", 1).stdout
    assert "a: score 11" in said and "This reproduces the stored score." in said


def test_a_replay_that_is_stuck_in_c_is_killed_and_shows_where(project, sweeps):
    project.write({"p.py": "def stuck(seed):\n    return sum(range(10**14))"})
    sweeps.run(None, {"a": {"rollout": "p.py:stuck"}}, seeds=1, deadline="300ms")
    hung = replay(project, "a", 0)
    assert "reproduces the stored timeout" in hung.stdout and "line 2 in stuck" in hung.stderr
