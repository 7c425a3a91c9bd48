"""Reports of scores in memory, as a run or an imported table supplies them."""

import json

import numpy as np
import pytest

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.render.markdown import render_markdown
from pairsweep.orchestrator.render.terminal import render_lines
from pairsweep.orchestrator.report.build import build_report
from pairsweep.orchestrator.report.model import ReportOptions
from pairsweep.orchestrator.scores.breakdown import broken_down
from pairsweep.orchestrator.scores.facts import NodeSpeed
from pairsweep.orchestrator.scores.features import Breakdown
from pairsweep.orchestrator.scores.model import Counter, Labels, Scores, Series
from pairsweep.orchestrator.sweep.units import parse_budget
from pairsweep.stats.compare import compare_scores
from pairsweep.stats.scores import Rules

FEW = ReportOptions(resamples=200)


def noisy(mean, n=60, seed=0):
    return np.random.default_rng(99).normal(0, 10, n) + np.random.default_rng(seed).normal(mean, 1, n)


def series(policy, scores, **labels):
    return Series(policy, np.array(scores, dtype=float), **{"seeds": range(len(scores)), **labels})


def report_of(*every, **facts):
    return build_report(Scores(every, "old", **facts), FEW)


def text(report, detail=False):
    return "\n".join(line.plain for line in render_lines(report, detail))


def kinds(report):
    return {note.kind for note in report.notes}


def test_the_family_is_candidates_times_budgets_and_each_policy_is_asked_if_budget_buys_score():
    means = {"old": (0, 0), "new": (1, 3), "flat": (1, 1)}
    budgets = ["100sims", "10sims"]
    every = [
        series(name, noisy(own[budget == "100sims"], seed=own[budget == "100sims"]), budget=budget)
        for budget in budgets
        for name, own in means.items()
    ]
    report = report_of(*every, budgets=list(map(parse_budget, budgets)))
    assert report.family == 4
    assert report.comparisons[0].interval == compare_scores(noisy(0), noisy(3, seed=3), family=4).interval
    steps = {step.policy: (step.smaller, step.verdict) for step in report.budget_steps}
    assert steps == {"old": ("10sims", "identical"), "new": ("10sims", "better"), "flat": ("10sims", "identical")}


def test_rows_pair_by_seed_in_any_order_and_missing_pairs_are_reported():
    old, new, order = noisy(0), noisy(2, seed=1), np.random.default_rng(0).permutation(60)[:50]
    report = report_of(series("old", old), series("new", new[order], seeds=order))
    [result] = report.comparisons
    assert (result.n, result.missing_pairs) == (50, 10)
    assert result.mean_diff == pytest.approx((new - old)[order].mean())
    assert {"missing_pairs", "imported"} <= kinds(report)


@pytest.mark.parametrize("seeds", [None, range(100, 160)])
def test_scores_that_share_no_seed_are_never_paired(seeds):
    [result] = report_of(series("old", noisy(0)), series("new", noisy(2, seed=1), seeds=seeds)).comparisons
    assert (result.paired, result.method, result.verdict) == (False, "welch", "inconclusive")


def test_three_training_runs_known_only_by_their_means_are_inconclusive():
    rates = {"old": (82.9, 76.8, 90.9), "new": (84.2, 41.9, 42.6)}
    runs = [series(n, [x], seeds=None, training_run=str(k)) for n, own in rates.items() for k, x in enumerate(own)]
    report = report_of(*runs)
    assert report.comparisons[0].verdict == "inconclusive"
    assert report.comparisons[0].interval == pytest.approx((-82.0, 27.4), abs=0.05)
    assert [(p.training.median, p.training.range) for p in report.policies] == [
        (82.9, (76.8, 90.9)),
        (42.6, (41.9, 84.2)),
    ]


def test_the_last_checkpoint_is_the_headline_and_the_best_shows_as_inflation():
    means = {("a", 9): 5, ("a", 10): 2, ("b", 9): 4}
    family = [series("new", noisy(0) + mean, training_run=run, step=step) for (run, step), mean in means.items()]
    report = report_of(series("old", noisy(0)), *reversed(family))
    assert report.comparisons[0].mean_diff == pytest.approx(3)
    run = next(run for run in report.policies[1].training.runs if run.training_run == "a")
    assert (run.step, run.best_step, run.inflation) == (10, 9, pytest.approx(3))
    assert "unequal_steps" in kinds(report)


def test_a_leaderboard_names_its_winner_and_those_it_cannot_separate_in_one_screen():
    candidates = [series(f"c{k}", noisy(5 * (k < 3), seed=k + 1)) for k in range(200)]
    report = report_of(series("old", noisy(0)), *candidates)
    [board] = report.leaderboards
    assert sorted(board.tied) == ["c0", "c1", "c2"]
    assert board.winner == max(report.comparisons, key=lambda result: result.mean_diff).candidate
    assert len(text(report).splitlines()) < 35
    assert "c199 " in text(report, detail=True)


def test_several_problems_are_normalised_and_get_one_verdict():
    references = {"small": (10, 0), "large": (1000, 0)}
    every = [
        series(name, (5 - gain + noisy(0, seed=gain) / 10) * size / 10, problem=problem)
        for problem, (size, _) in references.items()
        for name, gain in (("old", 0), ("new", 1))
    ]
    report = report_of(*every, references=references, rules=Rules("min"))
    [result] = report.comparisons
    assert (result.verdict, result.mean_diff) == ("better", pytest.approx(0.1, abs=0.01))
    assert result.probability_of_improvement.value > 0.6
    aggregates = json.loads(report.to_json())["policies"][1]["aggregates"]
    assert aggregates.keys() == {"iqm", "mean", "median", "optimality_gap"}
    assert aggregates["mean"]["interval"][0] < aggregates["mean"]["value"] < aggregates["mean"]["interval"][1]


def test_very_many_seeds_over_several_problems_keep_the_width_that_theory_gives():
    rng, n = np.random.default_rng(0), 40_000
    every = [series(name, rng.normal(0, 1, n), problem=problem) for problem in "ab" for name in ("old", "new")]
    report = report_of(*every)
    low, high = report.comparisons[0].interval
    assert high - low == pytest.approx(2 * 1.96 / n**0.5, rel=0.05)
    mean = report.policies[0].aggregates["mean"]
    assert mean.value == pytest.approx((every[0].scores.mean() + every[2].scores.mean()) / 2)
    assert mean.interval[1] - mean.interval[0] == pytest.approx(2 * 1.96 / (2 * n) ** 0.5, rel=0.2)


@pytest.mark.parametrize("failure_score", [None, 1000])
def test_averaging_training_runs_over_problems_does_not_hide_a_failure(failure_score):
    every = [
        series(name, noisy(gain, seed=run), problem=problem, training_run=str(run))
        for problem in "ab"
        for name, gain in (("old", 0), ("new", 5))
        for run in range(4)
    ]
    assert report_of(*every).comparisons[0].verdict == "better"
    every[-1].scores[0] = np.nan
    assert report_of(*every, rules=Rules(failure_score=failure_score)).comparisons[0].verdict == "withheld"


def test_adversarial_seeds_go_case_by_case_without_a_verdict():
    seeds = np.array([4242, 17, 5])
    pair = series("old", [1, 2, 3], seeds=seeds), series("new", [5, np.nan, 9], seeds=seeds)
    report = report_of(*pair, seed_set="adversarial")
    [result] = report.comparisons
    assert (result.verdict, result.interval, result.stderr) == ("withheld", None, None)
    assert [(case.seed, case.status, case.difference) for case in report.cases] == [
        (4242, "ok", 4),
        (17, "failed", None),
        (5, "ok", 6),
    ]


def test_a_stress_report_leads_with_failure_rates_and_their_bounds():
    report = report_of(series("old", noisy(0, 1000)), series("new", noisy(1, 1000, 1)), seed_set="stress")
    assert report.policies[0].failure_rate_bound == pytest.approx(0.003, rel=0.01)
    assert text(report).split("\n\n")[1].startswith("Failure rates")


def test_the_ladder_gives_each_policy_its_share_of_the_gap():
    every = [series(name, noisy(0) - gain) for name, gain in (("old", 0), ("new", 3), ("best", 4))]
    report = report_of(*every, random="old", oracle="best", rules=Rules("min"))
    assert [policy.gap_closed for policy in report.policies] == pytest.approx([0, 0.75, 1])
    assert report.leaderboards[0].winner == "new"
    assert report.conclusion.startswith("new is better than old")


def test_failing_on_hard_seeds_climbs_no_ladder_and_a_lucky_random_policy_makes_none():
    ends = series("old", noisy(0)), series("best", noisy(4))
    fragile = series("new", np.where(noisy(0) < 0, np.nan, noisy(0)))
    report = report_of(*ends, fragile, random="old", oracle="best")
    assert [policy.gap_closed for policy in report.policies] == [0, 1, None]
    assert "Policies with failures are left out" in text(report)
    assert {policy.gap_closed for policy in report_of(*ends, random="best", oracle="old").policies} == {None}


def test_training_runs_share_a_cases_score_and_do_not_narrow_the_failure_bound():
    runs = [series("new", [score] * 100, training_run=str(score)) for score in (0, 1, 2, 5)]
    case = report_of(series("old", [1] * 100), *runs, seed_set="adversarial").cases[0]
    assert (case.score, case.baseline_score, case.difference) == (2, 1, 1)
    old, new = report_of(series("old", [1] * 100), *runs, seed_set="stress").policies
    assert new.failure_rate_bound == old.failure_rate_bound


def test_what_could_mislead_is_pointed_out_and_a_clean_run_has_no_notes():
    def pair(ms, cpu_ms, successes, gain):
        counted = {"simulations": 100, "wall_ms": ms, "cpu_ms": cpu_ms, "is_success": successes}
        counters = {name: Counter(60, 60 * mean, mean) for name, mean in counted.items()}
        return {
            "scores": noisy(gain, seed=gain),
            "budget": "9sims",
            "elapsed_ms": np.full(60, ms),
            "counters": counters,
        }

    nodes = [NodeSpeed(name, "cpu", 60, 1, speed) for name, speed in (("a", 1.2), ("b", 0.5))]
    old = series("old", **pair(5, 5, 0.8, 0))
    assert not report_of(old, series("new", **pair(6, 6, 0.9, 2)), planned=120, nodes=nodes[:1]).notes
    report = report_of(
        old, series("new", **pair(50, 9, 0.4, 2)), planned=120, nodes=nodes, retried=6, reused={"old": "r"}
    )
    assert kinds(report) == {"load", "unequal_time", "disagreement", "slow_node", "retried", "reused"}


def test_an_inconclusive_report_says_what_it_could_have_found_and_that_pairing_did_little():
    rng = np.random.default_rng(1)
    report = report_of(series("old", rng.normal(0, 1, 100)), series("new", rng.normal(0, 1, 100)), planned=200, run="r")
    assert report.comparisons[0].detectable == pytest.approx(2.8 * (2 / 100) ** 0.5, rel=0.2)
    assert "pairsweep size r --difference " in text(report)
    assert "pairing" in kinds(report)


def test_groups_take_the_baselines_label_where_the_candidate_recorded_none():
    old = series("old", [1, 1, 1, 1], features={"kind": Labels(np.array([1, 1, 2, 2]), ["", "x", "y"])})
    new = series("new", [2, np.nan, 0, -2], features={"kind": Labels(np.array([1, 0, 2, 2]), ["", "x", "y"])})
    groups = build_report(broken_down(Scores([old, new], "old"), Breakdown.parse("kind"))).comparisons[0].groups
    assert [(group.label, group.n, group.mean_diff, group.failed) for group in groups] == [
        ("x", 1, 1, 1),
        ("y", 2, -2, 0),
    ]


def test_an_unknown_baseline_is_bad_input():
    with pytest.raises(BadInput, match='Did you mean "Old"'):
        report_of(series("Old", [1]))


@pytest.mark.parametrize("seed", range(120))
def test_any_scores_give_strict_json_and_80_columns_that_end_in_a_sentence(seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    n, size, failing = pick(1, 2, 30), pick(1, 1, 1e-200, 1e9, 1.7e308), pick(0, 0, 0.2, 1)
    draw = pick(rng.random, lambda n: rng.integers(2, size=n), np.zeros, lambda n: rng.uniform(-1, 1, n))
    names, runs, seeds = ["old", "새 정책", "x" * 70][: pick(1, 2, 3)], pick([None], ["1"], "123"), pick(range(n), None)
    budgets, problems = pick([None], ["1s", "2s"]), pick([None], [None], "ab")
    groups = Breakdown.parse("N").groups({"N": rng.random(n)})
    every = [
        series(name, np.where(rng.random(n) < failing, np.nan, draw(n) * size), seeds=seeds, **labels, by=groups)
        for name in names
        for labels in ({"budget": b, "problem": p, "training_run": r} for b in budgets for p in problems for r in runs)
    ]
    scale = pick("absolute", "log", "relative" if seeds else "absolute")
    rules = Rules(pick("max", "min"), pick(None, 0.1), pick(None, 0), scale)
    facts = {"seed_set": pick(None, "stress", "adversarial"), "planned": pick(None, None, 10**6), "by": pick(None, "N")}
    source = Scores(every, "old", rules, budgets=[parse_budget(b) for b in budgets if b], **facts)
    report = build_report(source, ReportOptions(100, plots=True))
    json.loads(report.to_json(), parse_constant=pytest.fail)
    for detail in (False, True):
        lines = render_lines(report, detail)
        assert max(line.cell_len for line in lines) <= 80, text(report, detail)
        assert lines[-1].plain.endswith((".", "?"))
        assert not {"nan", "inf"} & set(render_markdown(report, detail).split())


def test_one_training_run_a_side_speaks_of_checkpoints_only():
    old, new = np.random.default_rng(0).normal([[10], [12]], 1, (2, 60))
    (result,) = report_of(series("old", old, training_run="a"), series("new", new, training_run="a")).comparisons
    assert result.interval == compare_scores(old, new).interval
    assert "two checkpoints only" in result.reason
