"""With all candidates equal, how often do `tune` and then `confirm` say "better"? It should be at most 2.5%.

    python benchmarks/tuning_equal.py [--repeats 2000] [--real-runs 0]

The repeats use the search and the verdict directly. `--real-runs` goes through the commands, at seconds for each.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse

import numpy as np
from measure import folder

import pairsweep
from pairsweep.stats.scores import Rules
from pairsweep.stats.search import method
from pairsweep.stats.search.merits import hear
from pairsweep.stats.search.schedule import positions, schedule
from pairsweep.stats.search.space import Axis, Space

SEEDS = 30
ROLLOUTS = 240
SPACE = Space([Axis(1, 8, whole=True), Axis(1, 8, whole=True)])
POLICY = """
import random

def run(seed, x=0, y=0):
    return random.Random(seed).gauss(0, 5) + random.Random(f"{seed} {x} {y}").gauss(0, 1)
"""
SWEEP = """
baseline = "old"
seeds = {{ start = {start}, count = 30 }}
[policies.old]
rollout = "p.py:run"
[policies.new]
rollout = "p.py:run"
search = {{ x = {{ low = 1, high = 8 }}, y = {{ low = 1, high = 8 }} }}
"""


def simulated(repeat):
    """The winner's verdicts on its tuning seeds and on a holdout."""
    random = np.random.default_rng(repeat)
    # By x, y and seed. The baseline is at 0, 0.
    scores = random.normal(0, 5, 2 * SEEDS) + random.normal(size=(9, 9, 2 * SEEDS))
    rounds = []
    used = 0
    for shape in schedule(SPACE, ROLLOUTS, SEEDS):
        points = method.candidates(SPACE, rounds, shape.candidates, seed=repeat)
        x, y = points.astype(int).T
        rounds.append(hear(points, scores[x, y][:, positions(used, shape.seeds, SEEDS), None], Rules()))
        used += shape.seeds
    x, y = method.ranking(SPACE, rounds)[0].astype(int)
    halves = slice(SEEDS), slice(SEEDS, None)
    return [pairsweep.compare_scores(scores[0, 0, half], scores[x, y, half]).verdict for half in halves]


def real(repeat):
    holdout = f"holdout = {{ start = {10**6 + repeat * SEEDS}, count = {SEEDS} }}"
    sweep = SWEEP.format(start=repeat * SEEDS).replace("seeds = {", f"seeds.{holdout}\nseeds.tuning = {{")
    with folder({"p.py": POLICY, "sweep.toml": sweep}) as home:
        tuned = pairsweep.tune(home, rollouts=24, ray=False, workers=1, quiet=True)
        return pairsweep.confirm(tuned, ray=False, workers=1, quiet=True).verdict


def rate(verdicts):
    share = np.mean(np.array(verdicts) == "better")
    return f"{share:.1%} ± {np.sqrt(share * (1 - share) / len(verdicts)):.1%} of {len(verdicts):,}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2000)
    parser.add_argument("--real-runs", type=int, default=0)
    options = parser.parse_args()
    if options.repeats:
        on_tuning, on_holdout = zip(*map(simulated, range(options.repeats)), strict=True)
        print(f'"better" on the holdout: {rate(on_holdout)}\nhad the tuning seeds given a verdict: {rate(on_tuning)}')
    if options.real_runs:
        print(f'"better" from the real commands: {rate(list(map(real, range(options.real_runs))))}')
