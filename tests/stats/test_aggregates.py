import numpy as np
import pytest
from pytest import approx
from scipy.stats import mannwhitneyu, trim_mean, ttest_ind

from pairsweep.stats import shares
from pairsweep.stats.aggregates import aggregate
from pairsweep.stats.bootstrap import Bootstrap
from pairsweep.stats.compare import compare
from pairsweep.stats.designs import RunScores, TaskScores
from pairsweep.stats.effects import effects_of
from pairsweep.stats.figures import PolicyScores, policy_aggregates
from pairsweep.stats.profiles import performance_profile, probability_of_improvement
from pairsweep.stats.scores import Rules

RNG = np.random.default_rng(0)
TASKS = RNG.lognormal(np.linspace(-1, 1, 8)[:, None], 0.3, (8, 5))
RAGGED = [RNG.integers(6, size=size) / 3 for size in (3, 9, 4, 6)]


def as_runs(task):
    return [RunScores(np.array([score]), name=str(k)) for k, score in enumerate(task)]


def as_seeds(task):
    return [RunScores(task, range(len(task)))]


def policy(tasks):
    return PolicyScores([effects_of(as_runs(task), trained=True) for task in tasks], by_run=True)


def compare_aggregates(old, new, objective="max", units=as_runs, **rules):
    tasks = [TaskScores(units(ours), units(theirs)) for ours, theirs in zip(old, new, strict=True)]
    return compare(tasks, Rules(objective, **rules))


def test_the_default_figures_have_the_papers_values():
    found = policy_aggregates(policy(TASKS), 0.05)
    assert {name: each.value for name, each in found.items()} == approx(
        {name: each.value for name, each in aggregate(TASKS).items()}
    )
    assert all(each.interval[0] < each.value < each.interval[1] for each in found.values())
    chance = shares.improvement(policy(TASKS), policy(TASKS * 1.2), 0.05)
    assert chance.value == approx(probability_of_improvement(TASKS, TASKS * 1.2).value)
    ours, theirs = shares.profile(policy(TASKS), np.array([0.5, 2]), 0.05), performance_profile(TASKS, [0.5, 2])
    assert [share.value for share in ours.shares] == approx([share.value for share in theirs.shares])


def test_a_task_with_more_training_runs_weighs_no_more():
    even = TASKS[:, :4]
    uneven = [np.tile(task, 3) if k > 4 else task for k, task in enumerate(even)]
    before, after = (policy_aggregates(policy(tasks), 0.05) for tasks in (even, uneven))
    assert [each.value for each in after.values()] == approx([each.value for each in before.values()])


def test_the_iqm_of_one_task_gets_yuens_interval():
    old, new = np.random.default_rng(4).normal(size=(2, 1, 12))
    expected = ttest_ind(new[0], old[0], equal_var=False, trim=0.25).confidence_interval()
    assert compare_aggregates(old, new, aggregate="iqm").interval == approx(tuple(expected))


@pytest.mark.parametrize("tasks", [TASKS, RAGGED], ids=["equal", "unequal"])
def test_aggregates_follow_their_definitions(tasks):
    pooled, means = np.concatenate(tasks), [task.mean() for task in tasks]
    expected = [trim_mean(pooled, 0.25), np.mean(means), np.median(means), 1 - np.minimum(pooled, 1).mean()]
    found = aggregate(tasks)
    assert [estimate.value for estimate in found.values()] == approx(expected)
    assert all(each.interval[0] < each.value < each.interval[1] for each in found.values())
    assert found == aggregate(tasks)


def test_the_papers_form_is_the_plain_stratified_bootstrap():
    drawn = np.take_along_axis(TASKS[None], np.random.default_rng(1).integers(5, size=(20_000, 8, 5)), axis=2)
    expected = np.quantile(trim_mean(drawn.reshape(20_000, -1), 0.25, axis=1), [0.025, 0.975])
    paper = aggregate(TASKS, bootstrap=Bootstrap(20_000))["iqm"].interval
    assert paper == approx(expected, abs=0.005)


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


@pytest.mark.parametrize("statistic", ["iqm", "mean"])
def test_higher_scores_are_better_by_either_aggregate(statistic):
    assert compare_aggregates(TASKS, TASKS * 3, aggregate=statistic).verdict == "better"
    assert compare_aggregates(TASKS, TASKS * 3, "min", aggregate=statistic).verdict == "worse"
    assert compare_aggregates(TASKS, TASKS, aggregate=statistic).verdict == "inconclusive"


def test_shared_seeds_show_a_gain_that_independent_units_hide():
    old = np.random.default_rng(2).normal(size=(3, 200))
    new = old + np.random.default_rng(3).normal(0.03, 0.02, old.shape)
    assert compare_aggregates(old, new).verdict == "inconclusive"
    assert compare_aggregates(old, new, units=as_seeds).verdict == "better"
    assert compare_aggregates(old, new, "min", units=as_seeds).verdict == "worse"


@pytest.mark.parametrize("units", [as_runs, as_seeds])
def test_a_failure_on_one_task_withholds_the_verdict(units):
    new = TASKS * 3
    new[0, 0] = np.nan
    assert compare_aggregates(TASKS, new, units=units).verdict == "withheld"
    assert compare_aggregates(TASKS, new, failure_score=0, units=units).verdict == "better"
    assert compare_aggregates(TASKS, new, failure_score=9, units=units).verdict == "withheld"
