import numpy as np
from pytest import approx

from pairsweep.stats.describe import (
    Estimate,
    gap,
    mean_interval,
    running_mean,
    summarize,
    variance_removed,
    worst_pairs,
)


def test_summary_agrees_with_numpy_and_skips_failures():
    values = np.random.default_rng(0).lognormal(size=70_000)
    summary, ordered = summarize([*values, None]), np.sort(values)
    assert (summary.n, summary.minimum, summary.maximum) == (70_000, ordered[0], ordered[-1])
    assert (summary.mean, summary.median, summary.sd) == approx((values.mean(), np.median(values), values.std(ddof=1)))
    assert summary.quantiles == approx({share: np.quantile(values, share) for share in summary.quantiles})
    assert summary.worst_mean == approx(ordered[:3500].mean())
    assert summarize(values, "min").worst_mean == approx(ordered[-3500:].mean())
    assert summarize([None]) is None


def test_the_trace_is_the_running_mean_of_the_usable_pairs():
    values = np.random.default_rng(0).normal(size=1003)
    values[:30] = values[500] = np.nan
    seen, means = running_mean(values, 50)
    assert (seen[0], seen[-1]) == (40, 1003)
    assert means == approx([np.nanmean(values[:count]) for count in seen])


def test_worst_pairs_are_losses_in_order():
    values = np.array([1, -2, np.nan, -5, -2, 0, -2])
    assert worst_pairs(values, 3).tolist() == [3, 1, 4]
    assert worst_pairs(values, 9).tolist() == [3, 1, 4, 6]
    assert worst_pairs(np.abs(values)).tolist() == []


def test_pairing_removes_the_variance_that_seeds_share():
    seed, old, new = np.random.default_rng(0).normal(size=(3, 20_000))
    assert variance_removed(3 * seed + old, 3 * seed + new) == approx(0.9, abs=0.01)
    assert variance_removed([1, 1], [2, 2]) is None


def test_a_gap_between_rates_matches_newcombe_1998():
    first, second = mean_interval([1] * 56 + [0] * 14), mean_interval([1] * 48 + [0] * 32)
    assert gap(first, second).interval == approx((0.0524, 0.3339), abs=1e-4)
    assert gap(first, Estimate(0.5, None)).interval is None
