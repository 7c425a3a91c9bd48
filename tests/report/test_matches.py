"""Reports of matches, from lanes that are made up here."""

import json
from dataclasses import replace

import numpy as np
import pytest

from pairsweep.orchestrator.render.html import render_html
from pairsweep.orchestrator.render.terminal import render_lines
from pairsweep.orchestrator.report.build import build_report
from pairsweep.orchestrator.report.model import ReportOptions
from pairsweep.orchestrator.scores.imported.matches import as_match_lanes
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.stats.scores import Rules

_GAMES = np.array([[0, 0], [0, 0.5], [1, 0], [1, 0.5], [1, 1]])


def block(bot, opponent, counts, digests=None, **labels):
    """The four lanes of a meeting whose pairs have these pentanomial counts."""
    results = np.random.default_rng(sum(map(ord, bot + opponent))).permutation(np.repeat(_GAMES, counts, axis=0))
    seeds = range(len(results))
    games = np.c_[np.arange(1, len(seeds) + 1) if digests is None else digests]
    first, second = results.T
    own = Series(bot, first, seeds, games=games, courses=games, **labels)
    other = Series(opponent, 1 - first, seeds, games=games, courses=games, problem=own.problem)
    return [own, other, replace(other, scores=1 - second), replace(own, scores=second)]


def report_of(*blocks, **rules):
    lanes = [lane for own in blocks for lane in own]
    series = as_match_lanes(lanes, range(len(lanes)))
    planned = sum(len(lane.scores) for lane in lanes)
    return build_report(Scores(series, "old", Rules(match=True, **rules), planned=planned), ReportOptions(plots=True))


def text_of(report, detail=False):
    lines = [line.plain for line in render_lines(report, detail)]
    assert max(map(len, lines)) <= 80
    print("\n".join(lines))
    return " ".join(" ".join(lines).split())


def test_the_json_has_the_published_figures():
    report = report_of(block("new", "old", [34, 54, 63, 64, 75]))
    [result] = json.loads(report.to_json())["comparisons"]
    match = result["match"]
    assert (result["n"], result["verdict"]) == (290, "better")
    assert (match["wins"], match["draws"], match["losses"]) == (277, 118, 185)
    assert match["pentanomial"] == [34, 54, 63, 64, 75]
    assert match["elo"]["value"] == pytest.approx(55.58, abs=0.005)
    assert match["normalized_elo"]["value"] == pytest.approx(57.94, abs=0.005)
    assert match["first_seat_score"]["value"] == pytest.approx((202 + 290 - 134) / 580)
    assert "new is better than old by 56 Elo over 290 seeds." in text_of(report)
    assert "277/118/185" in text_of(report, detail=True)


def test_a_clean_sweep_is_unbounded_in_every_format():
    report = report_of(block("new", "old", [0, 0, 0, 0, 30]))
    elo = json.loads(report.to_json())["comparisons"][0]["match"]["elo"]
    assert elo["value"] is None and elo["interval"][0] > 300 and elo["interval"][1] is None
    assert report.passes("better")
    assert "+∞ [+357, +∞]" in text_of(report)
    assert "at least 357 Elo" in render_html(report)


def test_one_game_over_and_over_gives_no_verdict():
    report = report_of(block("new", "old", [0, 0, 0, 0, 100], np.ones(100, int)), margin=50)
    [result] = report.comparisons
    assert (result.verdict, result.interval, result.match.repeated_pairs) == ("inconclusive", None, 99)
    assert not report.passes("no-worse")
    assert "too few of their games differ" in text_of(report)


def test_a_forfeit_is_a_loss_and_two_at_once_are_a_draw():
    own, other, *rest = block("new", "old", [0, 0, 0, 0, 10])
    own = replace(own, scores=np.r_[[np.nan] * 3, own.scores[3:]])
    other = replace(other, scores=np.r_[np.nan, 1, 1, other.scores[3:]])
    report = report_of([own, other, *rest])
    match = report.comparisons[0].match
    assert (match.wins, match.draws, match.losses, match.forfeits, match.baseline_forfeits) == (17, 1, 2, 3, 1)
    assert [(policy.policy, policy.n, policy.failed) for policy in report.policies] == [("old", 20, 1), ("new", 20, 3)]
    assert report.comparisons[0].verdict == "better"


def test_candidates_are_ranked_by_their_games_against_the_baseline():
    report = report_of(block("a", "old", [10, 20, 40, 20, 10]), block("b", "old", [0, 5, 20, 35, 40]))
    assert [result.verdict for result in report.comparisons] == ["inconclusive", "better"]
    assert report.leaderboards[0].tied == ["b"] and not report.round_robins
    assert "b leads the others" in text_of(report)


def test_a_round_robin_points_out_a_circle():
    wins = [2, 5, 20, 33, 40]
    report = report_of(block("a", "old", wins), block("b", "old", wins[::-1]), block("b", "a", wins))
    [table] = report.round_robins
    assert table.cycles == [["old", "b", "a"]]
    assert all(abs(rating.elo.value) < 1 for rating in table.ratings)
    assert "not transitive: old beats b, which beats a, which beats old." in text_of(report)
    assert "not transitive" in render_html(report)


def test_an_ordered_round_robin_has_no_such_note():
    step = [3, 15, 34, 30, 18]
    report = report_of(block("a", "old", step), block("b", "old", [1, 8, 25, 33, 33]), block("b", "a", step))
    [table] = report.round_robins
    assert [rating.bot for rating in table.ratings] == ["b", "a", "old"]
    assert not table.cycles and not table.upsets
    assert report.leaderboards[0].tied == ["b"]
    assert "transitive" not in text_of(report, detail=True)


def test_training_runs_and_problems_are_units_of_a_match_too():
    counts = {"1": [0, 5, 10, 35, 50], "2": [30, 30, 20, 10, 10], "3": [5, 10, 20, 30, 35]}
    runs = report_of(*(block("new", "old", own, training_run=name) for name, own in counts.items()))
    games = report_of(*(block("new", "old", own, problem=name) for name, own in counts.items()))
    assert (runs.comparisons[0].verdict, games.comparisons[0].verdict) == ("inconclusive", "better")
    assert runs.comparisons[0].match.elo.value == pytest.approx(games.comparisons[0].match.elo.value)
    assert "3 training runs" in text_of(runs) and "3 problems" in text_of(games)
