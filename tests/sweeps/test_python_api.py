"""Sweeps from a script, with functions that live nowhere else."""

import signal
import subprocess
import sys
import tomllib

import numpy as np
import pytest
from project import wait_for

import pairsweep


def script(project, text, name="scripts/study.py"):
    project.write({name: text})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, name], cwd=project.path, env=project.env, text=True, **pipes)


@pytest.mark.parametrize("ray", [False, "local"])
def test_a_script_compares_its_own_closures(project, ray):
    project.write({"scripts/beside.py": "def base(seed): return seed % 5"})
    text = f"""
        import os, random, sys, pairsweep, beside
        def with_gain(gain):
            return lambda seed: {{"score": beside.base(seed) + gain + random.random(), "size": seed * 2}}
        before = dict(os.environ)
        results = pairsweep.compare(beside.base, with_gain(-3), n=30, objective="min", ray={ray!r})
        table = pairsweep.load(results)
        assert "ray" not in sys.modules and before == dict(os.environ)
        print(results.verdict, len(table), max(table["size"].drop_null().to_pylist()))
        print(results)
    """
    process = script(project, text)
    stdout, stderr = process.communicate()
    assert process.returncode == 0, stderr
    assert stdout.startswith("better 60 58.0\n") and "candidate is better than baseline" in stdout
    assert "Running 60 rollouts" in stderr
    assert project.json("report", "runs/compare-1")["complete"]


def test_an_interrupted_script_leaves_nothing_and_its_run_resumes(project):
    text = """
        import os, signal, time, pairsweep
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
        def run(seed):
            while seed > 20 and os.path.exists("hold"):
                time.sleep(0.01)
            return seed
        pairsweep.compare(run, lambda seed: -1, n=50, out="run", ray="local")
    """
    project.write({"hold": ""})
    process = script(project, text)
    wait_for(project.rows)
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt: Interrupted" in process.communicate()[1]
    wait_for(lambda: not project.processes())
    (project.path / "hold").unlink()
    assert not pairsweep.report(project.path / "run").report.complete
    assert pairsweep.resume(project.path / "run", ray=False, quiet=True).verdict == "worse"


def test_a_simulator_and_an_agent_can_be_given_directly(project, monkeypatch, capfd):
    class Coins:
        def initial(self, chance):
            return 0

        def actions(self, state):
            return [0, 1]

        def step(self, state, action, chance):
            return state + 1, action * chance("coin").random(), state == 9

    monkeypatch.chdir(project.path)
    results = pairsweep.compare("random", lambda obs: 1, n=40, problem={"simulator": Coins}, ray=False, quiet=True)
    assert pairsweep.confirm(results, ray=False, quiet=True).report.holdout == "fresh"
    assert results.verdict == "better" and capfd.readouterr() == ("", "")
    assert results._repr_html_().startswith("<iframe") and "&lt;svg" in results._repr_html_()


def test_a_sweep_may_hold_numpy_values_and_paths(project, monkeypatch):
    project.write({"gain/1.txt": "2"})
    monkeypatch.chdir(project.path)

    def load(path, scale):
        with open(path) as file:
            gain = scale * float(file.read())
        return lambda seed: seed + gain

    new = {"rollout": load, "checkpoints": project.path / "gain/{run}.txt", "grid": {"scale": np.arange(1, 3)}}
    sweep = {"baseline": "old", "seeds": np.arange(8), "policies": {"old": {"rollout": lambda seed: seed}, "new": new}}
    found = pairsweep.run(sweep, ray=False, quiet=True, workers=1).report.comparisons
    assert [(own.candidate, own.n, own.mean_diff) for own in found] == [("new[scale=1]", 8, 2), ("new[scale=2]", 8, 4)]


@pytest.mark.parametrize("ray", [False, "local"])
def test_bad_input_is_raised_before_a_run_exists(project, monkeypatch, ray):
    monkeypatch.chdir(project.path)
    with pytest.raises(pairsweep.BadInput, match=r"no file absent\.py"):
        pairsweep.compare("absent.py:run", "absent.py:run", ray=ray)
    with pytest.raises(pairsweep.BadInput, match='Did you mean "budgets"'):
        pairsweep.compare(abs, abs, budget="1s", ray=ray)
    unsendable = (index for index in range(3))
    with pytest.raises(pairsweep.BadInput, match="cannot be sent"):
        pairsweep.compare(abs, lambda seed: next(unsendable), ray=ray)
    assert not (project.path / "runs").exists()


def test_the_optuna_example_ends_on_a_fresh_holdout(project):
    pytest.importorskip("optuna")
    project.copy_example("optuna")
    process = script(project, (project.path / "tune.py").read_text(), "tune.py")
    stdout, stderr = process.communicate()
    assert process.returncode == 0, stderr
    report = project.json("report", "runs/compare-2")
    assert (report["holdout"], report["comparisons"][0]["verdict"]) == ("fresh", "better")
    assert "annealing is better than greedy" in stdout


def test_check_size_adversarial_and_export_answer_as_their_commands_do(project, monkeypatch):
    source = "def old(seed): return seed % 7\ndef new(seed): return seed % 5\ndef broken(seed): return 1 / 0"
    tables = 'policies.old.rollout = "p.py:old"\npolicies.new.rollout = "p.py:new"'
    project.write({"p.py": source, "sweep.toml": f'baseline = "old"\nseeds = 30\n{tables}'})
    monkeypatch.chdir(project.path)
    checked = pairsweep.check(workers=3)
    assert (checked.ok, checked.planned, checked.workers) == (True, 60, 3)
    faulty = pairsweep.check({"baseline": "a", "seeds": 3, "policies": {"a": {"rollout": "p.py:broken"}}})
    assert not faulty.ok and "ZeroDivisionError" in faulty.findings[-1].text

    sizing = pairsweep.size(difference=0.5, out="pilot", ray=False, quiet=True)
    assert vars(sizing) == project.json("size", "pilot", "--difference", 0.5)
    assert pairsweep.size("pilot", difference=0.25).n > 3 * sizing.n
    with pytest.raises(pairsweep.BadInput, match="--power"):
        pairsweep.size(difference=1, power=80)

    results = pairsweep.run(ray=False, quiet=True)
    assert (
        pairsweep.export(results, to="rows.csv") == 60 == len((project.path / "rows.csv").read_text().splitlines()[1:])
    )
    pairsweep.adversarial(results, worst=1)
    assert tomllib.loads((project.path / "sweep.toml").read_text())["seeds"]["adversarial"] == [20]
