from functools import partial

import numpy as np
import pytest
from pytest import approx

from pairsweep.stats.compare import compare, compare_scores
from pairsweep.stats.describe import summarize
from pairsweep.stats.designs import RunScores, TaskScores
from pairsweep.stats.scores import Rules


def compare_training_runs(old, new, objective="max", shared_seeds=True, **rules):
    def runs(side):
        rows = np.atleast_2d(np.array(side, dtype=float))
        return [RunScores(row, range(len(row)) if shared_seeds else None, str(k)) for k, row in enumerate(rows)]

    return compare([TaskScores(runs(old), runs(new))], Rules(objective, **rules))


compare_unpaired = partial(compare_training_runs, shared_seeds=False)
OLD, NEW = np.random.default_rng(0).normal([[[10]], [[12]]], 1, (2, 3, 60))


def test_three_training_runs_do_not_settle_a_large_gap():
    ppo, gae = np.array([[82.9], [76.8], [90.9]]), np.array([[84.2], [41.9], [42.6]])
    for result in (
        compare_training_runs(ppo, gae, shared_seeds=False),
        compare_unpaired(ppo[:, 0], gae[:, 0]),
    ):
        assert (result.verdict, result.n) == ("inconclusive", 3)
        assert result.interval == approx((-82.0, 27.4), abs=0.05)
    spreads = [(runs.median, runs.minimum, runs.maximum) for runs in map(summarize, (ppo[:, 0], gae[:, 0]))]
    assert spreads == [(82.9, 76.8, 90.9), (42.6, 41.9, 84.2)]


def test_one_lucky_training_run_is_not_a_better_method():
    lucky = NEW + np.array([[6], [-2], [-2]])
    assert compare_scores(OLD.mean(axis=0), lucky.mean(axis=0)).verdict == "better"
    assert compare_training_runs(OLD, lucky).verdict == "inconclusive"


@pytest.mark.parametrize("shared_seeds", [True, False])
@pytest.mark.parametrize("old", [OLD, OLD[0]], ids=["trained", "plain"])
def test_a_gain_in_every_training_run_is_found(old, shared_seeds):
    result = compare_training_runs(old, NEW, shared_seeds=shared_seeds)
    assert (result.verdict, result.mean_diff) == ("better", approx(NEW.mean() - old.mean()))
    assert compare_training_runs(old, NEW, "min", shared_seeds=shared_seeds).verdict == "worse"


@pytest.mark.parametrize("shared_seeds", [True, False])
def test_failures_never_help_a_training_run(shared_seeds):
    new = NEW.copy()
    new[1, 5] = np.nan

    def verdict(*objective, **options):
        return compare_training_runs(OLD, new, *objective, shared_seeds=shared_seeds, **options).verdict

    assert verdict() == "withheld"
    assert verdict(failure_score=0) == "better"
    assert verdict("min", failure_score=0) == "withheld"
    new[1] = np.nan
    assert verdict() == "withheld"
    new[:, :30] = new[:, 30:55] = np.nan
    assert verdict() == "worse"


def test_a_run_gains_nothing_by_lacking_a_hard_seed():
    hard = np.append(-1000, np.zeros(59))
    old = [RunScores(run + hard, range(60), str(k)) for k, run in enumerate(OLD)]
    new = [RunScores(run + hard, range(60), str(k)) for k, run in enumerate(NEW)]
    whole = compare([TaskScores(old, new)], Rules())
    new[0] = RunScores(NEW[0, 1:], range(1, 60), "0")
    assert compare([TaskScores(old, new)], Rules()).interval == approx(whole.interval, abs=0.02)


def test_unpaired_rates_get_newcombes_published_interval():
    result = compare_unpaired([1] * 48 + [0] * 32, [1] * 56 + [0] * 14)
    # Newcombe's (1998) example for method 10. statsmodels 0.15.0 gives [0.05243, 0.33387].
    assert result.interval == approx((0.0524, 0.3339), abs=1e-4)
    assert (result.verdict, result.paired) == ("better", False)


def test_unpaired_scores_without_spread_need_enough_of_them():
    verdicts = [compare_unpaired([2] * n, [3] * n).verdict for n in (1, 3, 6)]
    assert verdicts == ["inconclusive", "inconclusive", "better"]
