"""Seeded simulations: smaller runs of those in benchmarks/error_rates.py."""

import runpy
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

from pairsweep.stats.compare import compare_scores
from pairsweep.stats.size import detectable_difference, sample_size

pytestmark = pytest.mark.long

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(BENCHMARKS)
    simulate = SimpleNamespace(**runpy.run_path(BENCHMARKS / "error_rates.py"))
    designs = import_module("designs")


def test_equal_policies_are_rarely_called_better():
    assert 0.015 < simulate.false_better("normal", 30, 4000)[2] < 0.032
    assert max(simulate.false_better_binary(0.5, 50, 1000)) < 0.04


def test_the_hull_halves_students_false_verdicts_on_skewed_differences():
    _, student, verdict = simulate.false_better("-exponential", 30, 4000)
    assert verdict < 0.042 and student > 0.055


def test_twenty_equal_candidates_rarely_give_any_verdict_or_ranking():
    assert max(simulate.false_in_grid(20, 30, 60)) <= 0.1


@pytest.mark.parametrize(("runs", "trained"), [(3, True), (3, False), (5, True), (5, False)])
def test_intervals_over_few_training_runs_cover(runs, trained):
    episodes_alone, crossed = simulate.training_coverage(runs, 0.5, trained, 400)
    assert crossed >= 0.93 and episodes_alone < 0.8


def test_the_default_interval_covers_more_than_the_papers():
    paper, calibrated = (simulate.aggregate_coverage([3] * 12, form, 120)[0] for form in (True, False))
    assert paper < 0.9 <= calibrated


@pytest.mark.parametrize(
    ("design", "holes"),
    [
        ("tasks, pairs", "2% shared failures"),
        ("tasks, runs, shared seeds", "one row missing"),
        ("tasks, runs, each side's seeds", "unequal runs"),
    ],
)
def test_luck_that_tasks_share_is_in_every_interval_whatever_the_holes(design, holes):
    false, power, coverage = designs.design_rates(design, holes, 0.5, "seeds", 60)
    assert false <= 0.12 and power > 0.5 and min(coverage.values()) >= 0.85


def test_size_delivers_its_power_when_a_training_run_is_alike_on_every_task():
    assert simulate.delivered_power_trained(3, 0.7, 12, 8)[0] > 0.72


@pytest.mark.parametrize("noise", ["normal", "-lognormal", "5% disasters"])
def test_size_delivers_its_power_and_the_detectable_difference_comes_close(noise):
    size, detectable = simulate.delivered_power(noise, 400, 8, 120)
    assert 0.77 < size < 0.88
    assert 0.7 < detectable < 0.88  # a pilot tends to miss part of a heavy tail


def test_size_delivers_its_power_for_binary_scores():
    assert simulate.delivered_power_binary(400, 4, 200)[0] == approx(0.82, abs=0.04)


def test_size_agrees_with_normal_theory_at_any_n():
    pilot = np.random.default_rng(0).normal(size=20_000)
    for difference in (0.1, -0.001):
        assert sample_size(pilot, difference).n == approx(7.85 / difference**2, rel=0.08)
    assert detectable_difference(compare_scores(pilot * 0, pilot)) == approx(2.8 / 20_000**0.5, rel=0.03)


def test_a_binary_run_could_detect_the_difference_that_needs_its_size():
    old, new = (np.random.default_rng(0).random((2, 500)) < 0.5).astype(float)
    detectable = detectable_difference(compare_scores(old, new))
    assert sample_size(new - old, detectable, binary=True).n == approx(500, rel=0.1)


@pytest.mark.parametrize(
    ("pilot", "difference", "message"),
    [
        ([1, 1, 1], 1, "all equal"),
        ([1], 1, "at least 2"),
        ([1, 2], 0, "other than 0"),
        ([1, 2], 1e-200, "more than"),
    ],
)
def test_size_refuses_what_it_cannot_answer(pilot, difference, message):
    with pytest.raises(ValueError, match=message):
        sample_size(pilot, difference)
