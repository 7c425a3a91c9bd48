"""Each kind of file, read with its own conventions."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from project import REPOSITORY
from pytest import approx

EXAMPLES = REPOSITORY / "examples/scores"


def test_every_table_format_gives_the_same_report(folder):
    cells = [line.split(",") for line in (EXAMPLES / "long.csv").read_text().splitlines()[1:]]
    rows = [{"policy": policy, "seed": int(seed), "score": float(score)} for policy, seed, score in cells]
    table = pa.Table.from_pylist(rows)
    pq.write_table(table.set_column(0, "policy", table["policy"].dictionary_encode()), "a.parquet", row_group_size=7)
    for name in ("greedy", "mcts"):
        folder.write(f"{name}.tsv", "seed\treturn\n" + "".join(f"{s}\t{x}\n" for p, s, x in cells if p == name))
    inputs = [
        ["a.parquet"],
        [folder.write("a.jsonl", "\n\n".join(map(json.dumps, rows)))],
        [folder.write("rows.json", json.dumps(rows))],
        [folder.write("columns.json", json.dumps(table.to_pydict()))],
        ["greedy.tsv", "mcts.tsv"],
    ]
    expected = folder.comparison(EXAMPLES / "long.csv")
    assert expected["verdict"] == "better"
    assert all(folder.comparison(*files) == expected for files in inputs)


def test_one_file_of_tasks_is_normalised_and_described(folder):
    file = folder.write("agent.json", json.dumps({"x": [10, 20, 30, 40], "y": [0, 1, 2, 9]}))
    report = folder.report(file, "--reference", folder.write("r.csv", "game,random,human\ny,0,2\nx,10,50\nz,0,0\n"))
    found = {name: own["value"] for name, own in report["by_name"]["agent"]["aggregates"].items()}
    assert found == approx({"iqm": 0.5, "mean": 0.9375, "median": 0.9375, "optimality_gap": 0.5})
    assert report["comparisons"] == []
    assert 'no row for "x"' in folder.refusal(file, "--reference", folder.write("r.csv", "task,a,b\ny,0,2\n"))
    assert "line 2" in folder.refusal(file, "--reference", folder.write("r.csv", "task,a,b\ny,2,2\nx,0,1\n"))


def test_policies_of_tasks_may_share_a_file(folder):
    files = [EXAMPLES / "dqn.json", EXAMPLES / "ppo.json"]
    both = folder.write("both.json", json.dumps({file.stem: json.loads(file.read_text()) for file in files}))
    flags = "--reference", EXAMPLES / "reference.csv"
    result = folder.comparison(*files, *flags)
    assert (result["verdict"], result["statistic"]) == ("better", "mean")
    assert folder.comparison(both, *flags) == result


def evaluations(run, last):
    Path(run).mkdir(parents=True)
    results = np.array([[0, 2.0], [99, 101], [last - 1, last + 1]])
    np.savez(f"{run}/evaluations.npz", timesteps=[10, 20, 30], results=results, successes=results > last)


def test_evaluations_report_the_last_checkpoint_and_its_inflation(folder):
    evaluations("ppo", 40)
    policy = folder.report("ppo/evaluations.npz")["by_name"]["ppo"]
    assert (policy["mean"], policy["training"]["inflation"], policy["success_rate"]) == (40, 60, 0.5)


def test_evaluations_under_one_name_are_training_runs(folder):
    for run, last in {"a/1": 10, "a/2": 20, "a/3": 60, "b/1": 30, "b/2": 50}.items():
        evaluations(run, last)
    report = folder.report("a=a/*/evaluations.npz", "b=b/1/evaluations.npz", "b=b/2/evaluations.npz")
    assert [(p["median"], len(p["training"]["runs"])) for p in report["policies"]] == [(20, 3), (40, 2)]
    assert (report["comparisons"][0]["method"], report["comparisons"][0]["mean_diff"]) == ("welch", 10)
    assert list(folder.report("*/1/evaluations.npz")["by_name"]) == ["a/1", "b/1"]
    assert "twice" in folder.refusal("a=a/*/evaluations.npz", "a=a/1/evaluations.npz")


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_an_archive_is_never_unpickled(folder):
    np.savez("a.npz", timesteps=[1], results=np.array([[MakesAFolder()]]))
    assert "pickled" in folder.refusal("a.npz")
    assert not Path("unpickled").exists()


def test_a_pahcer_zero_is_a_failure_and_not_the_lowest_cost(folder):
    for name, scores in {"old": [50, 60, 70, 80], "new": [51, 0, 71, 5]}.items():
        cases = [{"seed": i, "score": x, "execution_time": 1.5, "error_message": ""} for i, x in enumerate(scores)]
        cases[3]["error_message"] = "exit 1" * (name == "new")
        folder.write(f"{name}.json", json.dumps({"comment": "", "cases": cases}))
    report = folder.report("old.json", "new.json", "--objective", "min")
    assert report["by_name"]["new"]["statuses"] == {"ok": 2, "failed": 2}
    assert (report["comparisons"][0]["mean_diff"], report["by_name"]["new"]["time"]["max_ms"]) == (-1, 1500)
    assert "objective" not in report["noted"]
    assert "over 2 scores" in folder.run("new.json").stdout
    assert "over 4 scores" in folder.run("new.json", "--failure-score", 0).stdout
    assert "--objective min" in folder.report("old.json")["noted"]["objective"]


def test_psytesters_last_line_wins_and_scores_up_to_zero_fail(folder):
    lines = [{"id": 1, "score": 9}, {"id": 2, "score": -1}, {"id": 3}, {"id": 4, "score": 0}, {"id": 1, "score": 4}]
    report = folder.report(folder.write("beam.res", "\n".join(map(json.dumps, lines))))
    assert (report["by_name"]["beam"]["statuses"], report["by_name"]["beam"]["mean"]) == ({"ok": 1, "failed": 3}, 4)
    assert "1 duplicate line" in report["noted"]["duplicates"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.jsonl", '{"score": 1}\n\n{"score": }', "line 3"),
        ("a.jsonl", '{"score": 1}\n[2]', "line 2"),
        ("a.jsonl", '{"score": 1}\n{"score": [1]}', "line 2"),
        ("a.json", '{"x": [1], "x": [2]}', "twice"),
        ("a.json", '{"x": 1}', "{task: [scores]}"),
        ("a.json", '{"x": [1, "no"]}', '"x", item 2'),
        ("a.json", "{}", "no rows"),
        pytest.param("a.json", "[" * 100_000, "too deeply", id="deep"),
        ("a.res", '{"score": 1}', '"id"'),
        ("a.npz", "text", "not an evaluations.npz"),
        ("a.parquet", "text", "Parquet"),
        ("a.xlsx", "", "as CSV"),
    ],
)
def test_a_faulty_file_gets_a_message(folder, name, text, words):
    assert words in folder.refusal(folder.write(name, text))


def test_a_file_past_the_limit_is_refused_unread(folder):
    os.truncate(folder.write("a.csv", ""), 10**9 + 1)
    assert "limit of 1,000 MB" in folder.refusal("a.csv")


def test_a_table_can_be_piped_in_and_needs_no_heavy_import():
    command = [sys.executable, "-X", "importtime", "-m", "pairsweep", "analyze", "/dev/stdin"]
    done = subprocess.run(command, input="a;b\n1,5;2\n;3\n", text=True, capture_output=True, check=True)
    assert "1 empty cell" in done.stdout
    assert not {"pandas", "ray", "scipy.stats"} & {line.split()[-1] for line in done.stderr.splitlines()}
