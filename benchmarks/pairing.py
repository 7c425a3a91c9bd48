"""How many rollouts named streams save against one seeded stream, and how many more luck removal saves.

    python benchmarks/pairing.py [streams] [luck]

Rollouts needed for one interval width are proportional to the variance of the difference. The figures are
deterministic: they do not depend on the machine. Every pair of each family is reported.
"""

import json
import shutil
import sys
import tempfile
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path

import numpy as np

import pairsweep

EXAMPLES = Path(__file__).parent.parent / "examples"
SEEDS = 500
RESAMPLES = 2000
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


@dataclass(frozen=True)
class Family:
    example: str
    problem: dict
    agent: str
    settings: list[dict]


INVENTORY = {"simulator": "sim.py:Inventory", "max_steps": 40}
QUEUE = {"simulator": "sim.py:Queue", "max_steps": 100}
FAMILIES = {
    "inventory, any order size": Family(
        "inventory",
        INVENTORY | {"params": {"orders": list(range(21))}},
        "agents.py:restock",
        [{"below": below, "up_to": up_to} for below, up_to in product((3, 5, 7), (7, 10, 13))],
    ),
    "inventory, lots of 5 or 12": Family(
        "inventory", INVENTORY, "agents.py:restock", [{"below": below} for below in range(1, 7)]
    ),
    "queue": Family("queue", QUEUE, "agents.py:threshold", [{"limit": half / 2} for half in range(2, 9)]),
}
# The example, its problem, the baseline, UCT's params and its budget.
SHORT_INVENTORY = INVENTORY | {"max_steps": 12}
GUIDED = {"depth": 8, "playout": "agents.py:threshold"}
PLANNERS = {
    "inventory: UCT against greedy": ("inventory", SHORT_INVENTORY, "greedy", {"depth": 5}, "200sims/step"),
    "inventory: the same, starved": ("inventory", SHORT_INVENTORY, "greedy", {"depth": 5}, "10sims/step"),
    "queue: UCT against a threshold": ("queue", QUEUE, "agents.py:threshold", GUIDED, "50sims/step"),
}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


def rows_of(example, sweep, files):
    """Run a sweep in a copy of an example. The rows are in order of their seeds."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(shutil.copytree(EXAMPLES / example, Path(folder, example), ignore=shutil.ignore_patterns("runs")))
        keys = {"baseline": next(iter(sweep["policies"])), "seeds": SEEDS, **sweep}
        files = files | {"sweep.toml": "\n".join(f"{key} = {toml(value)}" for key, value in keys.items())}
        for name, text in files.items():
            (home / name).write_text(text)
        pairsweep.run(home / "sweep.toml", out=home / "run", ray=False, workers=1, quiet=True)
        return sorted(pairsweep.load(home / "run").to_pylist(), key=lambda row: row["seed"])


def column(rows, name, **where):
    return np.array([row[name] for row in rows if all(row[key] == value for key, value in where.items())])


def stream_scores(family, seeds=SEEDS):
    """For "named" and "single", an array of scores by setting and seed."""
    policies = {f"p{n}": {"agent": family.agent, "params": params} for n, params in enumerate(family.settings)}
    problems = {"named": family.problem, "single": family.problem | {"simulator": "one_stream.py:OneStream"}}
    one_stream = ONE_STREAM.format(name=family.problem["simulator"].partition(":")[2])
    sweep = {"problems": problems, "policies": policies, "seeds": seeds}
    rows = rows_of(family.example, sweep, {"one_stream.py": one_stream})
    return {name: np.array([column(rows, "score", problem=name, policy=own) for own in policies]) for name in problems}


def stream_savings(family):
    scores = stream_scores(family)
    single = scores["single"]
    named = scores["named"]
    return [np.var(single[a] - single[b]) / np.var(named[a] - named[b]) for a, b in combinations(range(len(named)), 2)]


def streams():
    print(f"Fewer rollouts with named streams than with one, {SEEDS} seeds")
    print(f"{'family':<28} {'pairs':>5} {'median':>7} {'range':>14}")
    savings = {name: stream_savings(family) for name, family in FAMILIES.items()}
    savings["all"] = [saving for own in savings.values() for saving in own]
    for name, own in savings.items():
        print(f"{name:<28} {len(own):>5} {np.median(own):>6.1f}x {f'{min(own):.1f}x-{max(own):.1f}x':>14}")


def luck():
    print(f"Fewer rollouts with luck = 16 than with named streams alone, {SEEDS} seeds")
    print(f"{'pair':<32} {'budget':>13} {'fewer':>6} {'95% bootstrap':>14} {'real':>13} {'adjusted':>13}")
    resamples = np.random.default_rng(0).integers(SEEDS, size=(RESAMPLES, SEEDS))
    for name, (example, problem, baseline, params, budget) in PLANNERS.items():
        policies = {"old": {"agent": baseline}, "new": {"agent": "uct", "params": params}}
        rows = rows_of(example, {"problem": problem | {"luck": 16}, "policies": policies, "budgets": [budget]}, {})
        real = column(rows, "score", policy="new") - column(rows, "score", policy="old")
        adjusted = real - (column(rows, "luck", policy="new") - column(rows, "luck", policy="old"))
        low, high = np.quantile(real[resamples].var(axis=1) / adjusted[resamples].var(axis=1), [0.025, 0.975])
        saving = f"{real.var() / adjusted.var():>5.1f}x {f'{low:.1f}x-{high:.1f}x':>14}"
        means = (f"{own.mean():+.2f} ± {own.std(ddof=1) / SEEDS**0.5:.2f}" for own in (real, adjusted))
        print(f"{name:<32} {budget:>13} {saving}", *(f"{mean:>13}" for mean in means), flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("streams", "luck"):
        {"streams": streams, "luck": luck}[part]()
