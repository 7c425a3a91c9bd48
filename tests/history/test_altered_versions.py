"""An earlier version must repeat its stored scores, whatever it reads and however it finds it."""

import numpy as np
import pytest

import pairsweep
from pairsweep.orchestrator.scores.drift import has_moved

slow = pytest.mark.slow
SWEEP = 'baseline = "a"\nseeds = 12\nray = false\npolicies.a.command = "sh a.sh"'
# Neither name stands in the script, so the file passes for a library's cache in the user's home.
VARIABLE = "$(printenv $(echo gain | tr a-z A-Z) || echo 1)"
FILE = "$(cat $(echo 'TOP' | tr '|%' /.)/$(echo ONE | tr A-Z a-z))"
# Stands for the clock: 0 to 4 by the count of calls, so that no seed repeats.
NOISE = '$(echo >> "$CALLS"; echo $(($(wc -l < "$CALLS") % 5)))'


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


def solver(desk, score):
    top = str(desk.path.parent / ".store").replace("/", "|").replace(".", "%")
    desk.write({"sweep.toml": SWEEP, "a.sh": f"echo $(({score.replace('TOP', top)}))"})


def against(version, **more):
    return pairsweep.run(against=version, workers=1, quiet=True, **more).comparison


def means():
    return [one.mean for one in pairsweep.standings().versions]


def test_a_version_that_reads_a_computed_variable_gets_no_verdict(empty_desk, monkeypatch):
    solver(empty_desk, f"PAIRSWEEP_SEED == 7 ? {VARIABLE} : 1")
    empty_desk.go()
    solver(empty_desk, "20")
    monkeypatch.setenv("GAIN", "13")
    result = against("p-1")
    assert result.verdict == "withheld"
    assert "1 of 12 seeds" in result.reason and "$GAIN" in result.reason
    assert "$GAIN" in empty_desk.refusal("confirm")
    assert means() == [20, 2, 1]
    assert against("runs/p-2:runs/p-1").verdict == "better"


def test_a_version_that_reads_a_computed_path_gets_no_verdict(empty_desk):
    desk = empty_desk
    desk.write({"../.store/one": "1"})
    solver(desk, FILE)
    desk.go()
    solver(desk, "3")
    desk.write({"../.store/one": "5"})
    assert "outside the project" in against("p-1").reason
    assert desk.json("compare", "p-1", "p-2", "--together")["comparisons"][0]["verdict"] == "withheld"


@slow
@pytest.mark.parametrize("change", ["seeds = { tuning = { start = 100, count = 12 } }", "seeds = 12\ndeadline = '77s'"])
def test_without_comparable_scores_a_version_is_replayed_in_its_own_run(empty_desk, change):
    desk = empty_desk
    desk.write({"../.store/one": "1"})
    solver(desk, FILE)
    desk.go()
    solver(desk, "3")
    desk.edit("sweep.toml", "seeds = 12", change)
    assert against("p-1").verdict == "better"
    desk.write({"../.store/one": "5"})
    assert "no longer repeats" in against("p-1").reason
    assert "reused from runs/p-3" in against("p-1", reuse=True).reason


@slow
def test_a_pruned_version_on_other_seeds_is_in_doubt_if_a_variable_changed(empty_desk, monkeypatch):
    solver(empty_desk, VARIABLE)
    empty_desk.go()
    solver(empty_desk, "3")
    empty_desk.edit("sweep.toml", "seeds = 12", "seeds = { tuning = { start = 100, count = 12 } }")
    empty_desk.go()
    empty_desk.cli("prune", "--keep", "1")
    monkeypatch.setenv("GAIN", "5")
    assert "$GAIN" in against("p-1").reason


def test_a_clock_watcher_is_one_version_until_its_scores_move(empty_desk, monkeypatch):
    solver(empty_desk, f"100 * {VARIABLE} + {NOISE}")
    empty_desk.go()
    monkeypatch.setenv("TICKET", "1")
    empty_desk.go()
    assert len(means()) == 1
    solver(empty_desk, "150")
    assert against("p-1").verdict == "better"
    monkeypatch.setenv("GAIN", "2")
    assert "moved by more than its noise" in against("p-1").reason
    assert len(means()) == 3


@slow
def test_a_clock_watcher_gets_no_verdict_that_a_leap_in_its_scores_would_explain(empty_desk):
    desk = empty_desk
    desk.write({"../.store/one": "100"})
    solver(desk, f"{FILE} + {NOISE}")
    desk.go()
    desk.write({"../.store/one": "50"})
    solver(desk, "1000")
    assert against("p-1").verdict == "better"
    solver(desk, "90")
    assert "moved by more than its noise" in against("p-1").reason


@slow
def test_there_is_no_verdict_before_the_check(empty_desk):
    desk = empty_desk
    desk.write({"../.store/one": "1"})
    solver(desk, FILE)
    desk.go()
    solver(desk, "3")
    against("p-1")
    (desk.path / "runs/p-2/altered.json").unlink()
    assert desk.json("report")["comparisons"][0]["verdict"] == "withheld"
    desk.write({"../.store/one": "2"})
    assert "no longer repeats" in desk.json("confirm")["comparisons"][0]["reason"]
    desk.write({"../.store/one": "1"})
    assert desk.json("resume", "runs/p-2")["comparisons"][0]["verdict"] == "better"


@slow
def test_a_version_that_draws_random_numbers_repeats_under_another_name(empty_desk):
    empty_desk.write({"sweep.toml": SWEEP.replace('command = "sh a.sh"', 'rollout = "p.py:run"')})
    empty_desk.write({"p.py": "import random\nrun = lambda seed: random.random()"})
    empty_desk.go()
    empty_desk.write({"p.py": "run = lambda seed: 5"})
    assert against("p-1", n=20).verdict == "better"


def test_noise_and_load_are_told_from_a_change():
    noise = np.random.default_rng(0).normal(size=(1000, 2, 50))
    assert sum(has_moved(before, after) for before, after in noise) <= 5
    before, after = noise[0]
    assert has_moved(before, after + 2) and not has_moved(before, after + 2, beyond_load=True)
    assert has_moved(before, after + 9, beyond_load=True)
    assert has_moved(before, after * np.nan, beyond_load=True)


def test_a_revision_that_is_named_after_itself_is_announced_by_its_commit(desk):
    commit = desk.commit()
    assert f"HEAD is {commit[:7]} A version" in desk.cli("run", "-j1", "-n2", "--against", "HEAD").output
