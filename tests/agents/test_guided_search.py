"""The user's playout, leaf value and kept tree in the built-in searches, and named streams in rollout functions."""

import pytest

LOCK = """
class Lock:
    '''Leaving pays 1 at once. Eight right turns in a row pay 10, which random play does not find.'''

    def initial(self, chance):
        return 0

    def actions(self, state):
        return ["leave", "turn"] if state == 0 else ["turn", "slip", "drop"]

    def step(self, state, action, chance):
        if action != "turn":
            return state, float(action == "leave"), True
        return state + 1, 10.0 * (state == 7), state == 7

class Seen(Lock):
    def observe(self, state, action, chance):
        return state % 2

class Code:
    '''Only four right guesses in a row pay.'''

    def initial(self, chance):
        return ()

    def actions(self, state):
        return range(3)

    def step(self, state, action, chance):
        return (*state, action), float((*state, action) == (2, 0, 1, 1)), False

class Blind(Code):
    def observe(self, state, action, chance):
        return None

class Trap:
    def initial(self, chance):
        return 0

    def actions(self, state):
        return 0, 1

    def step(self, state, action, chance):
        return action, 1.0 - action, False

class Noisy:
    def initial(self, chance):
        return chance("start").random()

    def actions(self, state):
        return (0,)

    def step(self, state, action, chance):
        return state, state + chance("demand").random() + chance("job", 7).random(), False
"""
GUIDES = """
def turn(state, ctx):
    assert ("leave" in ctx.actions()) == (state == 0)
    return "turn"

def wrong(state):
    return "kick"

def near(state):
    return 10.0

def lure(state):
    return 100.0 * state

def own_episode(seed, ctx):
    state = ctx.chance("start").random()
    assert state != ctx.chance("start").random()
    return sum(state + ctx.chance_at(t)("demand").random() + ctx.chance_at(t)("job", 7).random() for t in range(3))
"""
FIRST_STEP_ONLY = """
from pairsweep.workers.players.builtin.search import Pomcp, Uct

class FirstStepOnly:
    def act(self, observation, ctx):
        self._limit = 1 if ctx.history else 1000
        return super().act(observation, ctx)

class uct(FirstStepOnly, Uct):
    pass

class pomcp(FirstStepOnly, Pomcp):
    pass
"""


@pytest.fixture(autouse=True)
def files(sweeps):
    sweeps.project.write({"sim.py": LOCK, "g.py": GUIDES})


def scores(rows):
    return {name: {row["score"] for row in own} for name, own in rows.items()}


@pytest.mark.parametrize(("agent", "simulator"), [("uct", "Lock"), ("pomcp", "Seen")])
def test_a_playout_or_a_value_finds_what_random_play_misses(sweeps, agent, simulator):
    guides = {"plain": {}, "playout": {"playout": "g.py:turn"}, "value": {"value": "g.py:near"}}
    guides["wrong"] = {"playout": "g.py:wrong"}
    policies = {name: {"agent": agent, "params": params} for name, params in guides.items()}
    rows = sweeps.run({"simulator": f"sim.py:{simulator}", "max_steps": 10}, policies, budgets=["2sims/step"], seeds=3)
    assert scores(rows)["plain"] == {1}
    assert all(row["steps"] > 1 for name in ("playout", "value") for row in rows[name])
    assert "playout chose 'kick'" in rows["wrong"][0]["fail_reason"]


def test_a_value_counts_for_nothing_after_the_last_step(sweeps):
    policies = {"uct": {"agent": "uct", "params": {"value": "g.py:lure", "depth": 1}}}
    rows = sweeps.run({"simulator": "sim.py:Trap", "max_steps": 3}, policies, budgets=["10sims/step"])
    assert scores(rows) == {"uct": {1}}


@pytest.mark.parametrize("agent", ["uct", "pomcp"])
def test_a_kept_tree_remembers_what_earlier_steps_found(sweeps, agent):
    # Only the first step searches, so later steps have only the tree to go by.
    sweeps.project.write({"first.py": FIRST_STEP_ONLY})
    policies = {
        str(keep): {"agent": f"first.py:{agent}", "params": {"hidden": agent == "pomcp", "keep_tree": keep}}
        for keep in (False, True)
    }
    rows = sweeps.run({"simulator": "sim.py:" + ("Blind" if agent == "pomcp" else "Code"), "max_steps": 4}, policies)
    assert scores(rows)["True"] == {1}
    assert 0 in scores(rows)["False"]


def test_a_guide_is_part_of_the_policy_and_must_exist(sweeps):
    problem = {"simulator": "sim.py:Lock", "max_steps": 10}
    assert 'has no "trun"' in sweeps.fail(problem, {"uct": {"agent": "uct", "params": {"playout": "g.py:trun"}}})
    assert "must name a function" in sweeps.fail(problem, {"uct": {"agent": "uct", "params": {"value": "near"}}})
    sweeps.run(problem, {"random": "random", "uct": {"agent": "uct", "params": {"playout": "g.py:turn"}}}, seeds=2)
    assert '"g.py"' in (sweeps.project.path / "run/plan.json").read_text()


def test_a_rollout_function_draws_what_a_simulator_draws(sweeps):
    policies = {"agent": "random", "function": {"rollout": "g.py:own_episode"}}
    rows = sweeps.run({"simulator": "sim.py:Noisy", "max_steps": 3}, policies)
    assert len(scores(rows)["agent"]) == 6
    assert [row["score"] for row in rows["agent"]] == pytest.approx([row["score"] for row in rows["function"]])
