import numpy as np
import pytest
from pytest import approx
from scipy.stats import mannwhitneyu, trim_mean

from pairsweep.stats.aggregates import aggregate
from pairsweep.stats.bootstrap import Bootstrap
from pairsweep.stats.compare import compare
from pairsweep.stats.designs import Design, TaskScores
from pairsweep.stats.profiles import performance_profile, probability_of_improvement
from pairsweep.stats.scores import Rules

RNG = np.random.default_rng(0)
TASKS = RNG.lognormal(np.linspace(-1, 1, 8)[:, None], 0.3, (8, 5))
RAGGED = [RNG.integers(6, size=size) / 3 for size in (3, 9, 4, 6)]
SEEDS = Bootstrap(1000, shared_seeds=True)
RUNS = Bootstrap(1000)


def compare_aggregates(old, new, objective="max", statistic="iqm", bootstrap=RUNS, **rules):
    tasks = [TaskScores([ours], [theirs]) for ours, theirs in zip(old, new, strict=True)]
    design = Design.TASK_PAIRS if bootstrap.shared_seeds else Design.TASK_GROUPS
    return compare(tasks, design, Rules(objective, **rules), statistic=statistic, bootstrap=bootstrap)


@pytest.mark.parametrize("tasks", [TASKS, RAGGED], ids=["equal", "unequal"])
def test_aggregates_follow_their_definitions(tasks):
    pooled, means = np.concatenate(tasks), [task.mean() for task in tasks]
    expected = [trim_mean(pooled, 0.25), np.mean(means), np.median(means), 1 - np.minimum(pooled, 1).mean()]
    found = aggregate(tasks)
    assert [estimate.value for estimate in found.values()] == approx(expected)
    assert all(each.interval[0] < each.value < each.interval[1] for each in found.values())
    assert found == aggregate(tasks)


def test_the_papers_form_is_the_plain_stratified_bootstrap_and_is_narrower():
    drawn = np.take_along_axis(TASKS[None], np.random.default_rng(1).integers(5, size=(20_000, 8, 5)), axis=2)
    expected = np.quantile(trim_mean(drawn.reshape(20_000, -1), 0.25, axis=1), [0.025, 0.975])
    paper = aggregate(TASKS, bootstrap=Bootstrap(20_000, calibrated=False))["iqm"].interval
    assert paper == approx(expected, abs=0.005)
    assert np.ptp(aggregate(TASKS)["iqm"].interval) > 1.05 * np.ptp(paper)


def test_a_task_with_one_training_run_gives_no_interval():
    assert aggregate([[1, 2, 3], [2]])["mean"].interval is None
    assert compare_aggregates(TASKS[:, :1], TASKS[:, :1] + 5).verdict == "inconclusive"


def test_probability_of_improvement_is_the_mean_mann_whitney_statistic():
    new = [np.append(task, 1) + 1 / 3 for task in RAGGED]
    pairs = zip(RAGGED, new, strict=True)
    expected = np.mean([mannwhitneyu(b, a).statistic / (len(a) * len(b)) for a, b in pairs])
    found = probability_of_improvement(RAGGED, new)
    assert found.value == approx(expected)
    assert found.interval[0] < found.value < found.interval[1]
    assert probability_of_improvement(RAGGED, new, "min").value == approx(1 - expected)
    assert probability_of_improvement([[1, 2]], [[None, 0]], "min").value == 0.5


def test_profiles_count_scores_strictly_above():
    profile = performance_profile([[0, 1, 1, 2], [1, 3]], [-1, 1, 3])
    assert [share.value for share in profile.shares] == [1, 0.375, 0]
    assert profile.shares[1].interval[0] < 0.375 < profile.shares[1].interval[1]


@pytest.mark.parametrize("statistic", ["iqm", "mean", "median", "optimality_gap"])
def test_higher_scores_are_better_by_every_aggregate(statistic):
    assert compare_aggregates(TASKS, TASKS * 3, statistic=statistic).verdict == "better"
    assert compare_aggregates(TASKS, TASKS, statistic=statistic).verdict == "inconclusive"


def test_shared_seeds_show_a_gain_that_independent_units_hide():
    old = np.random.default_rng(2).normal(size=(3, 200))
    new = old + np.random.default_rng(3).normal(0.03, 0.02, old.shape)
    assert compare_aggregates(old, new, bootstrap=Bootstrap(1000)).verdict == "inconclusive"
    assert compare_aggregates(old, new, bootstrap=SEEDS).verdict == "better"
    assert compare_aggregates(old, new, "min", bootstrap=SEEDS).verdict == "worse"


@pytest.mark.parametrize("bootstrap", [Bootstrap(1000), SEEDS], ids=["training runs", "seeds"])
def test_a_failure_on_one_task_withholds_the_verdict(bootstrap):
    new = TASKS * 3
    new[0, 0] = np.nan
    assert compare_aggregates(TASKS, new, bootstrap=bootstrap).verdict == "withheld"
    assert compare_aggregates(TASKS, new, failure_score=0, bootstrap=bootstrap).verdict == "better"
    assert compare_aggregates(TASKS, new, failure_score=9, bootstrap=bootstrap).verdict == "withheld"
