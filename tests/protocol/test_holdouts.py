import json
import re
import signal

from project import wait_for


def state(report):
    return report["holdout"], report["comparisons"][0]["verdict"]


def test_a_holdout_that_overlaps_another_set_is_refused_before_a_run(study):
    study.edit("sweep.toml", "[policies.old]", "icy = { seeds = [7, 1059], params = { slip = 1 } }\n[policies.old]")
    assert "seeds.holdout overlaps seeds.icy (1059)" in study.refusal("run")
    assert not (study.path / "runs").exists() and not study.ledger.exists()


def test_a_holdout_is_spent_by_changed_code_under_any_name_and_the_advice_gives_a_fresh_one(study):
    assert state(study.go("run", "--seeds", "holdout")) == ("fresh", "better")
    study.edit("sweep.toml", "policies.new", "policies.newer")
    again = study.go("run", "--seeds", "holdout")
    assert state(again) == ("fresh", "better")
    assert "reproduction" in [note["kind"] for note in again["notes"]]

    study.edit("new.py", "gain=2", "gain=3")
    study.edit("sweep.toml", "holdout = { start = 1000", "final = { start = 1050")
    study.edit("sweep.toml", "new.py", "other.py")
    (study.path / "new.py").rename(study.path / "other.py")
    (study.path / "sweep.toml").rename(study.path / "paper.toml")
    spent = study.go("run", "paper.toml", "--seeds", "final")
    assert state(spent) == ("spent", "withheld")
    assert "10 of its seeds (1050..1059)" in spent["conclusion"]

    advised = re.search(r"final (= {.*})", spent["conclusion"])[1]
    study.edit("paper.toml", "final = { start = 1050, count = 60 }", f"holdout {advised}")
    assert state(study.go("run", "paper.toml", "--seeds", "holdout")) == ("fresh", "better")
    looks = study.json("runs")["runs"]
    assert [look["holdout"] for look in looks] == ["fresh", "fresh", "spent", "fresh"]
    assert looks[1]["reproduces"] == looks[0]["run"] == "runs/project-1"
    assert str(study.path.parent) not in study.ledger.read_text()


def test_tuning_counts_its_looks_and_its_seeds_never_become_a_holdout(study):
    study.go("run")
    study.edit("new.py", "gain=2", "gain=3")
    second = study.go("run")
    assert (second["look"], *state(second)) == (2, None, "better")
    study.edit("sweep.toml", "tuning = { start = 0, count = 40 }\nholdout = { start = 1000", "holdout = { start = 39")
    assert state(study.go("run", "--seeds", "holdout")) == ("spent", "withheld")

    # A sweep that has nothing in common with those is about another problem.
    other = (study.path / "sweep.toml").read_text().replace("new.py:old.run", "a.py:x").replace("new.py:run", "a.py:y")
    study.write({"a.py": "x = lambda seed: seed % 3\ny = lambda seed: 5 + seed % 2", "other.toml": other})
    assert state(study.go("run", "other.toml", "--seeds", "holdout")) == ("fresh", "better")


def test_tuning_may_grow_over_a_holdout_but_not_be_that_holdout_renamed(study):
    study.go("compare", "old.py:run", "new.py:run", "-n", 30, "--seeds", "holdout")
    study.edit("new.py", "gain=2", "gain=3")
    assert state(study.go("compare", "old.py:run", "new.py:run", "-n", 30)) == ("spent", "withheld")
    assert state(study.go("run")) == (None, "better")


def test_when_a_reproduction_scores_otherwise_the_first_verdict_stands(study):
    study.write({"new.py": "import os, old\nrun = lambda seed: old.run(seed, 3 if os.path.exists('lucky') else -3)"})
    for expected in (("fresh", "worse"), ("spent", "withheld")):
        report = study.go("run", "--seeds", "holdout")
        assert state(report) == expected
        study.write({"lucky": ""})
    assert "the first verdict stands: worse" in report["conclusion"]


def test_restarting_an_abandoned_timed_holdout_buys_no_second_draw(study):
    waits = """
        import os, time, old
        def run(seed):
            while seed == 1030 and not os.path.exists("go"):
                open("waiting", "w").close()
                time.sleep(0.05)
            return old.run(seed, 2)
    """
    study.write({"new.py": waits})
    study.edit("sweep.toml", "ray = false", 'ray = false\nbudgets = ["20s"]')
    first = study.spawn("run", "--seeds", "holdout", "-j1")
    wait_for((study.path / "waiting").exists)
    first.send_signal(signal.SIGINT)
    first.communicate()
    study.write({"go": ""})
    assert "unfinished" in study.cli("runs").stdout
    second = study.go("run", "--seeds", "holdout")
    assert state(second) == ("spent", "withheld")
    assert "pairsweep resume runs/project-1" in second["conclusion"]
    assert state(study.go("resume", "runs/project-1")) == ("fresh", "better")


def test_a_merged_ledger_spends_a_holdout_that_was_taken_elsewhere_first(study):
    study.go("run", "--seeds", "holdout")
    theirs = study.ledger.read_bytes().splitlines()
    study.ledger.unlink()
    study.edit("new.py", "gain=2", "gain=3")
    assert state(study.go("run", "--seeds", "holdout")) == ("fresh", "better")
    ours = study.ledger.read_bytes().splitlines()
    future = json.dumps({"event": "unknown"}).encode()
    study.ledger.write_bytes(b"\xef\xbb\xbf" + b"\r\n".join([*ours[::-1], b"", future, *theirs, *theirs]))
    assert state(study.json("report", "runs/project-2")) == ("spent", "withheld")
    assert state(study.json("report", "runs/project-1")) == ("fresh", "better")

    study.ledger.write_bytes(b"\n".join([*ours, b"=======", *theirs]))
    assert "line 3: a git conflict marker" in study.refusal("run")
    study.ledger.write_bytes(ours[0][:50])
    assert "line 1 is damaged" in study.refusal("runs")


def test_wrapping_a_gymnasium_id_renews_no_holdout_but_another_id_does(study):
    sweep = """
        baseline = "random"
        seeds.holdout = 4
        problem.gymnasium = "FrozenLake-v1"
        policies.random.agent = "random"
        policies.left = { agent = "constant", params = { action = 0 } }
    """
    study.write({"sweep.toml": sweep, "lake.py": "import gymnasium\nmake = lambda: gymnasium.make('FrozenLake-v1')"})
    assert study.go("run", "--seeds", "holdout")["holdout"] == "fresh"
    study.edit("sweep.toml", "FrozenLake-v1", "CartPole-v1")
    assert study.go("run", "--seeds", "holdout")["holdout"] == "fresh"
    study.edit("sweep.toml", "CartPole-v1", "lake.py:make")
    assert study.go("run", "--seeds", "holdout")["holdout"] == "spent"


def test_compares_of_other_files_do_not_spend_each_others_holdout(study):
    for name in ("chess", "tsp"):
        study.write({f"{name}.py": f"a = lambda seed: seed % 3\nb = lambda seed: len('{name}') + seed % 2"})
        assert state(study.go("compare", f"{name}.py:a", f"{name}.py:b", "--seeds", "holdout")) == ("fresh", "better")


def test_the_outcome_is_recorded_when_a_run_ends_and_never_by_reading_it(study):
    study.go("run", "--seeds", "holdout", "--out", "run")
    look, outcome = study.ledger.read_text().splitlines(keepends=True)
    assert json.loads(outcome)["verdict"].startswith("better")
    study.ledger.write_text(look)
    study.cli("report", "run")
    study.cli("export", "run", "rows.csv")
    assert study.ledger.read_text() == look
    study.go("resume", "run")
    assert study.json("runs")["runs"][0]["state"] == "complete"


def test_a_param_that_only_looks_like_an_id_renews_no_holdout(study):
    sweep = """
        baseline = "random"
        seeds.holdout = 4
        problem = { gymnasium = "lake.py:make", params = { reward = "Shaped-v1" } }
        policies.random.agent = "random"
    """
    make = "import gymnasium\nmake = lambda reward: gymnasium.make('FrozenLake-v1')"
    study.write({"sweep.toml": sweep, "lake.py": make})
    assert study.go("run", "--seeds", "holdout")["holdout"] == "fresh"
    study.edit("sweep.toml", "Shaped-v1", "Sparse-v1")
    assert study.go("run", "--seeds", "holdout")["holdout"] == "spent"
