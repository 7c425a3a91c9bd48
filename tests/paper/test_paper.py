"""LaTeX tables and figures."""

import csv
import re
import shutil
import statistics
import subprocess
import sys
from itertools import combinations, product

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import pairsweep
from pairsweep.orchestrator.render.figures import paper_plots
from pairsweep.orchestrator.render.latex import escaped

NAMES = ["ppo[clip=0.2,λ=0.95]", r"\input{x} & 50% $a_b$ #1", '*~^<|>"--" é ą 漢']


def trained(tasks=("[maze]", "*pong"), names=NAMES, seed=0):
    """Rows of three training runs, whose true mean at the last step is 10 times the policy's number."""
    rng = np.random.default_rng(seed)
    rows = []
    for (number, name), task, run in product(enumerate(names), tasks, "abc"):
        luck = rng.normal()
        for step, episode in product((1000, 250_000), range(6)):
            score = 10 * number * (step > 1000) + luck + rng.normal()
            keys = {"policy": name, "task": task, "run": run, "checkpoint": step, "eval_seed": episode}
            rows.append(keys | {"score": score})
    return rows


def compile_latex(folder, text):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    (folder / "paper.tex").write_text(f"\\documentclass{{article}}\\begin{{document}}\n{text}\n\\end{{document}}")
    done = subprocess.run(["pdflatex", "-interaction=batchmode", "-halt-on-error", "paper"], cwd=folder, check=False)
    log = (folder / "paper.log").read_text(errors="replace")
    assert done.returncode == 0, log
    return log


def collisions(report):
    """The pairs of texts that overlap in any figure, and the texts that leave it."""
    found = []
    for plot in paper_plots(report):
        renderer = FigureCanvasAgg(plot.figure).get_renderer()
        drawn = {}
        plot.figure.draw(renderer)
        for text in plot.figure.findobj(Text):
            text.draw = lambda renderer, text=text, drawn=drawn: drawn.setdefault(
                text, text.get_window_extent(renderer)
            )
        plot.figure.draw(renderer)
        boxes = [(text.get_text(), box) for text, box in drawn.items() if text.get_visible() and text.get_text()]
        assert len(boxes) > 2
        page = plot.figure.bbox.padded(1)
        found += [(plot.name, text) for text, box in boxes if page.count_contains(box.corners()) < 4]
        found += [(plot.name, a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)]
    return found


def test_the_table_has_each_tasks_median_and_range_over_training_runs():
    rows = trained(names=["old", "new"])
    last = [row for row in rows if (row["policy"], row["task"], row["checkpoint"]) == ("new", "*pong", 250_000)]
    means = [statistics.mean(row["score"] for row in last if row["run"] == run) for run in "abc"]
    latex = pairsweep.analyze(rows, baseline="old").latex()
    cell = re.search(r"pong & .*& (\S+) \((\S+) to (\S+)\)", latex).groups()
    assert list(map(float, cell)) == pytest.approx([statistics.median(means), min(means), max(means)], abs=0.051)
    assert "3 training runs a task" in latex and "fixed before" not in latex


def test_a_tasks_own_interval_covers_its_mean():
    tasks = [f"task {number}" for number in range(150)]
    report = pairsweep.analyze(trained(tasks, ["only"]), resamples=100).report
    covered = [low < 0 < high for low, high in (score.interval for score in report.policies[0].problems)]
    assert len(covered) == 150 and np.mean(covered) >= 0.92


@pytest.mark.guard
def test_users_text_stays_text_in_latex(tmp_path):
    latex = pairsweep.analyze(trained(), baseline=NAMES[0]).latex()
    assert r"\textbackslash{}input\{x\} \& 50\% \$a\_b\$ \#1" in latex
    every = escaped(" ".join(map(chr, range(33, 0x500))))
    compile_latex(tmp_path, f"{latex}\n\n{every}")


def test_analyze_writes_figures(project):
    rows = trained()
    with open(project.path / "scores.csv", "w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    done = project.cli("analyze", "scores.csv", "--baseline", NAMES[0], "--figures", "out", "--markdown")
    assert "#### Training runs by task" in done.stdout
    for name in ("learning-curves", "aggregates", "profiles", "improvement", "differences"):
        assert (project.path / "out" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "<svg" in (project.path / "out" / f"{name}.svg").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("tasks", [5, 26])
def test_long_names_do_not_collide(tasks):
    rows = trained([f"BreakoutNoFrameskip-v{number}" for number in range(tasks)])
    assert not collisions(pairsweep.analyze(rows, baseline=NAMES[0]).report)


def test_the_note_on_unequal_steps_names_those_that_differ_and_ignores_other_tasks():
    def notes(steps):
        rows = [
            {"policy": name, "task": task, "run": run, "checkpoint": step, "score": ord(run)}
            for (name, task), step in steps.items()
            for run in "xy"
        ]
        return [
            note.text for note in pairsweep.analyze(rows, baseline="a").report.notes if note.kind == "unequal_steps"
        ]

    [text] = notes({(name, "t"): step for name, step in zip("abcde", (3000, 3000, 3000, 100, 200), strict=True)})
    assert "a, b and c at 3,000, d at 100 and e at 200" in text
    assert not notes({("a", "t"): 10, ("b", "t"): 10, ("a", "u"): 99, ("b", "u"): 99})


@pytest.mark.slow
def test_the_example_goes_from_checkpoints_to_a_paper(project):
    project.copy_example("paper")
    subprocess.run([sys.executable, "train.py"], cwd=project.path, check=True)
    project.run()
    latex = project.cli("report", "run", "--latex", "--figures", "figures").stdout
    assert not collisions(pairsweep.report(project.path / "run").report)
    project.run("--seeds", "windy", out="windy")
    windy = pairsweep.report(project.path / "windy")
    assert project.path / "shifted" / "shifts.pdf" in windy.figures(project.path / "shifted")
    assert not collisions(windy.report)
    assert "Overfull" not in compile_latex(project.path, latex)


def test_a_table_too_wide_for_a_page_is_split_and_one_task_has_a_row_for_each_method():
    names = [f"a method with a long name, {number}" for number in range(3)]
    wide = pairsweep.analyze(trained(names=names), baseline=names[0]).latex().split(r"\end{table}")[0]
    assert wide.count(r"\begin{tabular}") == 2 and all(name in wide for name in names)
    lone = pairsweep.analyze(trained(["maze"], names), baseline=names[0]).latex()
    assert all(f"{{}}{name} & " in lone.split(r"\end{table}")[0] for name in names)
