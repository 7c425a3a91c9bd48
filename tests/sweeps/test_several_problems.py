import pyarrow as pa
from pytest import approx

from pairsweep.orchestrator.driver.aggregator import Aggregator
from pairsweep.orchestrator.driver.progress import Tracker
from pairsweep.orchestrator.store.run import Run

SIMULATOR = """
    class Sim:
        def __init__(self, size): self.size = size
        def initial(self, chance): return self.size == 10 and chance("hard").random() < 0.5
        def actions(self, state): return 1, 2
        def step(self, state, action, chance): return state, action * self.size, True

    def act(state, action):
        assert not state
        return action
"""
SWEEP = """
    baseline = "old"
    seeds = 12
    [problems]
    small = { simulator = "sim.py:Sim", max_steps = 1, params = { size = 10 }, reference = [0, 20] }
    large = { simulator = "sim.py:Sim", max_steps = 1, params = { size = 1000 }, reference = [0, 10000] }
    [policies]
    old = { agent = "sim.py:act", params = { action = 1 } }
    new = { agent = "sim.py:act", params = { action = 2 } }
"""


def test_the_live_mean_is_the_reports_with_problems_normalised_and_weighing_equally(project):
    project.write({"sim.py": SIMULATOR, "sweep.toml": SWEEP})
    (result,) = project.run()["comparisons"]
    assert result["n"] < 24 and result["mean_diff"] == approx((0.5 + 0.1) / 2)
    plan = Run.open(project.path / "run").plan
    aggregator = Aggregator(plan)
    for file in (project.path / "run" / "rollouts").glob("*.arrow"):
        for rows in pa.ipc.open_file(file.read_bytes()).read_all().to_batches():
            aggregator.add(rows)
    assert Tracker(plan, aggregator).progress({}, 0).policies[1].provisional == approx(result["mean_diff"])


def test_an_iqm_without_training_runs_is_refused_before_the_run(project):
    project.write({"sim.py": SIMULATOR, "sweep.toml": '    aggregate = "iqm"' + SWEEP})
    assert "no policy has checkpoints" in project.cli("run", "--no-ray", status=2).stderr
