"""What is paired, what is the unit, and what is reported instead of dropped."""

import random

import numpy as np
import pytest
from pytest import approx

# Student (1908), the extra hours of sleep under two drugs.
SLEEP = {
    "old": [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0],
    "new": [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4],
}
ROWS = [f"{policy},{seed},{score}" for policy, scores in SLEEP.items() for seed, score in enumerate(scores)]


def long(folder, rows=ROWS, header="policy,seed,score"):
    return folder.write("a.csv", "\n".join([header, *rows]))


def test_a_plain_table_is_paired_by_seed_in_any_row_order(folder):
    report = folder.report(long(folder))
    (result,) = report["comparisons"]
    assert (result["verdict"], result["n"]) == ("better", 10)
    assert result["t_interval"] == approx([0.7001142, 2.4598858])
    assert "n was fixed" in report["noted"]["imported"]
    assert folder.comparison(long(folder, random.Random(1).sample(ROWS, 20)), "--baseline", "old") == result


def test_the_rules_reach_the_verdict_and_the_gate(folder):
    file = long(folder)
    assert folder.comparison(file, "--objective", "min")["verdict"] == "worse"
    assert folder.comparison(file, "--margin", 5)["verdict"] == "equivalent"
    assert folder.run(file, "--require", "better").exit_code == 0
    assert folder.run(file, "--require", "better", "--baseline", "new").exit_code == 3
    assert "--margin" in folder.refusal(file, "--require", "no-worse")
    assert "--margin must be" in folder.refusal(file, "--margin", -1)
    assert 'Did you mean "old"' in folder.refusal(file, "--baseline", "olde")


def test_three_training_runs_a_side_are_inconclusive(project):
    runs = {"PPO": (82.9, 76.8, 90.9), "GAE λ=1": (84.2, 41.9, 42.6)}
    rows = [f"{policy},{run},{score}%" for policy, scores in runs.items() for run, score in enumerate(scores)]
    project.write({"runs.csv": "\n".join(["policy,run,score", *rows])})
    report = project.json("analyze", "runs.csv", "--baseline", "PPO")
    assert [(p["median"], p["range"]) for p in report["policies"]] == [(82.9, [76.8, 90.9]), (42.6, [41.9, 84.2])]
    assert report["comparisons"][0]["verdict"] == "inconclusive"
    assert report["comparisons"][0]["interval"] == approx([-82.0, 27.4], abs=0.05)


def test_what_shares_no_seed_is_not_paired(folder):
    report = folder.report(long(folder, [row.replace("new,", "new,10") for row in ROWS]))
    assert report["comparisons"][0]["verdict"] == "inconclusive"
    assert "not paired" in report["noted"]["unpaired"]


def test_rows_of_a_wide_table_are_paired_only_when_told(folder):
    file = long(folder, [f"{old},{new}" for old, new in zip(*SLEEP.values(), strict=True)], "old,new")
    report = folder.report(file)
    assert report["comparisons"][0]["verdict"] == "inconclusive"
    assert "--paired" in report["noted"]["unpaired"]
    assert folder.comparison(file, "--paired")["t_interval"] == approx([0.7001142, 2.4598858])
    assert "seed column" in folder.refusal(long(folder, ["a,1"], "policy,score"), "--paired")


def test_an_empty_cell_of_a_wide_table_fails_beside_a_seed_and_is_missing_without(folder):
    file = long(folder, ["1,2", "2,", "3,5"], "a,b")
    for flags, statuses in (([], {"ok": 2}), (["--paired"], {"ok": 2, "failed": 1})):
        report = folder.report(file, *flags)
        assert report["by_name"]["b"]["statuses"] == statuses
        assert "missing_scores" in report["noted"]


def test_missing_and_duplicate_rows_are_reported(folder):
    report = folder.report(long(folder, ROWS[:12] + ROWS[14:]))
    assert (report["comparisons"][0]["n"], report["comparisons"][0]["missing_pairs"]) == (8, 2)
    assert "2 seeds" in report["noted"]["missing_pairs"]
    message = folder.refusal(long(folder, [*ROWS, "old,3,9"]))
    assert 'line 22: seed 3 of "old" is a duplicate of a.csv, line 5' in message
    assert "duplicates" in folder.report(long(folder, ["a,1,1", "a,2,2", "a,2,2"], "policy,run,score"))["noted"]


def test_a_failed_row_cannot_help_whatever_its_score(folder):
    rows = [f"{row},OK" for row in ROWS[:-1]] + ["new,9,1000,TLE"]
    file = long(folder, rows, "policy,seed,score,status")
    report = folder.report(file)
    assert report["by_name"]["new"]["statuses"] == {"ok": 9, "timeout": 1}
    assert report["comparisons"][0]["verdict"] == "withheld"
    assert folder.comparison(file, "--failure-score", -2)["mean_diff"] == approx(1.58 - 0.54)


def test_seed_beside_a_task_is_asked_about(folder):
    rows = [f"{task},{row}" for task in "xy" for row in ROWS]
    file = long(folder, rows, "task,policy,seed,score")
    assert "--seed-is" in folder.refusal(file)
    assert folder.comparison(file, "--seed-is", "evaluation")["statistic"] == "mean"
    assert not folder.comparison(file, "--seed-is", "run")["paired"]


def test_seeds_may_be_names_or_beyond_64_bits(folder):
    for start in ("in/case-", str(2**64)):
        result = folder.comparison(long(folder, [row.replace(",", f",{start}", 1) for row in ROWS]))
        assert result["t_interval"] == approx([0.7001142, 2.4598858])


@pytest.mark.parametrize("names", [("900", "1000"), ("9e2", "1e3"), ("s1/model_900.zip", "s1/model_1000.zip")])
def test_the_last_checkpoint_is_the_highest_step(folder, names):
    file = long(folder, [f"a,{names[1]},5", f"a,{names[0]},8"], "policy,checkpoint,score")
    (run,) = folder.report(file)["policies"][0]["training"]["runs"]
    assert (run["step"], run["mean"], run["inflation"]) == (1000, 5, 3)


def test_checkpoints_without_an_order_are_refused(folder):
    assert "in order" in folder.refusal(long(folder, ["a,best,5", "a,final,8"], "policy,checkpoint,score"))


@pytest.mark.parametrize("big", [2**53, 2**62, 10**25])
def test_integers_beyond_floats_do_not_tie(folder, big):
    rows = [(policy, seed, big + gain) for seed in range(8) for policy, gain in (("a", 0), ("b", 1))]
    lines = "\n".join('{{"policy": "{}", "seed": {}, "score": {}}}'.format(*row) for row in rows)
    for file in (long(folder, [",".join(map(str, row)) for row in rows]), folder.write("a.jsonl", lines)):
        result = folder.comparison(file)
        assert (result["verdict"], result["mean_diff"], result["ties"]) == ("better", 1, 0)
    unpaired = long(folder, [f"{policy},{score}" for policy, _, score in rows], "policy,score")
    assert "2^53" in folder.report(unpaired)["noted"]["large_integers"]


@pytest.mark.parametrize("run_luck, seed_luck", [(1, 0), (0, 1)])
def test_luck_shared_by_all_tasks_or_all_training_runs_gives_few_false_verdicts(folder, run_luck, seed_luck):
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(40):
        scores = rng.normal(0, run_luck, (2, 1, 5, 1)) + rng.normal(0, seed_luck, (2, 4, 1, 10))
        scores += rng.normal(0, 0.1, scores.shape)
        rows = [",".join(map(str, (*keys, score))) for keys, score in np.ndenumerate(scores)]
        result = folder.comparison(folder.write("equal.csv", "\n".join(["policy,task,run,seed,score", *rows])))
        verdicts.append(result["verdict"])
    assert verdicts.count("inconclusive") >= 36
