"""The search itself: arrays in, choices out."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pairsweep.orchestrator.plan.space import ParamSpace
from pairsweep.orchestrator.sweep.search import Range
from pairsweep.stats.scores import Rules
from pairsweep.stats.search.merits import hear
from pairsweep.stats.search.method import candidates, ranking
from pairsweep.stats.search.schedule import FEWEST_ROLLOUTS, positions, schedule
from pairsweep.stats.search.space import Axis, Space

SQUARE = Space([Axis(0, 1), Axis(0, 1)])


def search(space, score, rollouts=200, rules=None, heats=False):
    """The winner. `score(points, seed)` gives a score for each point."""
    rounds = []
    used = 0
    for shape in schedule(space, rollouts, 100):
        points = candidates(space, rounds, shape.candidates, seed=0)
        scores = np.array([score(points, seed) for seed in positions(used, shape.seeds, 100)]).T
        used += shape.seeds
        groups = np.arange(len(points)) // 8 if heats else None
        rounds.append(hear(points, scores[:, :, None], rules or Rules(), groups))
    return ranking(space, rounds)[0]


def bowl(points, seed):
    noise = np.random.default_rng(seed).normal(0, 0.02, len(points))
    return noise - ((points - [0.3, 0.8]) ** 2).sum(axis=1)


@settings(derandomize=True, deadline=None)
@given(st.integers(FEWEST_ROLLOUTS, 10**6), st.integers(1, 5000), st.sampled_from([1, 2, 7, 300, 10**6]))
def test_a_schedule_keeps_to_its_rollouts_its_seeds_and_its_space(rollouts, seeds, size):
    shapes = schedule(Space([Axis(1, size, whole=True)]), rollouts, seeds, at_once=8)
    assert sum(shape.rollouts for shape in shapes) <= rollouts
    assert all(1 <= shape.seeds <= seeds and min(2, size) <= shape.candidates <= size for shape in shapes)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.floats(1e-9, 1e9), st.floats(1.001, 1e6), st.booleans(), st.booleans())
def test_candidates_are_distinct_in_range_and_of_the_ranges_type(low, factor, log, whole):
    ends = (int(low) + 1, int(low * factor) + 2) if whole else (low, low * factor)
    params = ParamSpace({"x": Range(*ends, log), "rule": ["a", 1, True]})
    rows = candidates(params.space, [], 12, seed=1)
    points = list(map(params.params, rows))
    assert len(np.unique(rows, axis=0)) == len(rows) == min(12, params.space.size)
    assert all(ends[0] <= point["x"] <= ends[1] and isinstance(point["x"], int) == whole for point in points)
    assert np.array_equal(params.rows(points), rows)


def test_it_finds_the_summit_whatever_the_seeds_luck_and_the_scores_unit():
    best = search(SQUARE, bowl)
    assert best == pytest.approx([0.3, 0.8], abs=0.07)
    lucky = search(SQUARE, lambda points, seed: 1024 * (bowl(points, seed) + 100 * (seed % 7)))
    assert lucky == pytest.approx(best, abs=0.02)
    assert search(SQUARE, lambda *at: -bowl(*at), rules=Rules("min")) == pytest.approx(best, abs=0.02)


def test_a_slow_machine_under_some_heats_misleads_nobody():
    def score(points, seed):
        speeds = np.random.default_rng([1, seed]).normal(0, 50, len(points))
        return bowl(points, seed) + speeds[np.arange(len(points)) // 8]

    assert search(SQUARE, score, heats=True) == pytest.approx([0.3, 0.8], abs=0.1)


def test_disasters_do_not_hide_the_summit():
    best = search(SQUARE, lambda points, seed: bowl(points, seed) - 1e9 * np.maximum(points[:, 0] - 0.6, 0))
    assert best == pytest.approx([0.3, 0.8], abs=0.1)


@pytest.mark.parametrize(
    "rules", [Rules("min"), Rules("min", failure_score=0), Rules("min", failure_score=99), Rules("min", scale="log")]
)
def test_failing_on_hard_seeds_never_wins(rules):
    def cost(points, seed):
        costs = 10 + 5 * (seed % 2) - points[:, 0]
        return np.where((points[:, 0] > 0.7) & (seed % 2 == 1), np.nan, costs)

    assert 0.5 < search(Space([Axis(0, 1)]), cost, rules=rules)[0] <= 0.7


def test_a_needle_among_quiet_scores_is_not_smoothed_away():
    space = Space([Axis(0, 19, whole=True)])
    assert search(space, lambda points, _: np.where(points[:, 0] == 3, 21.0, points[:, 0]), rollouts=400) == [3]
