import numpy as np

from pairsweep.stats.compare import compare_scores


def test_size_from_a_run_delivers_its_power(study):
    study.edit("sweep.toml", "count = 40", "count = 400")
    study.go("run", "--out", "run")
    size = study.json("size", "run", "--difference", 0.5, "--power", 0.9)
    assert size["rollouts"] == 2 * size["n"] and size["seconds"] > 0
    # The policies' differences are normal, with a variance of 2.
    trials = np.random.default_rng(0).normal(0.5, 2**0.5, (600, size["n"]))
    found = np.mean([compare_scores(np.zeros(size["n"]), trial).verdict == "better" for trial in trials])
    assert 0.87 < found < 0.97


def test_a_pilots_seeds_are_no_fresh_holdout(study):
    assert "--power" in study.refusal("size", "--difference", 1, "--power", 80)
    assert not study.ledger.exists()
    assert study.go("size", "sweep.toml", "--difference", 1, "--pilot", 20)["pilot"] == 20
    study.edit("sweep.toml", "tuning = { start = 0, count = 40 }\nholdout = { start = 1000", "holdout = { start = 19")
    assert study.go("run", "--seeds", "holdout")["holdout"] == "spent"


def test_success_rates_of_training_runs_cannot_differ_by_ten(study):
    loader = "import old\nload = lambda path: lambda seed: int(seed % int(str(path)[-5]) > 0)"
    study.write({"old.py": "run = lambda seed: seed % 2", "new.py": loader, "s3.txt": "", "s4.txt": ""})
    study.edit("sweep.toml", '"new.py:run"', '"new.py:load"\ncheckpoints = "s{run}.txt"')
    study.go("run", "--out", "run")
    assert "Write 5 points as 0.05" in study.refusal("size", "run", "--difference", 10)
