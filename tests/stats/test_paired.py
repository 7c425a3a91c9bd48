import dataclasses
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from pairsweep.stats.compare import compare_scores
from pairsweep.stats.rates import failure_rate_bound, wilson
from pairsweep.stats.scores import Rules, as_pairs, oriented

SLEEP = np.array([1.2, 2.4, 1.3, 1.3, 0, 1.0, 1.8, 0.8, 4.6, 1.4])  # Student (1908)
NOISE = np.random.default_rng(0).normal(size=100)
BASE = 10 + np.random.default_rng(1).normal(size=100)


def failing(scores, *seeds):
    scores = scores.copy()
    scores[list(seeds)] = np.nan
    return scores


def test_students_sleep_data():
    result = compare_scores(np.zeros(10), SLEEP)
    assert result.mean_diff == approx(1.58)
    assert result.mean_diff / result.stderr == approx(4.0621, abs=1e-4)
    assert result.t_interval == approx((0.7001142, 2.4598858))
    assert result.interval == approx((0.70011, 3.33977), abs=1e-5)
    assert result.rule_of_thumb == approx((0.80208, 2.35792), abs=1e-5)
    assert (result.verdict, result.wins, result.ties, result.losses) == ("better", 9, 1, 0)
    assert str(result).startswith("better: +1.58 [+0.7001, +3.34], n = 10.")


@pytest.mark.parametrize(
    ("table", "expected", "digits"),
    [
        ((1, 1, 7, 12), (-0.517, -0.026), 3),  # Fagerland et al. (2014)
        ((59, 6, 16, 80), (-0.1240, -0.0054), 4),  # R's contingencytables
        ((0, 3, 0, 0), (-0.1230, 1), 4),
    ],
)
def test_binary_scores_get_tangos_published_interval(table, expected, digits):
    result = compare_scores(np.repeat([1, 0, 1, 0], table), np.repeat([1, 1, 0, 0], table))
    assert result.method == "tango"
    assert tuple(round(end, digits) for end in result.interval) == expected


def test_wilson_intervals_of_newcombe_1998():
    found = [wilson(15, 148), wilson(0, 20), wilson(1, 29)]
    assert np.round(found, 4).tolist() == [[0.0624, 0.1605], [0, 0.1611], [0.0061, 0.1718]]


def test_clean_rollouts_leave_a_failure_rate_open():
    assert failure_rate_bound(0, 300) == approx(1 - 0.05 ** (1 / 300))
    assert failure_rate_bound(5, 5) == 1


@pytest.mark.parametrize(("old", "new"), [(0, 1), (2, 5)])
def test_equal_differences_need_the_sign_test(old, new):
    results = [compare_scores([old] * n, [new] * n) for n in (1, 5, 6)]
    assert [result.verdict for result in results] == ["inconclusive", "inconclusive", "better"]
    assert [result.interval for result in results[:2]] == [None, None]


def test_rounding_is_not_evidence():
    assert compare_scores(BASE[:4], BASE[:4] * 3 / 3 + 0.1).interval is None
    assert compare_scores([0.1, 1.7, 100.3], [0.2, 1.8, 100.4]).interval is None
    for scale in ("absolute", "relative"):
        result = compare_scores(BASE, np.nextafter(BASE, 99), scale=scale)
        assert (result.verdict, result.ties) == ("inconclusive", 100)
        assert "same code" in result.reason


def test_small_differences_between_large_whole_scores_are_real():
    assert compare_scores([2.0**52] * 20, [2.0**52 + 1, 2.0**52 + 2] * 10).verdict == "better"
    with pytest.raises(ValueError, match="tie as floats"):
        compare_scores([2**60, 3], [2**60 + 1, 4])


@pytest.mark.parametrize("size", [1e-300, 1e300])
def test_magnitude_changes_nothing(size):
    result = compare_scores(np.zeros(10), SLEEP * size)
    assert np.divide(result.interval, size) == approx((0.70011, 3.33977), abs=1e-5)


def test_differences_that_overflow_withhold_the_verdict():
    old, new = np.append(BASE, 1.5e308), np.append(BASE + 1, -1.5e308)
    assert compare_scores(old, new).verdict == "withheld"
    assert differences(old, new, scale="relative")[-1] == -2


def test_margin_allows_equivalence_and_the_no_worse_gate():
    close = compare_scores(BASE, BASE + NOISE / 10 - 0.1, margin=0.5)
    assert (close.verdict, close.passes("no-worse"), close.passes("better")) == ("equivalent", True, False)
    assert not compare_scores(BASE, BASE + NOISE, margin=0.01).passes("no-worse")
    assert compare_scores(BASE, BASE, margin=0.1).passes("no-worse")
    with pytest.raises(ValueError, match="needs a margin"):
        compare_scores(BASE, BASE).passes("no-worse")


def test_a_family_shares_alpha():
    assert compare_scores(BASE, NOISE, family=5).interval == compare_scores(BASE, NOISE, alpha=0.01).interval


def test_a_candidate_that_alone_failed_is_not_better():
    result = compare_scores(BASE, failing(BASE + 1 + NOISE, 3), margin=0.1)
    assert (result.verdict, result.n, result.candidate_only_failed) == ("withheld", 99, 1)
    assert result.overturn == approx(-99 * result.mean_diff)
    assert "failure_score" in result.reason
    assert not (result.can_win or result.passes("better") or result.passes("no-worse"))


def test_failures_withhold_only_the_verdict_that_they_could_have_caused():
    gain, loss = BASE + 1 + NOISE, BASE - 1 + NOISE
    assert compare_scores(BASE, failing(loss, 3)).verdict == "worse"
    assert compare_scores(failing(BASE, 3), loss).verdict == "withheld"
    assert compare_scores(failing(BASE, 3), gain).verdict == "better"
    assert compare_scores(failing(BASE, 3), failing(gain, 3)).verdict == "better"
    assert compare_scores([None] * 9, [None] * 9).verdict == "withheld"


def test_failing_significantly_more_is_worse_whatever_the_scores():
    assert compare_scores(BASE, failing(BASE + 5, *range(10))).verdict == "worse"
    assert compare_scores(BASE, [None] * 100).verdict == "worse"


def test_a_failure_score_counts_unless_it_rewards_failing():
    new = failing(BASE + 1, 3)
    scored = compare_scores(BASE, new, failure_score=0)
    assert (scored.verdict, scored.n, scored.mean_diff) == ("better", 100, approx((99 - BASE[3]) / 100))
    for sides in ((BASE, new), (new, BASE)):
        rewarded = compare_scores(*sides, "min", failure_score=0)
        assert (rewarded.verdict, rewarded.can_win) == ("withheld", False)
        assert "rewards failing" in rewarded.reason


def test_a_failure_is_the_worst_relative_result():
    old, new = [4, 0, 5, None, None], [2, 0, None, 7, None]
    assert differences(old, new, scale="relative").tolist() == [-0.5, 0, -1, 1, 0]
    assert differences(old, new, "min", scale="relative").tolist() == [0.5, 0, -1, 1, 0]
    assert differences([4, 5], [-4, None], scale="relative").tolist() == [-2, -2]


def test_the_log_scale_needs_positive_scores():
    assert compare_scores(BASE, BASE * 2, scale="log").mean_diff == approx(np.log(2))
    result = compare_scores(BASE, np.append(0, BASE[1:] * 2), scale="log")
    assert result.verdict == "withheld"
    assert "positive" in result.reason


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (([1, 2], [1]), {}, "2 scores and candidate has 1"),
        (([], []), {}, "empty"),
        ((["a"], [1]), {}, "baseline must be a sequence of numbers"),
        (([1], [[1]]), {}, "candidate must be a flat"),
        (([1], [1]), {"objective": "maximise"}, "objective must be"),
        (([1], [1]), {"margin": -1}, "margin must be"),
        (([1], [1]), {"alpha": 0.95}, "alpha must be"),
        (([1], [1]), {"family": 0}, "family must be"),
        (([1], [1]), {"scale": "ratio"}, "scale must be"),
        (([1], [1]), {"failure_score": np.nan}, "failure_score must be"),
    ],
)
def test_bad_input_is_named(scores, options, message):
    with pytest.raises(ValueError, match=message):
        compare_scores(*scores, **options)


SCORE = st.none() | st.integers(0, 1) | st.floats()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(
    st.lists(st.tuples(SCORE, SCORE), min_size=1, max_size=12),
    st.sampled_from(["absolute", "relative", "log"]),
)
def test_any_scores_give_finite_figures_that_mirror_when_the_sides_swap(pairs, scale):
    old, new = zip(*pairs, strict=True)
    result, swapped = compare_scores(old, new, scale=scale), compare_scores(new, old, scale=scale)
    json.dumps(dataclasses.asdict(result), allow_nan=False)
    assert (result.wins, result.ties, result.n) == (swapped.losses, swapped.ties, swapped.n)
    assert result.verdict != "better" or swapped.verdict in ("worse", "withheld")
    if result.interval:
        assert result.interval[0] <= result.mean_diff <= result.interval[1]
        assert result.interval == approx((-swapped.interval[1], -swapped.interval[0]))


def differences(old, new, objective="max", *, scale):
    return oriented(*as_pairs(old, new), Rules(objective, scale=scale))
