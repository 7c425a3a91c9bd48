"""Batches whose seeds may share luck."""

import csv

import numpy as np
import pytest

from pairsweep.stats.compare import compare
from pairsweep.stats.designs import RunScores, TaskScores
from pairsweep.stats.scores import Rules
from pairsweep.stats.sizing import find_needs
from pairsweep.stats.ties import Ties
from pairsweep.workers.spec.layout import tied_size

DRAWS = """
    import numpy as np

    def own(seeds, gain=0): return np.array([np.random.default_rng([s, gain]).normal(gain) for s in seeds])
    def single(seed): return own([seed])[0]
    def array(seeds): return np.random.default_rng(seeds[0]).normal(1, size=len(seeds))
    def shared(seeds): return own(seeds) + 5 * np.random.default_rng(seeds.sum()).normal()
    def global_draw(seeds): return own(seeds) + 5 * np.random.normal()
    def storm(seeds): return own(seeds) + 9 * (seeds[0] == 200)
    def with_cases(seeds, case): return np.array([one["x"] for one in case]) + np.random.normal()
    def cases_alone(seeds, case): return [one["x"] for one in case]

    def moody(observation): return np.full(len(observation), np.random.randint(2))
    def lean(observation): return (observation[:, 2] > 0).astype(int)
"""


def batched(batch, *names, kind="rollout"):
    return {name: {kind: f"p.py:{name}", "batch": batch} for name in names}


def tied_sizes(project, policy):
    return {row["tied_batch"] for row in project.rows(policy=policy)}


def width(result):
    return result["interval"][1] - result["interval"][0]


@pytest.mark.parametrize(("batch", "size"), [(640, 20), (40, 40)])
def test_intervals_count_batches_where_a_score_depends_on_its_batch(project, sweeps, batch, size):
    project.write({"p.py": DRAWS})
    policies = {"single": {"rollout": "p.py:single"}} | batched(batch, "array", "shared", "global_draw")
    policies["gain"] = {"rollout": "p.py:own", "batch": batch, "params": {"gain": 1}}
    sweeps.write(None, policies, seeds=640)
    report = project.run()
    results = {result["candidate"]: result for result in report["comparisons"]}
    assert tied_sizes(project, "gain") == {None}
    assert results["gain"]["verdict"] == results["array"]["verdict"] == "better"
    assert width(results["array"]) < 1.5 * width(results["gain"])
    for name in ("shared", "global_draw"):
        assert tied_sizes(project, name) - {None} == {size}
        assert (results[name]["verdict"], results[name]["n"]) == ("inconclusive", 640)
        assert width(results[name]) > 3
        assert width(next(policy for policy in report["policies"] if policy["policy"] == name)) > 3
    project.cli("export", "run", "rows.csv")
    again = project.json("analyze", "rows.csv")["comparisons"]
    assert list(map(width, again)) == pytest.approx(list(map(width, results.values())))


def test_a_size_and_the_parts_of_an_export_count_batches_too(project, sweeps):
    project.write({"p.py": DRAWS})
    seeds = np.random.default_rng(0).permutation(640).tolist()
    sweeps.write(None, batched(20, "own", "shared"), seeds={"tuning": {"seeds": seeds}})
    [whole] = project.run()["comparisons"]
    # A batch shares a spread of 5, so a difference of 1 takes (2.8 * 5) ** 2 batches, or about 200.
    assert 100 < project.json("size", "run", "--difference", 1)["n"] / 20 < 400
    project.cli("export", "run", "rows.csv")
    with open(project.path / "rows.csv") as file:
        header, *rows = csv.reader(file)
    for name in ("own", "shared"):
        with open(project.path / f"{name}.csv", "w") as file:
            csv.writer(file).writerows([header, *(row for row in rows if row[0] == name)])
    [joined] = project.json("analyze", "own.csv", "shared.csv")["comparisons"]
    assert width(joined) == pytest.approx(width(whole))


@pytest.mark.parametrize("batch", [20, 400])
def test_a_size_with_training_runs_counts_batches(batch):
    rng = np.random.default_rng(1)
    seeds = range(640)

    def side():
        shared = rng.normal(0, 5, 32).repeat(20)
        ties = (Ties(seeds, 20),)
        return [RunScores(shared + rng.normal(size=640), seeds, ties=ties) for _ in range(4)]

    needs = find_needs([TaskScores(side(), side())], Rules(), 1, 0.8, lambda count: tied_size(count, batch))
    # Two sides that each share a spread of 5 need at least 2 * (2.8 * 5) ** 2 batches, or about 400.
    assert 400 < needs.seeds / batch < 6000


def test_a_rare_draw_is_found_in_the_batch_that_had_it(project, sweeps):
    project.write({"p.py": DRAWS})
    sweeps.write(None, batched(50, "own", "storm"), seeds=800)
    assert project.run()["comparisons"][0]["verdict"] == "inconclusive"
    assert [row["seed"] for row in project.rows(policy="storm") if row["tied_batch"]] == list(range(200, 250))


def test_a_rare_draw_beyond_the_checked_batches_withholds_the_verdict(project, sweeps):
    project.write({"p.py": DRAWS})
    sweeps.write(None, batched(5, "own", "storm"), seeds=240)
    (result,) = project.run()["comparisons"]
    assert result["verdict"] == "withheld" and "share luck" in result["reason"]
    project.cli("export", "run", "rows.csv")
    assert project.json("analyze", "rows.csv")["comparisons"][0]["verdict"] == "withheld"


def test_shared_luck_on_one_side_casts_doubt_on_a_single_batch_of_the_other(project, sweeps):
    project.write({"p.py": DRAWS})
    sweeps.write(None, batched(640, "own", "array", "shared"), seeds=640)
    assert [result["verdict"] for result in project.run()["comparisons"]] == ["better", "withheld"]
    assert len({row["started_at"] for row in project.rows(policy="own")}) == 1


def test_cases_are_checked_too(project, sweeps):
    project.write({"p.py": DRAWS, "cases.csv": "x\n" + "".join(f"{x}\n" for x in range(64))})
    sweeps.write(None, batched(64, "cases_alone", "with_cases"), seeds={"tuning": {"cases": "cases.csv"}})
    assert project.run()["comparisons"][0]["verdict"] in ("inconclusive", "withheld")
    assert (tied_sizes(project, "cases_alone"), tied_sizes(project, "with_cases")) == ({None}, {2})


def test_agents_are_checked_too(project, sweeps):
    pytest.importorskip("gymnasium")
    project.write({"p.py": DRAWS})
    sweeps.write({"gymnasium": "CartPole-v1"}, batched(64, "lean", "moody", kind="agent"), seeds=64)
    project.run()
    assert (tied_sizes(project, "lean"), tied_sizes(project, "moody")) == ({None}, {2})


@pytest.mark.parametrize(
    ("sizes", "tasks", "runs", "scale"),
    [
        ((20, 20), 1, 1, "absolute"),
        ((20, 27), 1, 1, "relative"),
        ((10, 20), 2, 1, "log"),
        ((20, 20), 1, 2, "absolute"),
    ],
)
def test_twins_with_tied_seeds_rarely_get_a_verdict(sizes, tasks, runs, scale):
    rng = np.random.default_rng(0)
    seeds = rng.permutation(240)

    def side(size):
        shared = rng.normal(size=240).repeat(size)[:240]
        ties = (Ties(seeds, size),)
        return [RunScores(20 + shared + rng.normal(size=240), seeds, str(run), ties=ties) for run in range(runs)]

    trials = ([TaskScores(*map(side, sizes)) for _ in range(tasks)] for _ in range(100))
    assert sum(compare(trial, Rules(scale=scale)).verdict != "inconclusive" for trial in trials) <= 9


def test_a_single_tied_batch_has_no_interval():
    ties = (Ties(range(50), 50),)
    old, new = (RunScores(np.arange(50.0) * slope, range(50), ties=ties) for slope in (1, 2))
    result = compare([TaskScores([old], [new])], Rules())
    assert (result.verdict, result.interval) == ("inconclusive", None)
