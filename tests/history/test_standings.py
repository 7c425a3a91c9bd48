"""Standings, imports, features, the table of seeds, outputs and pruning."""

import json

import numpy as np
import pytest

import pairsweep
from pairsweep.stats.relative import best_scores, relative_to_best
from pairsweep.stats.scores import Rules


def pahcer_result(scores, comment):
    cases = [{"seed": seed, "score": score, "execution_time": 0.5, "error_message": ""} for seed, score in scores]
    return json.dumps({"start_time": "2024-05-01T12:00:00+09:00", "comment": comment, "tag_name": None, "cases": cases})


@pytest.mark.parametrize(
    ("objective", "scores", "expected"),
    [
        ("max", [8, 2, np.nan, 0], [1, 0.25, 0, 0]),
        ("min", [8, 2, np.nan], [0.25, 1, 0]),
        ("min", [0, 2], [1, 0]),
        ("max", [-8, -2], [0.25, 1]),
        ("max", [-8, 2, np.nan], [-0.25, 1, -1]),
        ("max", [np.nan, np.nan], [0, 0]),
    ],
)
def test_a_relative_score_is_a_share_of_the_best(objective, scores, expected):
    column = np.array(scores, float)[:, None]
    shares = relative_to_best(column, best_scores(column, objective), Rules(objective))
    assert shares.ravel().tolist() == expected


def test_versions_are_only_ranked_on_seeds_that_they_all_played(desk):
    desk.edit("sweep.toml", "seeds = 12", "seeds = { tuning = 12, holdout = { start = 30, count = 10 } }")
    desk.go("-m", "usual")
    # Later seeds score more, so its own mean would be the highest.
    desk.solver("105 + n")
    desk.go("-m", "longer", "-n", 30)
    assert {(one.n, bool(one.rank)) for one in pairsweep.standings().versions} == {(12, True)}
    desk.solver("999")
    desk.go("-m", "<b>smoke</b> | [red]", "-n", 3)
    desk.go("--seeds", "holdout")
    found = [(one["note"], one["rank"], one["n"], one["mean"]) for one in desk.json("standings")["versions"]]
    assert found[:3] == [("usual", 1, 12, 117), ("longer", 2, 12, 111.5), (None, 3, 12, 106.5)]
    assert found[3:] == [("<b>smoke</b> | [red]", None, 3, None)]
    assert [one.rank for one in pairsweep.standings(n=30).versions] == [1, 2, None, None]
    assert "<b>smoke</b> | [red]" in desk.cli("standings", "-n", 3).stdout
    assert "`<b>smoke</b>`" in desk.cli("standings", "--markdown", "--html", "page.html").stdout
    page = (desk.path / "page.html").read_text()
    assert "<svg" in page and "<b>" not in page

    desk.write({f"in/{seed:04}.txt": "1000 0" for seed in range(12)})
    desk.go("-m", "new inputs")
    assert [one["note"] for one in desk.json("standings")["versions"] if one["rank"]] == [None, "new inputs"]


def test_other_tools_results_are_ranked_with_the_runs_and_outlive_their_files(desk):
    lines = [json.dumps({"id": seed, "score": 50 if seed else -1}) for seed in range(12)]
    result = pahcer_result([(seed, 0 if seed == 1 else 200) for seed in range(12)], "annealing")
    desk.write({"pahcer/json/result_1.json": result, "far/first.res": "\n".join(lines), "broken.res": "{"})
    desk.edit("sweep.toml", "[problem]", '[problem]\nfeatures = ["N", "M"]')
    (only,) = desk.json("standings", "--by", "M")["versions"]
    assert [(group["label"], group["relative"]) for group in only["groups"]] == [("0", 1), ("1", 5 / 6)]
    assert "broken.res" in desk.refusal("standings", "--import", "broken.res")
    desk.cli("standings", "--import", "far")
    (desk.path / "pahcer/json/result_1.json").unlink()
    desk.go()
    best, new, _, worst = desk.json("standings")["versions"]
    assert (best["note"], best["failed"], best["bests"], best["max_ms"]) == ("annealing", 1, 11, 500)
    assert (best["relative"], new["bests"], worst["name"], worst["failed"]) == (11 / 12, 1, "psytester/first", 1)
    (result,) = desk.json("compare", "pahcer/1")["comparisons"]
    assert result["verdict"] == "withheld" and result["mean_diff"] < -80
    assert "another tool" in desk.refusal("restore", "pahcer/1", "--to", "x")


def test_features_group_and_filter_a_run_that_knew_nothing_of_them(desk):
    desk.write({"new.sh": 'read n m; [ $n = 5 ] && exit 1; echo "Score = $((n < 7 ? 90 + n : 120 + n + m))" >&2'})
    desk.go()
    assert "features = " in desk.refusal("report", "--by", "N")
    desk.edit("sweep.toml", "[problem]", '[problem]\nfeatures = ["N", "M"]')

    def groups(*options):
        (result,) = desk.json("report", *options)["comparisons"]
        return [(group["label"], group["n"], group["mean_diff"]) for group in result["groups"]]

    assert groups("--by", "N:7") == [("<7", 5, -10), (">=7", 6, pytest.approx(20.5))]
    assert groups("--by", "N:7", "--by", "M")[2:] == [(">=7, 0", 3, 20), (">=7, 1", 3, 21)]
    assert groups("--by", "N@2", "--where", "M=1", "--where", "N=2..8") == [("2 to 4", 2, -10), ("6 to 8", 2, 5.5)]
    assert pairsweep.report(where="N>=7").verdict == "withheld"
    assert "no seed" in desk.refusal("report", "--where", "N>99")
    assert "such as" in desk.refusal("report", "--where", "N")
    leaders = [desk.json("standings", "--where", test)["versions"][0]["name"] for test in ("N<7", "N>=7")]
    assert leaders == ["runs/p-1:old", "runs/p-1"]

    rows = desk.json("seeds")["seeds"]
    assert (rows[0]["status"], rows[0]["features"]) == ("error", {"N": 5, "M": 0})
    assert [row["difference"] for row in rows[1:]] == [-10] * 5 + [20] * 3 + [21] * 3
    assert [row.seed for row in pairsweep.seeds(sort="gain", where="M=0", top=2).seeds] == [6, 8]
    assert "error" in desk.cli("seeds", "--sort", "N").stdout


def test_outputs_become_files_but_never_replace_the_inputs(desk):
    desk.go()
    assert "--outputs" in desk.refusal("outputs")
    assert "inputs" in desk.refusal("run", "--outputs", "in")
    desk.go("--outputs", "out", "--reuse")
    assert [path.read_text() for path in sorted(desk.path.glob("out/*"))] == [f"answer {n}\n" for n in range(1, 13)]
    assert pairsweep.outputs("p-2:old", to="other").files[3].name == "0003.txt"
    assert len(desk.json("standings")["versions"]) == 2


def test_a_param_that_changes_no_score_is_pointed_out(desk):
    desk.solver("n * USED")
    desk.edit("sweep.toml", '"sh new.sh"', '"sh new.sh"\ngrid = { USED = [1, 2], TYPO = [1, 2] }')
    (note,) = [note["text"] for note in desk.go()["notes"] if note["kind"] == "inert_param"]
    assert "TYPO" in note and "USED" not in note
    assert "several candidates" in desk.refusal("restore", "--to", "x")


def test_pruning_keeps_standings_sources_and_unfinished_runs(desk):
    for gain in (1, 2, 3):
        desk.solver(f"100 + n + {gain}")
        desk.go("-m", gain)
    desk.go("-n", 5)
    ledger = desk.path / "pairsweep.ledger.jsonl"
    ledger.write_text("".join(ledger.read_text().splitlines(keepends=True)[:-1]))
    before = desk.json("standings")
    assert len(pairsweep.prune(keep=0, dry_run=True).runs) == 3 and len(list(desk.path.glob("runs/*"))) == 4
    desk.cli("prune", "--keep", 0)
    assert [path.name for path in desk.path.glob("runs/*")] == ["p-4"]
    assert desk.json("standings") == before
    desk.cli("restore", "p-2", "--to", "x")
    assert "n + 2" in (desk.path / "x/new.sh").read_text()
    assert desk.go("--against", "p-1")["comparisons"][0]["mean_diff"] == 2


@pytest.mark.slow
def test_a_pruned_runs_problem_is_ranked_by_its_name_from_any_folder(desk, monkeypatch):
    desk.go("-n2")
    desk.edit("sweep.toml", "[problem]", '[problem]\nscorer = "echo Score = 5"')
    desk.go("-n2")
    desk.cli("prune", "--keep", "1")
    monkeypatch.chdir("in")
    assert [one.name for one in pairsweep.standings("p-1").versions] == ["runs/p-1", "runs/p-1:old"]
    assert "no ranked run" in desk.refusal("standings", "p-9")
    assert f"There is one in {desk.path}" in desk.refusal("run")
