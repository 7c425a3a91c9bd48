import os

SIMULATORS = """
    import os, random
    import numpy as np

    class Good:
        def initial(self, chance):
            return {"x": 0}
        def actions(self, state):
            return [0, 1]
        def step(self, state, action, chance):
            return {"x": state["x"] + self.draw(chance)}, action, False
        def draw(self, chance):
            return chance("x").random()

    class Raises(Good):
        def draw(self, chance):
            return 1 // int(chance("x").integers(9))

    class DeadEnd(Good):
        def actions(self, state):
            return [0] if state["x"] < 1 else []

    class Shape(Good):
        def step(self, state, action, chance):
            return state, 1.0

    class Unseeded(Good):
        def initial(self, chance):
            return {"x": np.random.default_rng().random()}

    class OwnGenerator(Good):
        def __init__(self):
            self.rng = np.random.default_rng(0)
        def draw(self, chance):
            return self.rng.random()

    class Same(Good):
        def draw(self, chance):
            return 1

    class Mutates(Good):
        def step(self, state, action, chance):
            state["x"] += self.draw(chance)
            return state, action, False

    class Global(Good):
        def draw(self, chance):
            return random.random()

    class NumpyGlobal(Good):
        def initial(self, chance):
            return {"x": np.random.rand()}

    class Leaks(Good):
        def initial(self, chance):
            return {"x": 0, "rng": chance("x")}

    class Dies(Good):
        def draw(self, chance):
            os.abort()
"""
CAUSES = {
    "Raises": "ZeroDivisionError",
    "DeadEnd": "there is no legal action",
    "Shape": "not (state, reward, done)",
    "Unseeded": "the same seed does not repeat",
    "OwnGenerator": "step does not repeat",
    "Same": "different seeds do not differ",
    "Mutates": "step mutated its input state",
    "Global": "global randomness (random)",
    "NumpyGlobal": "global randomness (numpy.random)",
    "Leaks": "the state holds a generator",
    "Dies": "killed by SIGABRT",
}
POLICIES = """
    import os
    CALLS = []

    def fine(seed):
        return seed

    def raises(seed):
        return 1 / (seed - 2)

    def unseeded(seed):
        return os.urandom(4)[0] + os.getpid() * 256

    def remembers(seed):
        CALLS.append(seed)
        return len(CALLS)

    def deaf(seed):
        return 1
"""


def test_each_fault_of_a_simulator_is_named_and_no_policy_is_blamed(project, sweeps):
    project.write({"sim.py": SIMULATORS})
    sweeps.write({name: {"simulator": f"sim.py:{name}", "max_steps": 5} for name in [*CAUSES, "Good"]}, {"a": "random"})
    findings = project.json("check", status=1)["findings"]
    faults = {finding["subject"]: finding["text"] for finding in findings if finding["level"] == "fault"}
    assert list(faults) == [f"problems.{name}" for name in CAUSES]
    for name, cause in CAUSES.items():
        assert cause in faults[f"problems.{name}"]
    assert [finding["subject"] for finding in findings[-2:]] == ["problems.Good", "policies.a, Good"]


def test_each_fault_of_a_policy_is_named(project, sweeps):
    project.write({"p.py": POLICIES})
    policies = {name: {"rollout": f"p.py:{name}"} for name in ("fine", "raises", "unseeded", "remembers", "deaf")}
    sweeps.write(None, policies | {"command": {"command": "echo {seed}"}}, seeds=10)
    findings = {f["subject"].removeprefix("policies."): f for f in project.json("check", status=1)["findings"]}
    levels = {name: finding["level"] for name, finding in findings.items()}
    assert levels == dict.fromkeys(policies, "fault") | {"fine": "ok", "command": "ok", "deaf": "warning"}
    assert "Seed 2: error (ZeroDivisionError" in findings["raises"]["text"]
    assert "does not repeat" in findings["unseeded"]["text"] and "does not repeat" in findings["remembers"]["text"]


def test_a_sound_sweep_passes_with_an_estimate_and_leaves_nothing(project, sweeps):
    project.write({"p.py": "import time\ndef run(seed, c=0):\n    time.sleep(0.02)\n    return seed"})
    sweeps.write(None, {"a": {"rollout": "p.py:run"}, "b": {"rollout": "p.py:run", "grid": {"c": [1, 2, 3]}}}, seeds=5)
    found = project.json("check", "--workers", "2")
    assert found["ok"] and found["planned"] == 20 and found["estimated_seconds"] >= 20 * 0.02 / 2
    assert sorted(os.listdir(project.path)) == ["p.py", "sweep.toml"] and not project.processes()


def test_the_gymnasium_example_passes(project):
    project.copy_example("gymnasium")
    assert "No faults" in project.cli("check").stdout
