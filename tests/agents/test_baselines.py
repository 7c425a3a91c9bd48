import runpy
from functools import cache

import numpy as np
import pytest
from project import REPOSITORY
from scipy import stats

from pairsweep.workers.players.agents.simulator import SimulatorWorld
from pairsweep.workers.players.builtin import oracle
from pairsweep.workers.players.builtin.outcomes import outcomes
from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.spec.job import Problem


def example(name):
    return runpy.run_path(str(REPOSITORY / "examples" / name / "sim.py"))


def solved(simulator, **problem):
    return oracle.solve(SimulatorWorld(Problem(simulator="sim.py:Sim", **problem), simulator, {}), 1).value


@cache
def tiger_value(lead, steps, discount):
    """By hand: the belief depends only on how many more growls came from the left than the right."""
    if not steps:
        return 0
    left = 1 / (1 + (0.15 / 0.85) ** lead)
    hear_left = 0.85 * left + 0.15 * (1 - left)
    after = [tiger_value(new, steps - 1, discount) for new in (lead + 1, lead - 1, 0)]
    listen = -1 + discount * (hear_left * after[0] + (1 - hear_left) * after[1])
    return max(listen, 10 - 110 * min(left, 1 - left) + discount * after[2])


def test_the_oracle_matches_tiger_solved_by_hand():
    assert tiger_value(0, 3, 1) == pytest.approx(2.72)
    for steps, discount in ((1, 1), (3, 1), (4, 0.95), (30, 0.95)):
        found = solved(example("tiger")["Tiger"], max_steps=steps, discount=discount)
        assert found == pytest.approx(tiger_value(0, steps, discount), abs=1e-7)


def test_the_oracle_matches_inventory_solved_by_value_iteration():
    sim, values, demand = example("inventory"), np.zeros(21), np.arange(60)
    for _ in range(6):
        stocked = []
        for stock in range(21):
            sold = np.minimum(stock, demand)
            worth = sim["PRICE"] * sold - sim["HOLDING"] * (stock - sold) + values[stock - sold]
            stocked.append(stats.poisson.pmf(demand, 4) @ worth)
        for stock in range(21):
            values[stock] = max(
                stats.binom.pmf(range(order + 1), order, 0.95) @ stocked[stock : stock + order + 1]
                - (order and sim["DELIVERY"] + sim["COST"] * order)
                for order in (0, 5, 12)
                if stock + order <= 20
            )
    assert solved(sim["Inventory"], max_steps=6) == pytest.approx(values[4], abs=1e-6)


def shuffled(rng):
    cards = [1, 2, 3]
    rng.shuffle(cards)
    return cards[0] * cards[1]


@pytest.mark.parametrize(
    ("draw", "mean"),
    [
        (lambda rng: 0.2 < rng.random() <= 0.7, 0.5),
        (lambda rng: (rng.random(3) < 0.25).sum(), 0.75),
        (lambda rng: rng.uniform(2, 6) > 5, 0.25),
        (lambda rng: rng.integers(1, 6, size=2, endpoint=True).max(), 161 / 36),
        (lambda rng: rng.choice([0, 10, 20], p=[0, 0.9, 0.1]), 11),
        (lambda rng: rng.choice(3, 2, replace=False).prod(), 2 / 3),
        (lambda rng: rng.geometric(0.5), 2),
        (shuffled, 11 / 3),
    ],
)
def test_outcomes_have_their_exact_probabilities(draw, mean):
    listed = list(outcomes(lambda chance: draw(chance("x"))))
    assert sum(p for p, _ in listed) == pytest.approx(1)
    assert sum(p * value for p, value in listed) == pytest.approx(mean)


def test_the_oracle_refuses_what_it_cannot_solve(monkeypatch):
    with pytest.raises(SetupFault, match=r"cannot list the outcomes of chance\(...\).exponential"):
        solved(example("queue")["Queue"], max_steps=3)
    monkeypatch.setattr(oracle, "MAX_WORK", 20_000)
    with pytest.raises(SetupFault, match=r"more than 20,000 outcomes.*set max_steps"):
        solved(example("tiger")["Tiger"])


@pytest.mark.parametrize(
    ("name", "simulator", "planner", "steps", "budgets"),
    [("inventory", "Inventory", "uct", 3, [3, 20, 400]), ("tiger", "Tiger", "pomcp", 3, [3, 20, 200])],
)
def test_search_approaches_the_oracle_as_its_budget_grows(project, sweeps, name, simulator, planner, steps, budgets):
    project.copy_example(name)
    problem, texts = {"simulator": f"sim.py:{simulator}", "max_steps": steps}, [f"{b}sims/step" for b in budgets]
    rows = sweeps.run(problem, {"oracle": "oracle", "search": planner}, seeds=60, budgets=texts)
    best, search = (np.array([row["score"] for row in found]).reshape(60, 3) for found in rows.values())
    regret = (best - search).mean(axis=0)
    assert regret[0] > regret[1] > regret[2], regret
    assert abs(regret[2]) < 0.1 * regret[0], regret


def test_built_ins_minimise_when_rewards_are_costs(project, sweeps):
    costs = """
        class Costs:
            def initial(self, chance): return 0
            def actions(self, state): return [3, 1, 2]
            def step(self, state, action, chance): return state + 1, action, state == 1
    """
    project.write({"sim.py": costs})
    names = ("constant", "greedy", "oracle", "uct", "pomcp")
    rows = sweeps.run({"simulator": "sim.py:Costs"}, {name: name for name in names}, objective="min", seeds=2)
    assert {name: found[0]["score"] for name, found in rows.items()} == dict.fromkeys(names, 2)


def test_the_oracle_and_the_referee_take_numpys_strings_and_arrays_for_what_they_hold(project, sweeps):
    doors = """
        class Doors:
            def initial(self, chance): return chance("side").choice(["left", "right"]), chance("at").choice(MOVES)
            def actions(self, state): return MOVES
            def step(self, state, action, chance): return state, action == tuple(state[1]), True

        MOVES = [(0, 1), (1, 0)]

        def copies(state): return state[1]
    """
    project.write({"sim.py": doors})
    rows = sweeps.run({"simulator": "sim.py:Doors"}, {"oracle": "oracle", "copies": "sim.py:copies"})
    assert {row["score"] for found in rows.values() for row in found} == {1}


def test_pomcp_beats_driving_straight_out_of_rocksample(project, sweeps):
    project.copy_example("rocksample")
    assert sweeps.start().comparison.verdict == "better"


def test_openspiels_bot_runs_with_its_simulations_counted(project, sweeps):
    pytest.importorskip("pyspiel")
    project.copy_example("openspiel")
    rows = sweeps.run(None, {"mcts": {"rollout": "play.py:mcts_bot"}}, budgets=["20sims/step"])["mcts"]
    assert all(row["status"] == "ok" and 20 < row["simulations"] <= 80 for row in rows)
