"""`pairsweep.analyze` gives the command's report, for files and for what is in memory."""

import json

import numpy as np
import pyarrow as pa
import pytest
from project import REPOSITORY

import pairsweep

EXAMPLES = REPOSITORY / "examples/scores"
COLUMNS = {"policy": ["x"] * 4 + ["y"] * 4, "seed": [0, 1, 2, 3] * 2, "score": [5, 1, 9, 3, 7, 2, 11, 6.0]}


def comparisons(*scores, **options):
    return json.loads(pairsweep.analyze(*scores, resamples=200, **options).report.to_json())["comparisons"]


def test_every_kind_of_table_gives_the_commands_report(folder):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(COLUMNS)
    frame.to_csv("a.csv")
    expected = folder.report("a.csv", "--objective", "min")["comparisons"]
    assert expected[0]["verdict"] == "worse"
    tables = [
        "a.csv",
        COLUMNS,
        {name: np.array(cells) for name, cells in COLUMNS.items()},
        pa.table(COLUMNS),
        frame,
        frame.astype({"policy": "category"}).set_index("seed"),
        frame.pivot(index="seed", columns="policy", values="score"),
        frame.to_dict("records"),
        [frame[:3], frame[3:]],
        dict(iter(frame.groupby("policy"))),
    ]
    for table in tables:
        assert comparisons(table, objective="min", baseline="x") == expected


@pytest.mark.parametrize("aggregate", ["mean", "iqm"])
def test_runs_by_tasks_arrays_give_the_report_of_their_files(folder, aggregate):
    files = {name: EXAMPLES / f"{name}.json" for name in ("dqn", "ppo")}
    by_task = {name: json.loads(file.read_text()) for name, file in files.items()}
    arrays = {name: np.array(list(tasks.values())).T for name, tasks in by_task.items()}
    options = {"reference": EXAMPLES / "reference.csv", "aggregate": aggregate}
    flags = "--reference", options["reference"], "--aggregate", aggregate
    expected = folder.report(*files.values(), *flags)["comparisons"]
    for scores in (arrays, {name: array.tolist() for name, array in arrays.items()}):
        assert comparisons(scores, tasks=list(by_task["dqn"]), **options) == expected
    assert comparisons(files, **options) == comparisons(by_task, **options) == expected


def test_lists_of_scores_are_unpaired_unless_told():
    scores = {"old": [5, 1, 9, 3], "new": np.array([7, 2, 11, 6])}
    assert pairsweep.analyze(scores).verdict == "inconclusive"
    assert "new is better" in repr(pairsweep.analyze(scores, paired=True))
    assert pairsweep.analyze({"old": [1, 3], "new": [2, 4, 9]}).comparison.mean_diff == 3


@pytest.mark.parametrize(
    ("scores", "options", "words"),
    [
        ({"a": np.zeros((2, 3, 4))}, {}, "training curves"),
        ({"a": [[1, 2], [3]]}, {}, "each of 2 tasks"),
        ({"a": np.zeros((2, 3))}, {"tasks": ["x"]}, "3 different names"),
        ({"a": np.zeros((2, 3)), "b": [[1, 2], [3, 4]]}, {}, "a has 3, b has 2"),
        ({"seed": [1, 2], "score": [1]}, {}, "one length"),
        (COLUMNS, {"seed_is": "training"}, "evaluation or run"),
        (COLUMNS, {"columns": {"scor": "x"}}, 'Did you mean "score"'),
        ({}, {}, "no rows"),
        (3, {}, "data frame"),
    ],
)
def test_bad_input_names_its_cause(scores, options, words):
    with pytest.raises(pairsweep.BadInput, match=words):
        pairsweep.analyze(scores, **options)
