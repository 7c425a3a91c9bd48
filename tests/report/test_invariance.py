"""What must not change a verdict, for every design, in the report that the command line builds."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from pairsweep.orchestrator.report.build import build_report
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.stats.scores import Rules

MIRRORED = {"better": "worse", "worse": "better"}
DESIGNS = [
    (tasks, runs, sharing)
    for tasks in (1, 3)
    for runs in ((1, 1), (1, 3), (3, 4))
    for sharing in ("both sides", "each side", "nobody")
]
SCORES = {
    "normal": lambda rng, mean, n: rng.normal(mean, 1, n),
    "two values": lambda rng, mean, n: (rng.normal(mean, 1, n) > 0) * 1.0,
    "few values": lambda rng, mean, n: rng.normal(mean, 0.4, n).round(),
}


@pytest.fixture(params=range(3 * len(DESIGNS)))
def study(request):
    """Random series, some of them with a hole, and their rules."""
    rng = np.random.default_rng(request.param)
    tasks, runs, sharing = DESIGNS[request.param // 3]
    draw = list(SCORES.values())[request.param % 3]
    gain = rng.choice([0, 0.4, 1.5, -1])
    series = []
    for side, name in enumerate(("old", "new")):
        seeds = None if sharing == "nobody" else np.arange(20) + 20 * side * (sharing == "each side")
        for task in range(tasks):
            for run in range(runs[side]):
                labels = {"problem": f"t{task}", "training_run": str(run) if runs[side] > 1 else None}
                whole = Series(name, draw(rng, side * gain, 20), seeds, **labels)
                series.append(whole.take(np.flatnonzero(rng.random(20) > 0.03)))
    aggregate = rng.choice(["mean", "iqm"]) if runs[1] > 1 else "mean"
    return series, Rules(rng.choice(["max", "min"]), rng.choice([None, 0.53]), aggregate=aggregate)


def judged(series, rules, baseline="old"):
    return build_report(Scores(series, baseline, rules)).comparisons[0]


def test_the_unit_and_the_zero_of_the_scores_change_no_verdict(study):
    series, rules = study
    before = judged(series, rules)
    assert before.interval[0] < before.interval[1]
    for factor, shift in ((100, 0), (1e-6, 3e-6)):
        scaled = [replace(one, scores=one.scores * factor + shift) for one in series]
        after = judged(scaled, replace(rules, margin=rules.margin and rules.margin * factor))
        assert (after.verdict, after.method) == (before.verdict, before.method)
        assert np.divide(after.interval, factor) == approx(before.interval, abs=1e-9)


def test_names_and_orders_change_no_verdict(study):
    series, rules = study
    rng = np.random.default_rng(0)

    def disguised(one):
        one = one.take(rng.permutation(len(one.scores)))
        run = one.training_run and str(9 - int(one.training_run))
        seeds = None if one.seeds is None else 1000 - 7 * one.seeds
        return replace(one, policy=one.policy[::-1], problem=one.problem[::-1], training_run=run, seeds=seeds)

    before = judged(series, rules)
    after = judged([disguised(series[at]) for at in rng.permutation(len(series))], rules, "dlo")
    assert (after.verdict, after.interval) == (before.verdict, approx(before.interval))


def test_swapping_the_sides_mirrors_the_verdict(study):
    before, after = judged(*study), judged(*study, baseline="new")
    assert after.verdict == MIRRORED.get(before.verdict, before.verdict)
    assert after.interval == approx((-before.interval[1], -before.interval[0]))


def test_dropping_a_row_changes_neither_the_metric_nor_the_method(study):
    series, rules = study
    before = judged(series, rules)
    at = len(series) // 2
    after = judged([*series[:at], series[at].take(slice(1, None)), *series[at + 1 :]], rules)
    assert (after.statistic, after.method, after.paired) == (before.statistic, before.method, before.paired)
    assert after.mean_diff == approx(before.mean_diff, abs=0.25)
