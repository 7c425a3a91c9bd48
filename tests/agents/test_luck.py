"""Luck removal must leave every estimate unbiased, or refuse."""

import math

import numpy as np
import pytest

import pairsweep
from pairsweep.orchestrator.report.build import build_report
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.stats.adjusted import adjusted_comparison
from pairsweep.stats.scores import Rules

WALK = """
class Walk:
    '''A bet moves the position by a skewed draw, and the position is paid on each step. Betting gains nothing.'''

    def initial(self, chance):
        return 0.0

    def actions(self, state):
        return 0, 1

    def step(self, state, bet, chance):
        return state + bet * (chance("move").exponential() - 1), state, False

class Good(Walk):
    def value(self, state):
        return 1.5 * state

class Bad(Walk):
    '''Skewed, large, of the wrong sign, and with a memory.'''
    calls = 0

    def value(self, state):
        self.calls += 1
        return 50 - 3 * state**2 + 20 * (self.calls % 3 == 0)

class Keyed(Walk):
    '''One draw for the whole episode, first seen by observe, and bet on only where it is good.'''

    def observe(self, state, action, chance):
        return chance("coin", 0).normal()

    def step(self, state, bet, chance):
        return state, bet * chance("coin", 0).normal() + bet * chance("noise").normal(), False

class Ends(Walk):
    def step(self, state, bet, chance):
        return state + 1, 1.0, bool(bet) and chance("end").random() < 0.4

    def value(self, state):
        return 10.0

class OnSelf(Walk):
    def initial(self, chance):
        self.rng = chance("all")
        return 0.0

    def step(self, state, bet, chance):
        return state, self.rng.normal(), False

class Mutates(Walk):
    def initial(self, chance):
        return [0.0]

    def step(self, state, bet, chance):
        reward = state[0]
        state[0] += bet * (chance("move").exponential() - 1)
        return state, reward, False

    def value(self, state):
        return 1.5 * state.pop()

class NotANumber(Walk):
    def value(self, state):
        return float("nan")
"""
AGENTS = """
import os

def stay(state):
    return 0

def bet(state):
    return 1

def if_good(seen):
    return int(seen > 0)

def gives_up(state):
    assert state > -0.8
    return 1

def dies(state):
    if state <= -0.8:
        os._exit(1)
    return 1
"""
BETS = {"stay": "a.py:stay", "bet": "a.py:bet"}


@pytest.fixture(autouse=True)
def files(sweeps):
    sweeps.project.write({"sim.py": WALK, "a.py": AGENTS})


def problem(name, **keys):
    return {"simulator": f"sim.py:{name}", "max_steps": 4, "luck": 2, **keys}


def luck(rows):
    return np.array([dict(row["metrics"])["luck"] for row in rows])


def errors_from(values, mean):
    return abs(np.mean(values) - mean) / (np.std(values) / math.sqrt(len(values)))


def test_luck_has_mean_zero_whatever_the_value_discount_streams_and_ending(sweeps):
    problems = {name: problem(name, discount=0.8) for name in ("Walk", "Bad", "Keyed", "Ends")}
    rows = sweeps.run(problems, {"bet": "a.py:bet", "chooses": "a.py:if_good"}, seeds=400)
    for name in problems:
        own = luck([row for row in rows["chooses" if name == "Keyed" else "bet"] if row["problem"] == name])
        if name == "Walk":  # its reward is settled before the draw, and it has no value
            assert not own.any()
        else:
            assert errors_from(own, 0) < 3.5, name


def test_scores_stay_real_and_the_comparison_and_its_export_are_adjusted(sweeps):
    problems = {"with": problem("Good", luck=16), "without": problem("Good", luck=0)}
    rows = sweeps.run(problems, BETS, seeds=100)["bet"]
    scores = {name: np.array([row["score"] for row in rows if row["problem"] == name]) for name in problems}
    assert (scores["with"] == scores["without"]).all()
    adjusted = scores["with"] - luck([row for row in rows if row["problem"] == "with"])
    report = sweeps.project.json("report", "run")
    result = report["comparisons"][0]
    assert report["policies"][1]["mean"] == pytest.approx(scores["with"].mean())
    assert result["luck"]["real_mean_diff"] == pytest.approx(scores["with"].mean())
    assert result["mean_diff"] == pytest.approx((adjusted.mean() + scores["without"].mean()) / 2)
    assert result["wins"] == 2 * np.count_nonzero(scores["with"] > 0)
    assert result["luck"]["saving"] > 1.5
    sweeps.project.cli("export", "run", "rows.csv")
    again = pairsweep.analyze(sweeps.project.path / "rows.csv").report.comparisons[0]
    assert again.interval == pytest.approx(result["interval"])


def test_a_simulator_or_value_that_changes_its_state_changes_no_score(sweeps):
    rows = sweeps.run({name: problem(name) for name in ("Good", "Mutates")}, BETS)["bet"]
    good, mutates = ([row for row in rows if row["problem"] == name] for name in ("Good", "Mutates"))
    assert [row["score"] for row in good] == [row["score"] for row in mutates]
    assert luck(good).any()
    assert (luck(good) == luck(mutates)).all()


def test_a_rollout_that_raises_or_dies_keeps_the_luck_of_its_steps(sweeps):
    rows = sweeps.run(problem("Good"), {"raises": "a.py:gives_up", "dies": "a.py:dies"}, seeds=12)
    died = [row for row in rows["dies"] if row["status"] == "crash"]
    assert died
    assert luck(died).mean() < 0
    assert (luck(rows["dies"]) == luck(rows["raises"])).all()


@pytest.mark.parametrize("failure_score", [None, -10.0])
def test_failing_when_unlucky_leaves_the_interval_covering(failure_score):
    rng = np.random.default_rng(0)
    # The candidate's score is all luck, and it fails on the worse half.
    finished = math.sqrt(2 / math.pi)
    truth = finished if failure_score is None else (finished + failure_score) / 2
    covered = 0
    for _ in range(100):
        draws = rng.normal(size=200)
        old = Series("old", np.zeros(200), range(200), luck=np.zeros(200))
        new = Series("new", np.where(draws > 0, draws, np.nan), range(200), luck=draws)
        result = build_report(Scores([old, new], "old", Rules(failure_score=failure_score))).comparisons[0]
        assert result.luck
        assert result.candidate_only_failed == np.count_nonzero(draws <= 0)
        covered += result.interval[0] < truth < result.interval[1]
    assert covered >= 90


def test_a_value_that_adds_skewed_noise_adds_no_false_verdicts():
    rng = np.random.default_rng(0)
    alone = together = 0
    for _ in range(300):
        scores = rng.normal(size=30)
        noise = 10 * (rng.lognormal(0, 1.5, 30) - math.exp(1.125))
        real, adjusted = (pairsweep.compare_scores(np.zeros(30), own) for own in (scores, scores - noise))
        alone += adjusted.verdict == "better"
        together += adjusted_comparison(real, adjusted).verdict == "better"
    assert together <= 7 < alone


def test_a_failure_score_that_rewards_failing_still_withholds_the_verdict():
    draws = np.random.default_rng(0).normal(size=50)
    old = Series("old", draws, range(50), luck=draws)
    new = Series("new", np.where(draws > 0, draws, np.nan), range(50), luck=draws)
    result = build_report(Scores([old, new], "old", Rules(failure_score=5.0))).comparisons[0]
    assert result.verdict == "withheld"
    assert "rewards failing" in result.reason


@pytest.mark.parametrize(
    ("keys", "top", "words"),
    [
        ({"luck": True}, {}, "Write luck = 16"),
        ({"luck": 5000}, {}, "from 0 to 1,000"),
        ({"score": "x"}, {}, "`score` replaces the return"),
        ({}, {"scale": "relative"}, 'would bias scale = "relative"'),
        ({"simulator": "sim.py:OnSelf"}, {"status": 1}, "step does not repeat"),
        ({"simulator": "sim.py:NotANumber"}, {"status": 1}, "value gave nan"),
    ],
)
def test_what_would_be_biased_is_refused(sweeps, keys, top, words):
    assert words in sweeps.fail(problem("Good", **keys), BETS, **top)


def test_only_agents_in_a_simulator_have_steps_to_redraw(sweeps):
    assert "needs a simulator" in sweeps.fail({"gymnasium": "CartPole-v1", "luck": 4}, BETS)
    assert "plays its own episodes" in sweeps.fail(problem("Good"), {"own": {"rollout": "a.py:bet"}})


@pytest.mark.parametrize(
    ("keys", "level", "words"),
    [
        ({"simulator": "sim.py:Bad"}, "warning", "does not pay"),
        ({"luck": 0}, "ok", "luck = 16 would pay"),
    ],
)
def test_check_says_whether_it_pays(sweeps, keys, level, words):
    sweeps.project.write({"slow.py": "def bet(state):\n    return min(1, sum(range(100_000)))"})
    sweeps.write(problem("Good", **keys), {"stay": "a.py:stay", "bet": "slow.py:bet"})
    (finding,) = [found for found in sweeps.project.json("check")["findings"] if found["subject"] == "problem.luck"]
    assert finding["level"] == level
    assert words in finding["text"]
