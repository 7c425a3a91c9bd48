"""How many rollouts named streams save, against one seeded stream and against no pairing.

    python benchmarks/pairing.py [SEEDS]

Rollouts needed for one interval width are proportional to the variance of the difference. The figures are
deterministic: they do not depend on the machine.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

EXAMPLES = Path(__file__).parent.parent / "examples"
ANY_ORDER = f"orders = {list(range(21))}"
RESTOCK, THRESHOLD = "agents.py:restock", "agents.py:threshold"
# The example, its simulator and params, the steps, the agent, and its two settings.
CASES = {
    "inventory, small orders": (
        "inventory",
        "Inventory",
        ANY_ORDER,
        40,
        RESTOCK,
        "below = 7, up_to = 7",
        "below = 5, up_to = 7",
    ),
    "inventory, large lots": ("inventory", "Inventory", "", 40, RESTOCK, "below = 2", "below = 4"),
    "queue": ("queue", "Queue", "", 100, THRESHOLD, "limit = 2.5", "limit = 2.0"),
}
# The same simulator with the usual arrangement: one generator, seeded at the start of the episode.
ONE_STREAM = """
import numpy as np
from sim import {name}

class OneStream({name}):
    def initial(self, chance):
        self.rng = np.random.default_rng(chance("everything").integers(2**63))
        return super().initial(lambda *name: self.rng)

    def step(self, state, action, chance):
        return super().step(state, action, lambda *name: self.rng)
"""
SWEEP = """
baseline = "a"
seeds = {seeds}
[problems.named]
simulator = "sim.py:{name}"
max_steps = {steps}
params = {{ {params} }}
[problems.single]
simulator = "one_stream.py:OneStream"
max_steps = {steps}
params = {{ {params} }}
[policies.a]
agent = "{agent}"
params = {{ {a} }}
[policies.b]
agent = "{agent}"
params = {{ {b} }}
"""


def scores(case, seeds):
    """For "named" and "single", an array of scores by policy and seed."""
    example, name, params, steps, agent, a, b = CASES[case]
    found = {problem: np.full((2, seeds), np.nan) for problem in ("named", "single")}
    with tempfile.TemporaryDirectory() as folder:
        home = Path(shutil.copytree(EXAMPLES / example, Path(folder, example), ignore=shutil.ignore_patterns("runs")))
        (home / "one_stream.py").write_text(ONE_STREAM.format(name=name))
        sweep = SWEEP.format(seeds=seeds, name=name, params=params, steps=steps, agent=agent, a=a, b=b)
        (home / "sweep.toml").write_text(sweep)
        command = [sys.executable, "-P", "-m", "pairsweep", "run", "--no-ray", "-j", "1", "--out", "run", "--json"]
        assert json.loads(subprocess.run(command, cwd=home, capture_output=True, check=True).stdout)["complete"]
        for file in (home / "run/rollouts").glob("*.arrow"):
            for row in pa.ipc.open_file(file.read_bytes()).read_all().to_pylist():
                found[row["problem"]]["ab".index(row["policy"]), row["seed"]] = row["score"]
    return found


def main():
    seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print(f"Variance of the difference, {seeds:,} seeds")
    print(f"{'problem':<24} {'unpaired':>9} {'one stream':>11} {'named':>8} {'fewer rollouts':>15}")
    for case in CASES:
        found = scores(case, seeds)
        unpaired = found["named"].var(axis=1, ddof=1).sum()
        single, named = (np.diff(found[problem], axis=0).var(ddof=1) for problem in ("single", "named"))
        print(f"{case:<24} {unpaired:>9.0f} {single:>11.0f} {named:>8.0f} {single / named:>14.1f}x")


if __name__ == "__main__":
    main()
