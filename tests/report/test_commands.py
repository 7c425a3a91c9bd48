"""`report` and `export` on real runs."""

import csv
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from project import Project

from pairsweep.orchestrator.actions.report import report_run
from pairsweep.orchestrator.errors import BadInput, PairsweepError
from pairsweep.orchestrator.plan.model import Look
from pairsweep.orchestrator.render.html import render_html
from pairsweep.orchestrator.render.markdown import render_markdown
from pairsweep.orchestrator.render.terminal import render_lines
from pairsweep.orchestrator.report.model import ReportOptions
from pairsweep.orchestrator.store.run import Run
from pairsweep.stats.compare import compare_scores

POLICIES = """
    import random

    def run(seed, gain=0, fragile=False):
        if fragile and seed % 20 == 7:
            raise KeyError(f"cell {seed}")
        score = random.Random(seed).gauss(100, 10) + gain * (seed % 2) + random.Random(seed + gain + 0.5).random()
        return {"score": score, "odd": seed % 2, "size": seed, "=kind": "-2+3" if seed % 2 else "even", "seed": 1}

    def huge(seed, gain=0):
        return 2**60 + 1024 * seed + gain * (1 + seed % 2)

    def timed(seed, gain=0):
        return seed + gain
"""
SWEEP = """
    baseline = "old"
    seeds = { start = 100, count = 40 }
    [policies.old]
    rollout = "p.py:run"
    [policies."=1+1"]
    rollout = "p.py:run"
    params = { gain = 5 }
    [policies.fragile]
    rollout = "p.py:run"
    params = { gain = 6, fragile = true }
"""


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("report"))
    project.write({"p.py": POLICIES, "sweep.toml": SWEEP})
    project.report = project.run()
    return project


def rewritten(project, name, change):
    """A copy of the run with its rows changed."""
    shutil.copytree(project.path / "run", project.path / name)
    files = sorted((project.path / name / "rollouts").glob("*.arrow"))
    table = change(pa.concat_tables([pa.ipc.open_file(file.read_bytes()).read_all() for file in files]))
    for file in files:
        file.unlink()
    with pa.ipc.new_file(files[0], table.schema) as writer:
        writer.write_table(table, max_chunksize=17)
    return Run.open(project.path / name)


def scores(project, policy):
    return np.array([row["score"] for row in project.rows(policy=policy)], dtype=float)


def test_the_json_report_agrees_with_the_rows(done):
    report, old, new = done.report, scores(done, "old"), scores(done, "=1+1")
    assert (report["complete"], report["planned"], report["finished"], report["holdout"]) == (True, 120, 120, None)
    assert [policy["statuses"] for policy in report["policies"]] == [{"ok": 40}, {"ok": 40}, {"ok": 38, "error": 2}]
    assert report["policies"][0]["median"] == pytest.approx(np.median(old))
    result, fragile = report["comparisons"]
    assert result["interval"] == pytest.approx(compare_scores(old, new, family=2).interval)
    assert result["trace"]["mean_diff"] == pytest.approx(np.cumsum(new - old) / np.arange(1, 41))
    assert (
        result["worst_seeds"][0]["replay"] == f"pairsweep replay run --policy =1+1 --seed {100 + np.argmin(new - old)}"
    )
    assert (result["verdict"], fragile["verdict"], report["leaderboards"][0]["winner"]) == (
        "better",
        "withheld",
        "=1+1",
    )
    [cause] = report["failures"]
    assert (cause["count"], cause["seed"], cause["reason"]) == (2, 107, "KeyError: 'cell 107'")
    assert 'p.py", line 5' in cause["traceback"]


def test_the_order_of_rows_changes_nothing(done):
    shuffled = rewritten(done, "shuffled", lambda table: table.take(np.random.default_rng(0).permutation(120)))
    report = json.loads(report_run(shuffled).to_json().replace(str(shuffled.path), "run"))
    assert all(report[key] == done.report[key] for key in ("comparisons", "failures", "conclusion"))


def test_rows_that_were_copied_in_twice_are_refused(done):
    with pytest.raises(PairsweepError, match="twice"):
        report_run(rewritten(done, "twice", lambda table: pa.concat_tables([table, table[:3]])))


def test_a_piped_report_is_plain_fails_its_gate_and_imports_nothing_heavy(done):
    words = [sys.executable, "-X", "importtime", "-P", "-m", "pairsweep", "report", "run", "--require", "better"]
    shown = subprocess.run(words, cwd=done.path, capture_output=True, text=True)
    assert shown.returncode == 3
    assert "--require better is not met by fragile (withheld)" in shown.stderr
    assert not re.search(r"\| +(pandas|matplotlib|jinja2|ray|scipy\.stats)$", shown.stderr, re.MULTILINE)
    assert "\x1b" not in shown.stdout
    assert shown.stdout.endswith("seeds.\n")
    assert "pairsweep confirm run" in shown.stdout


def test_a_gate_without_its_margin_is_refused_before_the_run(done):
    refused = done.cli("run", "--no-ray", "--out", "never", "--require", "no-worse", status=2)
    assert "needs a margin" in refused.stderr
    assert not (done.path / "never").exists()


@pytest.mark.parametrize("kept", [[], [*range(10), *range(11, 30)]])
def test_an_unfinished_run_has_only_the_mean_before_its_first_hole_in_every_format(done, kept):
    run = rewritten(done, f"part{len(kept)}", lambda table: table.filter(np.isin(table["position"], kept)))
    report = report_run(run, ReportOptions(plots=True), by="odd")
    assert (report.complete, report.finished) == (False, 3 * len(kept))
    expected = (scores(done, "=1+1") - scores(done, "old"))[:10].mean() if kept else None
    assert report.comparisons[0].mean_diff == pytest.approx(expected)
    assert {result.verdict for result in report.comparisons} == {"withheld"}
    assert not re.search(r'"\w*(interval|stderr|bound)": [^n]', report.to_json())
    page = re.sub(r"<style.*?</style>", "", render_html(report), flags=re.DOTALL)
    for text in (page, render_markdown(report, True), "\n".join(line.plain for line in render_lines(report, True))):
        assert f"pairsweep resume {run.path}" in text
        assert not re.search(r"better|worse|inconclusive|stderr|95%\)|\[[+-]\d", text)


def test_a_spent_holdout_has_no_verdict_and_says_why(done):
    run = Run.open(done.path / "run")
    look = Look(number=2, holdout="spent", reason="Take fresh seeds.")
    report = report_run(replace(run, plan=run.plan.model_copy(update={"look": look})))
    assert (report.holdout, report.comparisons[0].verdict, report.leaderboards) == ("spent", "withheld", [])
    assert report.conclusion.endswith("Take fresh seeds.")
    assert not report.passes("better")


def test_differences_group_by_a_metric_a_label_or_ranges(done):
    def groups(by):
        return report_run(Run.open(done.path / "run"), by=by).comparisons[0].groups

    assert [(group.label, round(group.mean_diff)) for group in groups("odd")] == [("0", 0), ("1", 5)]
    assert [(group.label, round(group.mean_diff)) for group in groups("=kind")] == [("-2+3", 5), ("even", 0)]
    assert [(group.label, group.n) for group in groups("size")][::4] == [("100 to 107", 8), ("132 to 139", 8)]
    with pytest.raises(BadInput, match='Did you mean "size"'):
        groups("sise")


def test_export_widens_metrics_and_keeps_formulas_out_of_csv(done):
    done.cli("export", "run", "rows.parquet")
    rows = sorted(pq.read_table(done.path / "rows.parquet").to_pylist(), key=lambda row: (row["policy"], row["seed"]))
    assert [row["score"] for row in rows] == [row["score"] for row in done.rows()]
    assert [rows[1][name] for name in ("policy", "seed", "size", "metrics.seed", "=kind")] == [
        "=1+1",
        101,
        101,
        1,
        "-2+3",
    ]
    assert all(row["size"] == (row["seed"] if row["status"] == "ok" else None) for row in rows)
    done.cli("export", "run", "rows.csv")
    with open(done.path / "rows.csv", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert {"'=1+1", "'=kind", "'-2+3"} <= set(cells)
    assert [json.loads(cell)["baseline"] for cell in cells if '"rules"' in cell] == ["old"]
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


@pytest.mark.parametrize("scale", ["absolute", "relative"])
def test_integers_beyond_2_to_the_53_are_never_a_silent_tie(done, scale):
    sweep = f'baseline = "old"\nseeds = 20\nscale = "{scale}"\n[policies.old]\nrollout = "p.py:huge"\n'
    done.write({"sweep.toml": sweep + '[policies.new]\nrollout = "p.py:huge"\nparams = { gain = 1 }'})
    report = done.run(out=scale)
    done.write({"sweep.toml": SWEEP})
    [result] = report["comparisons"]
    if scale == "absolute":
        assert (result["verdict"], result["mean_diff"], result["wins"]) == ("better", 1.5, 20)
    else:
        assert result["false_ties"] == 20
        assert "false_ties" in [note["kind"] for note in report["notes"]]


def test_under_a_long_time_budget_each_candidate_pairs_with_the_baseline_of_its_own_block(done):
    sweep = 'baseline = "old"\nseeds = 6\nbudgets = ["30s"]\n[policies.old]\nrollout = "p.py:timed"\n'
    done.write({"timed.toml": sweep + '[policies.new]\nrollout = "p.py:timed"\ngrid = { gain = [1, 2] }'})
    project = Project(done.path / "timed")
    project.cli("run", "../timed.toml", "--no-ray", "--out", "run")

    def second_block_on_a_faster_node(table):
        faster = table["score"].to_numpy() + 100 * (table["lane"].to_numpy() >= 2)
        return table.set_column(table.schema.get_field_index("score"), "score", pa.array(faster))

    report = report_run(rewritten(project, "faster", second_block_on_a_faster_node))
    assert [result.mean_diff for result in report.comparisons] == [1, 2]
    assert (report.policies[0].n, report.policies[0].mean) == (12, 52.5)
