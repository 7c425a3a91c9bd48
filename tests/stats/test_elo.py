import math

import numpy as np
import pytest
from scipy.special import expit

from pairsweep.stats.compare import compare
from pairsweep.stats.describe import Estimate
from pairsweep.stats.designs import RunScores, TaskScores
from pairsweep.stats.elo import in_elo, in_normalized_elo, pentanomial
from pairsweep.stats.logistic import elo_of, lead_of_elo
from pairsweep.stats.ratings import Meeting, cycles, rate
from pairsweep.stats.repeats import find_repeats
from pairsweep.stats.scores import Rules
from pairsweep.stats.sizing import find_needs


def pairs_of(counts):
    return np.repeat(np.arange(5) / 4, counts)


def task(scores, repeats=None):
    return TaskScores.against_even([RunScores(np.asarray(scores, float), range(len(scores)), repeats=repeats)])


def judge(scores, repeats=None, **rules):
    return compare([task(scores, repeats)], Rules(match=True, **rules))


def games(rng, n, elo, seat):
    chances = expit((elo + np.array([seat, -seat])) * math.log(10) / 400)
    return (rng.random((n, 2)) < chances).astype(float)


def half(estimate):
    return (estimate.interval[1] - estimate.interval[0]) / 2


@pytest.mark.parametrize(
    ("counts", "elo", "normalized", "precision"),
    [
        # fastchess, app/tests/elo_test.cpp
        ([34, 54, 63, 64, 75], (55.58, 27.65), (57.94, 28.28), 0.005),
        # Stockfish pull request 6255
        ([1, 137, 4659, 203, 0], (2.22, 1.3), (12.00, 6.8), 0.05),
    ],
)
def test_published_values(counts, elo, normalized, precision):
    scores = pairs_of(counts)
    assert pentanomial(scores) == counts
    found = judge(scores)
    assert found.verdict == "better"
    ours = Estimate(found.mean_diff, found.interval)
    # Their ± is half the normal interval.
    margin = 1.959964 * scores.std() / math.sqrt(len(scores))
    theirs = Estimate(found.mean_diff, (found.mean_diff - margin, found.mean_diff + margin))
    for convert, (value, error) in ((in_elo, elo), (lambda lead: in_normalized_elo(lead, scores.var()), normalized)):
        assert convert(ours).value == pytest.approx(value, abs=0.005)
        assert half(convert(theirs)) == pytest.approx(error, abs=precision)
        assert half(convert(theirs)) <= half(convert(ours)) <= 1.02 * half(convert(theirs))


def test_a_clean_sweep_has_one_unbounded_end():
    won = judge([1] * 20)
    lost = judge([0] * 20)
    assert (won.verdict, lost.verdict) == ("better", "worse")
    assert 200 < elo_of(won.interval[0]) < elo_of(won.interval[1]) == math.inf
    assert lost.interval == (-won.interval[1], -won.interval[0])
    assert judge([1] * 5).verdict == "inconclusive"


def test_a_draw_in_place_of_a_win_does_not_raise_the_lower_end():
    assert judge([1] * 19 + [0.75]).interval[0] < judge([1] * 20).interval[0]


def test_the_margin_is_in_elo():
    scores = pairs_of([100, 400, 1000, 400, 100])
    reach = elo_of(judge(scores).interval[1])
    assert 5 < reach < 10
    assert judge(scores, margin=10).verdict == "equivalent"
    assert judge(scores, margin=10).passes("no-worse")
    assert judge(scores, margin=5).verdict == "inconclusive"
    assert not judge(scores, margin=5).passes("no-worse")


def test_repeats_never_narrow_the_interval():
    rng = np.random.default_rng(0)
    for _ in range(100):
        distinct = rng.integers(5, size=rng.integers(2, 30)) / 4
        drawn = np.r_[np.arange(len(distinct)), rng.integers(len(distinct), size=200)]
        repeats = find_repeats(np.column_stack([drawn, drawn]) + 1)
        assert repeats.sum() == 200
        once = judge(distinct).interval
        padded = judge(distinct[drawn], repeats).interval
        assert padded is None if once is None else padded[0] <= once[0] < once[1] <= padded[1]


def test_one_repeated_game_makes_its_pair_a_repeat():
    assert find_repeats(np.array([[1, 2], [1, 3], [2, 1], [0, 0], [0, 0]])).tolist() == [0, 1, 0, 0, 0]


@pytest.mark.parametrize("n", [10, 100])
def test_equal_bots_rarely_get_a_verdict_despite_a_large_seat_advantage(n):
    rng = np.random.default_rng(n)
    verdicts = [judge(games(rng, n, 0, 300).mean(axis=1)).verdict for _ in range(1500)]
    assert verdicts.count("inconclusive") / 1500 > 0.94


def test_equal_bots_rarely_get_a_verdict_in_a_deterministic_game_with_few_openings():
    rng = np.random.default_rng(1)
    false = naive = 0
    for _ in range(500):
        drawn = rng.integers(12, size=200)
        scores = games(rng, 12, 0, 100).mean(axis=1)[drawn]
        false += judge(scores, find_repeats(drawn[:, None] + 1)).verdict != "inconclusive"
        naive += judge(scores).verdict != "inconclusive"
    assert false < 0.06 * 500 < 0.5 * 500 < naive


@pytest.mark.parametrize("pilot_elo", [0, 600])
def test_a_sized_match_has_its_power_even_from_a_lopsided_pilot(pilot_elo):
    rng = np.random.default_rng(2)
    pilot = task(games(rng, 200, pilot_elo, 0).mean(axis=1))
    n = find_needs([pilot], Rules(match=True), lead_of_elo(40), 0.8).seeds
    power = np.mean([judge(games(rng, n, 40, 0).mean(axis=1)).verdict == "better" for _ in range(500)])
    assert 0.74 < power < 0.92


def round_robin(rng, elos, n, seat=100):
    return [
        Meeting(a, b, games(rng, n, elos[a] - elos[b], seat), np.zeros(n, bool))
        for a in range(len(elos))
        for b in range(a)
    ]


def test_ratings_cover_the_truth():
    rng = np.random.default_rng(3)
    elos = [0, 80, -150, 200]
    fits = [rate(round_robin(rng, elos, 60), 0.05) for _ in range(300)]
    covered = [fit.bots[bot].interval[0] < elos[bot] < fit.bots[bot].interval[1] for fit in fits for bot in (1, 2, 3)]
    assert 0.93 < np.mean(covered) < 0.98
    assert np.mean([fit.first_seat for fit in fits]) == pytest.approx(100, abs=5)


def test_a_bot_that_never_drops_a_point_has_no_upper_bound():
    fit = rate(round_robin(np.random.default_rng(4), [0, 50, 9000], 40), 0.05)
    assert 0 < fit.bots[2].interval[0] < fit.bots[2].value < fit.bots[2].interval[1] == math.inf
    assert all(map(math.isfinite, fit.bots[1].interval))


def test_ratings_stay_level_where_the_first_seat_always_wins():
    fit = rate(round_robin(np.random.default_rng(5), [0, 0, 0], 40, seat=9000), 0.05)
    assert all(low < 0 < high for low, high in (bot.interval for bot in fit.bots[1:]))


def test_cycles():
    assert cycles({(0, 1), (1, 2), (0, 2)}) == []
    assert cycles({(0, 1), (1, 2), (2, 0)}) == [[0, 1, 2]]
    beats = {(0, 1), (1, 2), (2, 3), (3, 0)}
    [circle] = cycles(beats)
    assert set(zip(circle, circle[1:] + circle[:1], strict=True)) == beats
