"""Reuse seed by seed, its check, and comparing two runs from their stored rows."""

import shlex
import shutil

import pytest

import pairsweep

# A score that is another each time, like that of a solver that watches the clock.
RESTLESS = '100 + n + $(stat -c %s "$CALLS" 2>/dev/null || stat -f %z "$CALLS") / 6'


def kinds(report):
    return {note["kind"] for note in report["notes"]}


def pasted(reason):
    return shlex.split(reason.splitlines()[-1])[1:]


def test_more_seeds_cost_only_the_new_ones_and_are_another_look(desk):
    desk.edit("sweep.toml", "ray = false", "ray = false\nreuse = true")
    assert "grown" not in kinds(desk.go("--out", "few"))
    desk.calls()
    report = desk.go("-n", 30, "--out", "more")
    assert desk.calls() == {"old": 18 + 4, "new": 18 + 4}
    assert [row for row in desk.rows("more") if row["seed"] < 12] == desk.rows("few")
    assert (report["comparisons"][0]["n"], report["comparisons"][0]["verdict"]) == (30, "better")
    assert "grown" in kinds(report)

    desk.solver("90 + n")
    report = pairsweep.run(n=40, workers=1, quiet=True)
    assert desk.calls() == {"old": 10 + 4, "new": 40}
    assert (report.comparison.mean_diff, report.verdict) == (-10, "worse")


def test_only_the_seeds_whose_input_changed_are_played_again(desk):
    desk.go()
    desk.write({"in/0003.txt": "500 0"})
    desk.calls()
    desk.go("--reuse", "--out", "again")
    assert desk.calls() == {"old": 1 + 4, "new": 1 + 4}
    assert desk.rows("again", "old")[3]["score"] == 600


def test_a_baseline_that_does_not_repeat_itself_gets_no_verdict_until_the_sides_run_together(desk):
    desk.solver(RESTLESS, "old")
    desk.go()
    # Pairs that ran together stay fair, whenever that was.
    grown = desk.go("--reuse", "-n", 14)
    assert grown["comparisons"][0]["verdict"] != "withheld" and "unrepeatable" in kinds(grown)
    desk.solver("9000 + n")
    (result,) = desk.go("--reuse", "--out", "apart")["comparisons"]
    assert result["verdict"] == "withheld" and result["mean_diff"] > 8000
    desk.cli("export", "rows.csv")
    assert desk.json("analyze", "rows.csv")["comparisons"][0]["verdict"] == "withheld"
    # Nor does copying both sides from that run make a pair of them.
    assert desk.go("--reuse")["comparisons"][0]["verdict"] == "withheld"
    assert desk.json(*pasted(result["reason"]))["comparisons"][0]["verdict"] == "better"


def test_a_time_budget_is_enough_to_withhold_the_verdict(desk):
    desk.edit("sweep.toml", "ray = false", 'ray = false\nbudgets = ["20s"]')
    desk.go()
    desk.solver("200 + n")
    assert "has a time budget" in desk.go("--reuse")["comparisons"][0]["reason"]


def test_a_run_that_was_killed_before_its_check_has_no_verdict_until_it_is_resumed(desk):
    desk.go()
    desk.solver("200 + n")
    desk.go("--reuse", "--out", "cut")
    rows = desk.rows("cut")
    shutil.rmtree(desk.path / "cut/rechecks")
    assert desk.json("report")["comparisons"][0]["verdict"] == "withheld"
    assert desk.json("resume", "-j1")["comparisons"][0]["verdict"] == "better"
    assert desk.rows("cut") == rows


def test_any_two_runs_compare_on_the_seeds_that_they_share(desk):
    desk.go("--out", "a")
    desk.solver("115 + n + m * n")
    desk.go("--out", "b", "-n", 20)
    (result,) = desk.json("compare", "a", "b")["comparisons"]
    assert (result["n"], result["verdict"]) == (12, "better")
    assert result["mean_diff"] == pytest.approx(5 + sum(range(1, 12, 2)) / 12)
    assert pairsweep.compare("b:old", "a", quiet=True).comparison.mean_diff == 10.5
    assert "does not apply" in desk.refusal("compare", "a", "b", "-n", 5)
    assert "both sides" in desk.refusal("compare", "b")
    assert "is no run" in desk.refusal("compare", "a", "c")

    desk.solver(RESTLESS + " + 900")
    desk.go()
    (result,) = desk.json("compare", "a")["comparisons"]
    assert result["verdict"] == "withheld" and "does not repeat" in result["reason"]
    desk.solver("1")
    assert desk.json(*pasted(result["reason"]), "-j1")["comparisons"][0]["verdict"] == "better"


def test_runs_under_another_scorer_are_neither_compared_nor_ranked_together(desk):
    desk.go("--out", "a")
    desk.edit("sweep.toml", "[problem]", '[problem]\nscorer = "echo Score = 5"')
    desk.go("--out", "b")
    assert "other problems" in desk.refusal("compare", "a", "b")
    standings = desk.json("standings")
    assert standings["other_runs"] == ["a"] and {one["mean"] for one in standings["versions"]} == {5}
    assert desk.json("standings", "a")["other_runs"] == ["b"]
