"""`pairsweep tune`, and what the other commands make of its run."""

import json
import shutil
import signal
import tomllib

import pyarrow.dataset
import pyarrow.parquet
import pytest
from project import Project, wait_for

import pairsweep

POLICY = """
    import math, os, random, time

    def run(seed, c=0.2, depth=2, rule="max", bonus=0):
        while seed == 5 and os.path.exists("/HOLD"):
            time.sleep(0.01)
        if rule == "broken":
            raise ValueError("no such rule")
        luck = random.Random(seed).gauss(0, 50)
        return luck + bonus - math.log(c / 2) ** 2 + depth / 10 + (rule == "mean") + random.gauss(0, 0.01)
"""
SEARCH = 'c = { low = 0.1, high = 10.0, log = true }, depth = { low = 2, high = 30 }, rule = ["max", "mean", "broken"]'


def write(project, table=f"search = {{ {SEARCH} }}", top="seeds = 30"):
    tables = '[policies.old]\nrollout = "p.py:run"\n[policies.new]\nrollout = "p.py:run"\nparams = { bonus = 1 }'
    policy = POLICY.replace("/HOLD", str(project.path.parent / "hold"))
    project.write({"p.py": policy, "sweep.toml": f'baseline = "old"\nray = false\n{top}\n{tables}\n{table}\n'})


def rows(run):
    table = pyarrow.dataset.dataset(run / "rollouts", format="arrow").to_table(["policy", "seed", "status", "score"])
    return sorted(tuple(row.values()) for row in table.to_pylist())


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tuned") / "project")
    write(project)
    yield project, project.json("tune", "--rollouts", 120, "--out", "run", "--workers", 2)
    project.end_processes()


@pytest.fixture
def copy(tuned, project):
    shutil.copytree(tuned[0].path, project.path, dirs_exist_ok=True)
    return project


def test_it_finds_good_params_within_its_rollouts_and_gives_no_verdict(tuned):
    project, report = tuned
    best = report["best"]["params"]
    assert 1 < best["c"] < 4 and best["depth"] >= 29 and (best["rule"], best["bonus"]) == ("mean", 1)
    assert 100 < report["rollouts"] == len(rows(project.path / "run")) <= 120
    assert report["failed"] == sum(status == "error" for _, _, status, _ in rows(project.path / "run")) > 0
    assert {one["name"]: one["edge"] for one in report["influences"]} == {"c": None, "depth": "high", "rule": None}
    assert "verdict" not in json.dumps(report) and "interval" not in json.dumps(report)
    (look,) = pairsweep.runs(project.path)
    assert (look.state, look.seeds, look.candidates) == ("complete", [(0, 29)], ["new"])


def test_the_report_has_params_to_paste_and_plots(tuned, tmp_path):
    project, report = tuned
    text = project.cli("report", "run", "--html", tmp_path / "page.html").stdout
    (line,) = [line for line in text.splitlines() if "params = " in line]
    assert tomllib.loads(line) == {"params": report["best"]["params"]}
    assert "high edge" in text and "pairsweep confirm run" in text and max(map(len, text.splitlines())) <= 90
    assert "<svg" in (tmp_path / "page.html").read_text()


def test_other_commands_read_it_or_say_why_not(copy, tuned):
    report = tuned[1]
    copy.cli("export", "run", "rows.parquet")
    assert pyarrow.parquet.read_table(copy.path / "rows.parquet").num_rows == report["rollouts"]
    seed = next(seed for name, seed, *_ in rows(copy.path / "run") if name == report["best"]["name"])
    assert "reproduces the stored score" in copy.cli("replay", "run", "--policy", "new", "--seed", seed).stdout
    assert "pairsweep confirm run" in copy.cli("seeds", "run", status=2).stderr
    assert "pairsweep tune" in copy.cli("run", status=2).stderr


def test_confirm_runs_the_winner_on_unseen_seeds_and_refuses_other_code(copy, tuned):
    source = (copy.path / "p.py").read_text()
    (copy.path / "p.py").write_text(source + "# edited\n")
    with pytest.raises(pairsweep.BadInput, match=r"p\.py changed"):
        pairsweep.confirm(copy.path / "run")
    (copy.path / "p.py").write_text(source)
    report = copy.json("confirm", "run", "--out", "held")
    assert (report["holdout"], report["comparisons"][0]["verdict"]) == ("fresh", "better")
    played = copy.rows("held", "new")
    assert all(json.loads(row["params"]) == tuned[1]["best"]["params"] and row["seed"] >= 30 for row in played)


@pytest.mark.guard
@pytest.mark.parametrize("pool", [["--no-ray"], pytest.param(["--ray", "local"], marks=pytest.mark.slow)])
def test_a_killed_search_resumes_with_other_workers_to_the_same_rows(project, tuned, pool):
    write(project)
    hold = project.path.parent / "hold"
    hold.touch()
    driver = project.spawn("tune", "--rollouts", 120, "--out", "run", "--workers", 1)
    wait_for(lambda: any(5 in json.loads(file.read_text())["seeds"] for file in project.path.glob("run/rounds/0*")))
    driver.send_signal(signal.SIGKILL)
    driver.communicate()
    hold.unlink()
    assert pairsweep.report(project.path / "run").report.best is None
    with pytest.raises(pairsweep.BadInput, match="unfinished"):
        pairsweep.confirm(project.path / "run")
    report = project.json("resume", "run", *pool, "--workers", 2)
    assert report == tuned[1]
    assert rows(project.path / "run") == rows(tuned[0].path / "run")
    assert len(pairsweep.runs(project.path)) == 1
    wait_for(lambda: not project.processes())


def test_a_small_grid_of_a_program_is_built_once_and_simply_run(project):
    project.write(
        {
            "source.sh": 'echo "Score = $(( (X - 2) * (X - 2) + 1 ))" >&2',
            "sweep.toml": """
                objective = "min"
                baseline = "solver"
                seeds = 3
                exclude = ["builds.log"]
                [policies.solver]
                build = ["cp source.sh solver.sh", "sh -c 'echo >> builds.log'"]
                command = "sh solver.sh"
                params = { X = 5 }
                search = { X = [5, 1, 2, 3] }
            """,
        }
    )
    tuned = pairsweep.tune(project.path, rollouts=100, ray=False, quiet=True)
    assert (tuned.params, tuned.report.rollouts) == ({"X": 2}, 12)
    assert (project.path / "builds.log").read_text() == "\n"
    held = pairsweep.confirm(tuned, ray=False, quiet=True)
    assert (held.comparison.candidate, held.comparison.mean_diff) == ("tuned", 9)


def test_a_search_whose_time_is_up_ends_with_a_winner(project):
    write(project, "grid = { c = [0.1, 2, 9], depth = [2, 3, 4] }")
    report = pairsweep.tune(project.path, time="1ms", quiet=True).report
    assert report.complete and len(report.rounds) == 1 and report.best.params["c"] == 2


def test_a_search_in_which_everything_fails_has_no_winner(project):
    write(project, 'search = { rule = ["broken"], depth = { low = 2, high = 30 } }')
    report = json.loads(project.cli("tune", "--rollouts", 6, "--json", status=1).stdout)
    assert report["best"] is None and "no such rule" in report["first_failure"]["reason"]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("", {}, "nothing to tune"),
        ("search = { c = { low = 2, high = 1 } }", {}, "search.c: low must be below high"),
        ("search = { c = { low = 0, high = 1.0, log = true } }", {}, "must start above 0"),
        ("search = { c = { lo = 0, high = 1 } }", {}, 'Did you mean "low"'),
        ("search = { c = { low = 0, high = inf } }", {}, "high must be a number"),
        ("search = { c = 3 }", {}, "or a list of choices"),
        ("search = { c = [1, 1] }", {}, "listed twice"),
        ("search = { c = [1] }\ngrid = { c = [2] }", {}, "both grid and search"),
        ("search = { cc = [1, 2] }", {}, "cc"),
        ("search = { c = [1, 2] }", {"rollouts": None}, "how much to spend"),
        ("search = { c = [1, 2] }", {"rollouts": 3}, "at least 4"),
        ("search = { c = [1, 2] }", {"rollouts": None, "time": "10"}, "has no unit"),
        ("search = { c = [1, 2] }", {"seeds": "holdout"}, "would spend it"),
        ("search = { c = [1, 2] }", {"policy": "nwe"}, 'Did you mean "new"'),
    ],
)
def test_bad_input_is_refused_before_a_run_exists(project, table, options, message):
    write(project, table, "seeds = { tuning = 9, holdout = { start = 100, count = 9 } }")
    with pytest.raises(pairsweep.BadInput, match=message):
        pairsweep.tune(project.path, **{"rollouts": 50} | options)
    assert not (project.path / "runs").exists()


@pytest.mark.parametrize("ray", [False, pytest.param("local", marks=pytest.mark.slow)])
def test_an_evaluator_scores_any_params_as_one_look(project, ray):
    write(project, "")
    with pairsweep.Evaluator(project.path, ray=ray, quiet=True) as evaluator:
        plain = evaluator.scores({"depth": 10})
        deeper, broken = evaluator.scores([{"depth": 20, "bonus": 0}, {"rule": "broken"}], seeds=[7, 3])
        with pytest.raises(pairsweep.BadInput, match="seed 30 is not among"):
            evaluator.scores({}, seeds=[30])
        default = evaluator.scores({}, seeds=[3])
    assert plain.shape == (30,) and deeper == pytest.approx(plain[[7, 3]]) and (broken != broken).all()
    assert default == pytest.approx(plain[3] - 0.8)
    assert [look.state for look in pairsweep.runs(project.path)] == ["complete"]
    assert pairsweep.load(evaluator).num_rows == 35
    with pytest.raises(pairsweep.Stopped, match="closed"):
        evaluator.scores({})
    assert pairsweep.confirm(evaluator, params={"depth": 20}, quiet=True).comparison.mean_diff == pytest.approx(2.8)
