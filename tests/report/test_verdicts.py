"""Data that invite a wrong verdict, a wrong winner or a sentence that claims too much."""

import numpy as np
import pytest
from pytest import approx

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.protocol.winner import find_winner
from pairsweep.orchestrator.render.terminal import render_lines
from pairsweep.orchestrator.report.build import build_report
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.stats.compare import compare_scores
from pairsweep.stats.designs import TaskScores
from pairsweep.stats.scores import Rules
from pairsweep.stats.sizing import find_needs

LUCK = np.random.default_rng(7).normal(100, 10, 100)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def series(policy, scores, **labels):
    return Series(policy, np.array(scores, dtype=float), **{"seeds": range(len(scores)), **labels})


def report_of(*every, rules=None, **facts):
    return build_report(Scores(every, "old", rules or Rules(), **facts))


def text(report):
    return " ".join(" ".join(line.plain for line in render_lines(report)).split())


def failing(scores, count):
    return np.where(np.arange(len(scores)) < count, np.nan, scores)


@pytest.mark.parametrize("aggregate", ["mean", "iqm"])
def test_more_training_runs_on_easy_tasks_hide_no_loss_on_every_task(rng, aggregate):
    every = [
        series(name, [rng.normal(task - loss, 0.02)], seeds=None, problem=str(task), training_run=str(run))
        for name, loss in (("old", 0), ("new", 0.3))
        for task in range(8)
        for run in range(12 if loss and task > 3 else 4)
    ]
    report = report_of(*every, rules=Rules(aggregate=aggregate))
    [result] = report.comparisons
    assert (result.verdict, result.statistic, result.mean_diff) == ("worse", aggregate, approx(-0.3, abs=0.03))
    assert [policy.mean for policy in report.policies] == approx([3.5, 3.2], abs=0.02)


def test_a_failure_that_both_sides_share_leaves_the_seed_as_the_unit(rng):
    scores = rng.normal(size=(2, 1, 40)) + rng.normal(0, 0.3, (2, 6, 40))

    def result():
        every = [series(n, scores[k, t], problem=str(t)) for k, n in enumerate(("old", "new")) for t in range(6)]
        return report_of(*every).comparisons[0]

    by_seed = compare_scores(*scores.mean(axis=1)).interval
    assert result().interval == approx(by_seed)
    scores[:, 2, 5] = np.nan
    assert (result().method, result().interval) == ("hull", approx(by_seed, abs=0.03))


def test_seeds_that_only_one_sides_training_runs_share_are_in_the_interval(rng):
    every = [
        series(name, LUCK[seeds] + rng.normal(0, 0.1, 25), seeds=seeds, training_run=str(run))
        for name, seeds in (("old", np.arange(25)), ("new", np.arange(25, 50)))
        for run in range(5)
    ]
    report = report_of(*every)
    assert report.comparisons[0].stderr == approx(
        np.hypot(LUCK[:25].std(ddof=1), LUCK[25:50].std(ddof=1)) / 5, rel=0.02
    )
    assert np.ptp(report.policies[0].interval) > 3.9 * LUCK[:25].std() / 5
    assert "needs more seeds" in text(report)


def test_an_unpaired_plain_baseline_has_noise_and_one_score_a_task_shows_none(rng):
    new = [series("new", [run / 100], seeds=None, problem=p, training_run=str(run)) for p in "ab" for run in range(5)]
    old = [series("old", rng.normal(0, 10, 100), seeds=None, problem=p) for p in "ab"]
    assert report_of(*old, *new).comparisons[0].stderr == approx(10 / 200**0.5, rel=0.15)
    assert report_of(*(one.take(slice(1)) for one in old), *new).comparisons[0].interval is None


def test_disasters_count_because_no_iqm_is_taken_over_episodes(rng):
    old = [series("old", rng.normal(1, 0.02, 300), seeds=None, problem=p) for p in "ab"]
    new = [series("new", np.where(np.arange(300) % 5, 1.1, 0), seeds=None, problem=p) for p in "ab"]
    assert report_of(*old, *new).comparisons[0].verdict == "worse"
    with pytest.raises(BadInput, match="over training runs"):
        report_of(*old, *new, rules=Rules(aggregate="iqm"))


def test_a_problem_that_nobody_finished_is_not_counted_in_the_sentence(rng):
    every = [
        series(name, failing(LUCK + gain + rng.normal(size=100), 100 * (problem == "c")), problem=problem)
        for name, gain in (("old", 0), ("new", 1))
        for problem in "abc"
    ]
    assert "over 2 of 3 problems and 100 seeds" in report_of(*every).conclusion
    assert "over 1 of 3 problems" in report_of(*every[:4]).conclusion


@pytest.mark.parametrize("values", [(0, 1), (0, 100), (-7, 3), (0, 50, 100)])
@pytest.mark.parametrize("problems", ["a", "ab"])
def test_a_few_tied_seeds_exclude_no_loss_in_any_unit(values, problems):
    scores = np.append(values, [values[-1]] * 27)
    every = [series(name, scores, problem=problem) for name in ("old", "new") for problem in problems]
    report = report_of(*every, rules=Rules(margin=np.ptp(values) / 50))
    assert not report.passes("no-worse") and "takes more seeds" in text(report)


def test_scores_that_are_all_zero_have_no_unit_to_judge_a_margin_by():
    result = compare_scores([0] * 30, [0] * 30, margin=1)
    assert (result.interval, result.passes("no-worse")) == (None, False)


@pytest.mark.parametrize("scale", ["absolute", "relative", "log"])
@pytest.mark.parametrize("kind", ["normal", "lognormal", "two values"])
def test_a_harmless_refactor_passes_at_the_size_given(rng, kind, scale):
    def draw(n):
        noise = rng.normal(size=n)
        return {"normal": 10 + noise, "lognormal": np.exp(noise / 2), "two values": 1.0 + (noise > 0)}[kind]

    pilot = draw(50)
    scores = draw(find_needs([TaskScores.of_pairs(pilot, pilot)], Rules(scale=scale), 0.02, 0.8).seeds)
    assert compare_scores(scores, scores, margin=0.02, scale=scale).passes("no-worse")
    assert not compare_scores(scores[:20], scores[:20], margin=0.02, scale=scale).passes("no-worse")


@pytest.mark.parametrize("rules", [{}, {"failure_score": -5}, {"scale": "relative"}])
def test_a_candidate_that_finished_nothing_passes_nothing(rules):
    result = compare_scores([None] * 500, [None] * 500, margin=0.5, **rules)
    assert (result.verdict, result.can_win, result.passes("no-worse")) == ("withheld", False, False)


def test_failing_less_is_better_unless_the_scores_are_worse(rng):
    old = series("old", failing(LUCK, 30))
    report = report_of(old, series("new", LUCK))
    assert report.passes("better") and "since it fails less" in report.conclusion
    assert "not over the same seeds" in text(report)
    worse = LUCK - 1 + rng.normal(size=100)
    assert report_of(old, series("new", worse)).comparisons[0].verdict == "withheld"
    assert report_of(old, series("new", worse), rules=Rules(margin=2)).comparisons[0].verdict == "better"
    assert "identical" not in report_of(series("old", failing(LUCK, 1)), series("new", LUCK)).conclusion


def test_yardsticks_are_in_neither_the_gate_nor_the_family(rng):
    new = LUCK + 1 + rng.normal(size=100)
    report = report_of(series("old", LUCK), series("new", new), series("dice", LUCK - 9), random="dice")
    assert report.passes("better") and report.family == 1
    assert report.comparisons[0].interval == compare_scores(LUCK, new).interval


def test_the_winner_is_the_one_that_finishes_where_the_baseline_fails(rng):
    old, fragile = failing(LUCK, 25), failing(LUCK + 3 + rng.normal(size=100), 25)
    alone = failing(LUCK + 9, 26)
    report = report_of(*map(series, ("old", "fragile", "robust", "alone"), (old, fragile, LUCK + 2, alone)))
    assert (report.leaderboards[0].ranking, report.leaderboards[0].tied) == (["robust", "fragile"], ["robust"])
    assert find_winner(report, ["alone", "fragile", "robust"]) == "robust"


def test_a_candidate_cannot_win_by_lacking_the_seeds_where_leads_are_small(rng):
    lead = np.repeat([10, 0], 50) + rng.normal(0, 0.1, 100)
    report = report_of(series("old", LUCK), series("part", (LUCK + lead - 1)[:50]), series("whole", LUCK + lead))
    assert report.leaderboards[0].tied == ["whole"]


def test_relative_winners_are_ranked_as_contests_rank_them():
    costs = {"old": [900, 900], "a": [50, 400], "b": [100, 300]}
    report = report_of(*(series(name, own * 50) for name, own in costs.items()), rules=Rules("min", scale="relative"))
    assert report.comparisons[0].mean_diff < report.comparisons[1].mean_diff
    assert report.leaderboards[0].ranking == ["a", "b"]


def test_a_noisy_baseline_does_not_keep_two_candidates_from_being_separated(rng):
    shapes = {"old": (80, 60), "good": (100, 1), "bad": (60, 1)}
    report = report_of(*(series(name, rng.normal(*shape, 8), seeds=None) for name, shape in shapes.items()))
    assert report.leaderboards[0].tied == ["good"]


def test_families_with_the_same_scores_tie_on_every_seed(rng):
    runs = rng.integers(10, 500, (3, 100))
    every = [series(name, run, training_run=str(k)) for name in ("old", "new") for k, run in enumerate(runs)]
    [result] = report_of(*every).comparisons
    assert (result.wins, result.ties, result.losses, result.worst_seeds) == (0, 100, 0, [])


def test_the_sentence_names_what_was_measured():
    def conclusion(*every, **rules):
        return report_of(*every, rules=Rules(**rules)).conclusion

    pair = series("old", LUCK), series("new", LUCK + 5)
    assert "mean relative difference" in conclusion(*pair, scale="relative")
    assert "geometric mean" in conclusion(*pair, scale="log")
    runs = [series(n, LUCK + gain + k, training_run=str(k)) for n, gain in (("old", 0), ("new", 9)) for k in range(3)]
    assert "These 3 training runs of new cannot exclude a collapse in up to 63%" in conclusion(*runs)
    assert "these two checkpoints only" in conclusion(runs[0], runs[3])


def test_failures_that_blur_a_relative_gain_are_named_as_the_obstacle(rng):
    new = failing(LUCK * rng.uniform(1, 1.02, 100), 3)
    report = report_of(series("old", LUCK), series("new", new), rules=Rules(scale="relative"), planned=200)
    assert [note.kind for note in report.notes] == ["mend_failures"]
    assert "Pairing removed" not in text(report)


def test_size_says_when_failures_would_withhold_the_verdict(rng):
    pilot = [TaskScores.of_pairs(LUCK, failing(LUCK + rng.normal(size=100), 2))]
    assert find_needs(pilot, Rules(), 0.2, 0.8).withheld > 0.95
    assert find_needs(pilot, Rules(failure_score=0), 5, 0.8).withheld == 0
