import runpy
from dataclasses import replace

import numpy as np
import pytest
from project import REPOSITORY

from pairsweep.workers.players.agents.chance import Chance

COIN = """
    class Coin:
        '''Guess the next toss. The state is a list, and the actions belong to the class.'''
        ACTIONS = [0, 1]
        def initial(self, chance):
            return [0]
        def actions(self, state):
            return self.ACTIONS
        def step(self, state, action, chance):
            assert state[0] >= 0 and self.ACTIONS == [0, 1]
            return [state[0] + 1], float(action == chance("toss").integers(2)), state[0] == 19

    class Endless(Coin):
        def step(self, state, action, chance):
            return state, 1, False

    class Faulty(Coin):
        def step(self, state, action, chance):
            return state, float("nan"), False

    def by_model(obs, ctx):
        return int(ctx.step(obs, 1)[1])

    def by_rng(obs, ctx):
        return ctx.rng.integers(2)

    def by_globals(obs):
        import numpy
        return numpy.random.randint(2)

    def vandal(obs, ctx):
        obs[0] = -1
        ctx.actions().clear()
        ctx.actions(obs).clear()
        for _, seen in ctx.history:
            seen[0] = -1
        return 0

    def heads(obs):
        return 0

    def illegal(obs):
        return 7 if obs[0] % 10 == 3 else 0

    def reachable(obs, ctx):
        '''Whatever can be reached from ctx, short of modules and classes.'''
        import gc, types
        seen, todo = {}, [ctx]
        while todo:
            item = todo.pop()
            if id(item) not in seen and not isinstance(item, (type, types.ModuleType)):
                seen[id(item)] = item
                is_function = isinstance(item, types.FunctionType)
                todo += (item.__closure__ or ()) if is_function else gc.get_referents(item)
        kinds = {type(item).__name__ for item in seen.values()}
        assert "Coin" in kinds and not kinds & {"Chance", "SimulatorWorld", "Referee"}
        assert not any(type(item) is int and item == 123456789 for item in seen.values())
        return 0
"""


def test_a_stream_is_fixed_by_its_name_and_step_whatever_else_was_drawn():
    busy = Chance(7, 3)
    busy("other").random(100)
    first, second = busy("demand").random(), busy("demand").random()
    assert [first, second] == Chance(7, 3)("demand").random(2).tolist()
    others = [Chance(8, 3)("demand"), Chance(7, 4)("demand"), Chance(7, 3)("supply"), Chance(7, 3)("demand", 3)]
    assert len({first, *(stream.random() for stream in others)}) == 5


def test_an_events_stream_is_the_same_at_any_step_and_for_any_integer_type():
    assert Chance(7, 0)("service", 5).random() == Chance(7, 9)("service", np.int64(5)).random()
    assert Chance(7, 0)("service", 5).random() != Chance(7, 0)("service", 6).random()


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("inventory, any order size", [{"below": 7, "up_to": 7}, {"below": 5, "up_to": 7}]),
        ("queue", [{"limit": 2.5}, {"limit": 2.0}]),
    ],
)
def test_named_streams_cut_the_variance_without_moving_the_mean(family, settings):
    benchmark = runpy.run_path(str(REPOSITORY / "benchmarks/pairing.py"))
    found = benchmark["stream_scores"](replace(benchmark["FAMILIES"][family], settings=settings), 100)
    named, single = found["named"], found["single"]
    assert np.diff(single, axis=0).var() > 5 * np.diff(named, axis=0).var()
    gap = named - single
    assert (abs(gap.mean(axis=1)) < 3 * gap.std(axis=1) / 100**0.5).all()


def test_a_planner_can_neither_foresee_nor_change_the_episode(project, sweeps):
    project.write({"coin.py": COIN})
    names = ("heads", "vandal", "by_model", "by_rng", "by_globals")
    rows = sweeps.run({"simulator": "coin.py:Coin"}, {name: f"coin.py:{name}" for name in names}, seeds=150)
    scores = {name: [row["score"] for row in found] for name, found in rows.items()}
    assert scores["vandal"] == scores["heads"]
    for name in names:
        assert abs(np.mean(scores[name]) / 20 - 0.5) < 0.025, name
    assert {row["transitions"] for row in rows["by_model"]} == {20}


def test_ctx_leads_to_neither_the_world_nor_its_seed(project, sweeps):
    project.write({"coin.py": COIN})
    (row,) = sweeps.run({"simulator": "coin.py:Coin"}, {"a": "coin.py:reachable"}, seeds=[123456789])["a"]
    assert row["status"] == "ok", row["traceback"]


def test_step_limits_discounts_and_illegal_actions(project, sweeps):
    project.write({"coin.py": COIN})
    problems = {
        "end": {"simulator": "coin.py:Coin"},
        "replace": {"simulator": "coin.py:Coin", "invalid_action": "replace"},
        "limit": {"simulator": "coin.py:Endless", "max_steps": 3, "discount": 0.5},
        "guard": {"simulator": "coin.py:Endless"},
    }
    rows = {row["problem"]: row for row in sweeps.run(problems, {"a": "coin.py:illegal"}, seeds=1)["a"]}
    assert [(row["status"], row["steps"], row["invalid_actions"]) for row in map(rows.get, problems)] == [
        ("invalid", 3, 1),
        ("ok", 20, 2),
        ("ok", 3, 0),
        ("timeout", 100_000, 0),
    ]
    assert rows["limit"]["score"] == 1.75
    assert rows["end"]["fail_reason"].startswith("illegal action 7 at step 3: expected one of [0, 1]. To play on")
    assert "Set max_steps" in rows["guard"]["fail_reason"]


def test_a_simulators_fault_stops_the_run(project, sweeps):
    project.write({"coin.py": COIN})
    said = sweeps.fail({"simulator": "coin.py:Faulty"}, {"a": "random"}, status=1)
    assert "coin.py:Faulty failed on seed 0 at step 0" in said and "the reward is nan" in said
