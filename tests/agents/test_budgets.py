import subprocess
import sys

import psutil
import pytest

PLANNERS = """
    import time

    class Steps:
        def __init__(self, world=0.0):
            self.world = world
        def initial(self, chance):
            return 0
        def actions(self, state):
            return [0]
        def step(self, state, action, chance):
            burn(self.world)
            return state, 0, False

    def burn(seconds):
        until = seconds and time.process_time() + seconds
        while seconds and time.process_time() < until:
            pass

    def obedient(obs, ctx):
        for _ in ctx.simulations():
            ctx.step(obs, 0)
        return 0

    def uneven(obs, ctx):
        for _ in ctx.simulations():
            burn(0.015 if ctx.rng.random() < 0.1 else 0.0005)
        return 0

    def by_the_clock(obs, ctx):
        while ctx.time_left:
            burn(0.002)
        return 0

    def greedy(obs, seconds=0.009):
        burn(seconds)
        return 0

    def one_big_simulation(obs, ctx):
        for _ in ctx.simulations():
            burn(0.009)
        return 0

    def saver(obs, ctx):
        burn(0.05 if ctx.steps_left == 1 else 0)
        return 0

    def uncounted(obs, ctx):
        for _ in range(50):
            ctx.step(obs, 0)
        return 0

    def hangs(obs, ctx):
        obedient(obs, ctx)
        time.sleep(600 * len(ctx.history))
        return 0

    def breaks_early(seed, ctx):
        for step in range(3):
            for number in ctx.simulations():
                if number == 6:
                    break
        return 0

    def needs_one(obs, ctx):
        return 0 * max(ctx.simulations())

    def by_context(seed, context): return context.simulations_left
    def by_private(seed, _ctx=None): return _ctx.simulations_left
    def by_blank(seed, _): return _.simulations_left
    def by_param(seed, context): return context

    def own_loop(seed, ctx, extra=0):
        for step in range(3):
            with ctx.decision():
                ctx.count(ctx.simulations_left + extra)
        return 0
"""


@pytest.fixture
def play(project, sweeps):
    project.write({"p.py": PLANNERS})

    def play(budget, steps, *agents, world=0.0, seeds=2, more=None, **top):
        problem = {"simulator": "p.py:Steps", "max_steps": steps, "params": {"world": world}}
        policies = {name: f"p.py:{name}" for name in agents} | (more or {})
        return sweeps.run(problem, policies, **{"budgets": [budget], "seeds": seeds, "deadline": "60s", **top})

    return play


def statuses(rows):
    return {name: {row["status"] for row in found} for name, found in rows.items()}


def test_simulation_budgets_are_exact_and_ignoring_one_is_visible(play):
    functions = {
        "breaks": {"rollout": "p.py:breaks_early"},
        "counts": {"rollout": "p.py:own_loop"},
        "overcounts": {"rollout": "p.py:own_loop", "params": {"extra": 1}},
    }
    rows = {name: found[0] for name, found in play("10sims/step", 4, "obedient", "uncounted", more=functions).items()}
    assert (rows["obedient"]["simulations"], rows["obedient"]["transitions"]) == (40, 40)
    assert not rows["obedient"]["metrics"]
    assert dict(rows["uncounted"]["metrics"]) == {"unbudgeted_transitions": 200}
    assert (rows["breaks"]["simulations"], rows["counts"]["simulations"]) == (21, 30)
    assert rows["overcounts"]["status"] == "timeout"


def test_a_rollouts_simulations_are_shared_by_its_steps_and_its_context_may_have_other_names(play):
    functions = {name: {"rollout": f"p.py:{name}"} for name in ("by_context", "by_private", "by_blank", "by_param")}
    functions["by_param"]["params"] = {"context": 3}
    rows = play("100sims", 7, "obedient", "needs_one", more={"uct": "uct"} | functions)
    assert [rows.pop(name)[0]["score"] for name in functions] == [100, 100, 100, 3]
    assert {row["simulations"] for found in rows.values() for row in found} == {100}
    assert 'or write "100sims/step"' in rows["needs_one"][0]["traceback"]


def test_only_those_who_ignore_a_time_budget_time_out(play):
    cheats = ("greedy", "one_big_simulation", "saver")
    rows = play("5ms/step", 20, "obedient", "uneven", "by_the_clock", *cheats, seeds=1)
    assert statuses(rows) == {name: {"timeout" if name in cheats else "ok"} for name in rows}
    assert rows["greedy"][0]["late_decisions"] == 20 and rows["greedy"][0]["slowest_decision_ms"] >= 9
    assert "one decision took" in rows["saver"][0]["fail_reason"]


def test_a_rollouts_time_budget_holds_over_many_steps_and_leaves_out_the_world(play):
    cheat = {"greedy": {"agent": "p.py:greedy", "params": {"seconds": 0.0002}}}
    rows = play("20ms", 500, "obedient", "uneven", "by_the_clock", world=0.0001, more=cheat)
    assert statuses(rows) == {"obedient": {"ok"}, "uneven": {"ok"}, "by_the_clock": {"ok"}, "greedy": {"timeout"}}


def test_an_obedient_planner_is_never_convicted_on_a_loaded_machine(play):
    spin = [sys.executable, "-c", "import time\nend = time.time() + 120\nwhile time.time() < end: pass"]
    load = [subprocess.Popen(spin) for _ in range(min(psutil.cpu_count(), 8))]
    try:
        rows = play("20ms/step", 10, "obedient", "uneven", more={"uct": "uct"}, seeds=1)
    finally:
        for process in load:
            process.kill()
            process.wait()
    assert statuses(rows) == {name: {"ok"} for name in rows}


def test_counters_survive_a_kill(play):
    (row,) = play("10sims/step", 5, "hangs", seeds=1, deadline="2s")["hangs"]
    assert (row["status"], row["steps"], row["simulations"], row["transitions"]) == ("timeout", 1, 20, 20)
    assert row["slowest_decision_ms"] > 300
