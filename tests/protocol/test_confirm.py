import pytest


def test_confirm_runs_the_grids_winner_on_the_holdout_and_shows_the_gap(study):
    study.edit("sweep.toml", '"new.py:run"', '"new.py:run"\ngrid = { gain = [-1, 3, 1] }')
    tuned = study.go("run", "--out", "tuned")
    confirmed = study.go("confirm", "tuned")
    (result,) = confirmed["comparisons"]
    assert (confirmed["holdout"], result["candidate"], result["n"]) == ("fresh", "new[gain=3]", 60)
    first, second = confirmed["gaps"]
    assert (first["seed_set"], second["seed_set"]) == ("tuning", "holdout")
    assert second["gap"]["value"] == pytest.approx(tuned["comparisons"][1]["mean_diff"] - result["mean_diff"])
    assert "survived" in [note["kind"] for note in confirmed["notes"]]

    assert study.go("confirm", "tuned", "--policy", "new[gain=1]")["holdout"] == "spent"
    study.edit("new.py", "gauss(gain, 1)", "gauss(gain, 2)")
    assert "new.py changed" in study.refusal("confirm", "tuned")


def test_confirming_a_compare_takes_unseen_seeds_and_the_same_ones_again(study):
    study.go("compare", "old.py:run", "new.py:run", "-n", 30, "--out", "quick")
    for out in ("once", "twice"):
        assert study.go("confirm", "quick", "--out", out)["holdout"] == "fresh"
    tuned, once, twice = ({row["seed"] for row in study.rows(run)} for run in ("quick", "once", "twice"))
    assert once == twice and len(once) == 30 and not once & tuned


def test_checkpoints_load_once_in_numeric_order_and_are_picked_on_validation_seeds(study):
    loader = """
        import weakref, old
        alive = weakref.WeakSet()
        def load(path):
            gain = float(open(path).read())
            def run(seed):
                return {"score": old.run(seed, gain), "resident": len(alive), "load": number}
            alive.add(run)
            load.count = number = getattr(load, "count", 0) + 1
            return run
    """
    gains = {"s1/9": 1, "s1/10": 9, "s1/100": 3, "s2/9": 8, "s2/10": 2, "s2/100": 4}
    study.write({"new.py": loader, **{f"{name}.txt": str(gain) for name, gain in gains.items()}})
    study.edit("sweep.toml", '"new.py:run"', '"new.py:load"\ncheckpoints = "s{run}/{step}.txt"')
    study.edit("sweep.toml", "tuning", "validation")
    runs = study.go("run", "--seeds", "validation", "--out", "run")["policies"][1]["training"]["runs"]
    assert [[own["step"] for own in run["checkpoints"]] for run in runs] == [[9, 10, 100]] * 2
    assert [run["inflation"] for run in runs] == pytest.approx([6, 4], abs=1)
    metrics = [dict(row["metrics"]) for row in study.rows(policy="new")]
    assert max(own["resident"] for own in metrics) == 1
    assert max(own["load"] for own in metrics) <= len(gains)

    confirmed = study.go("confirm", "run", "--out", "held")
    assert {row["checkpoint"] for row in study.rows("held", "new")} == {"s1/10.txt", "s2/9.txt"}
    assert [gap["lead"]["value"] for gap in confirmed["gaps"]] == pytest.approx([8.5, 8.5], abs=1)


def test_a_shifted_set_is_set_beside_tuning_over_several_problems(study):
    world = """
        class World:
            def __init__(self, scale, wind=0):
                self.scale, self.wind = scale, wind
            def initial(self, chance):
                return 0
            def actions(self, state):
                return [0, 1]
            def step(self, state, action, chance):
                return 0, self.scale * (chance("luck").random() * action + 0.5 * action - self.wind * action), True
    """
    sweep = """
        baseline = "stay"
        seeds = { tuning = 50, windy = { count = 50, params = { wind = 0.75 } } }
        problems.small = { simulator = "world.py:World", params = { scale = 1 }, reference = [0, 1] }
        problems.large = { simulator = "world.py:World", params = { scale = 1000 }, reference = [0, 1000] }
        policies.stay.agent = "agents.py:stay"
        policies.go.agent = "agents.py:go"
    """
    study.write({"world.py": world, "sweep.toml": sweep, "agents.py": "stay = lambda obs: 0\ngo = lambda obs: 1"})
    tuned = study.go("run")
    assert tuned["policies"][1]["aggregates"]["mean"]["value"] == pytest.approx(1, abs=0.15)
    windy = study.go("run", "--seeds", "windy")
    assert windy["holdout"] is None
    assert windy["gaps"][1]["gap"]["value"] == pytest.approx(0.75)
    assert windy["gaps"][1]["gap"]["interval"][0] > 0


def test_200_slow_timed_candidates_split_into_blocks_with_their_own_baseline(study):
    study.edit("sweep.toml", '"new.py:run"', f'"new.py:run"\ngrid = {{ gain = {list(range(200))} }}')
    study.edit("sweep.toml", "ray = false", 'budgets = ["10s"]')
    study.edit("sweep.toml", "count = 40", "count = 3")
    report = study.go("run", "--out", "run")
    assert report["planned"] == report["finished"] == 3 * (200 + 40)
    rows = sorted((row for row in study.rows() if row["seed"] == 0), key=lambda row: row["started_at"])
    baselines = [row["policy"] == "old" for row in rows]
    assert [sum(baselines[start : start + 6]) for start in range(0, 240, 6)] == [1] * 40
    assert {result["n"] for result in report["comparisons"]} == {3}
    assert len(study.ledger.read_bytes()) < 5000


def test_training_runs_that_won_by_luck_are_not_confirmed_by_fresh_seeds(study):
    gains = {"lucky": [1.6, 2.2, 2.8, 3.4], "a": [-2, 0, 1, 1], "b": [-1, -2, 0, 1], "c": [0, -3, 2, 0]}
    gains |= {name: [-1, 1, -2, 0] for name in "defgh"}
    study.write({f"{name}/{run}.txt": str(gain) for name in gains for run, gain in enumerate(gains[name])})
    tables = [f'[policies.{name}]\nrollout = "new.py:load"\ncheckpoints = "{name}/{{run}}.txt"\n' for name in gains]
    study.write({"new.py": "import old\nload = lambda path: lambda seed: old.run(seed) + float(open(path).read())"})
    study.edit("sweep.toml", '[policies.new]\nrollout = "new.py:run"', "".join(tables))
    assert study.go("run", "--out", "tuned")["comparisons"][0]["verdict"] == "inconclusive"
    # Alone at 95%, these four training runs would be called better.
    held = study.go("confirm", "tuned", "--out", "held")
    assert (held["holdout"], held["comparisons"][0]["verdict"]) == ("fresh", "inconclusive")
    assert held["alpha"] == study.go("confirm", "held")["alpha"] == 0.05 / len(gains)


def test_with_several_budgets_the_winner_is_that_of_the_last(study):
    study.write({"new.py": "import old\nrun = lambda seed, ctx, k: old.run(seed, k * (ctx.simulations_left - 2))"})
    study.edit("sweep.toml", '"new.py:run"', '"new.py:run"\ngrid = { k = [-3, 1] }')
    study.edit("sweep.toml", "ray = false", 'budgets = ["1sims", "4sims"]')
    assert [board["winner"] for board in study.go("run", "--out", "run")["leaderboards"]] == ["new[k=-3]", "new[k=1]"]
    assert "Confirming new[k=1], the best of 2 at 4sims" in study.cli("confirm", "run", "--no-ray", "-j1").stderr
