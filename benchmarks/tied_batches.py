"""How often two equal batched functions get a verdict, by how they draw. Every pair is really played.

python benchmarks/tied_batches.py [KIND ...]
"""

import sys

from measure import folder

import pairsweep
from pairsweep.orchestrator.report.comparisons import judge
from pairsweep.orchestrator.report.model import ReportOptions
from pairsweep.orchestrator.report.normaliser import Normaliser
from pairsweep.orchestrator.scores.from_run import read_run
from pairsweep.orchestrator.scores.sides import gather, pair_up
from pairsweep.orchestrator.store.run import Run

SOURCE = """
import numpy as np

def run(seeds, kind, twin, batches):
    rng = np.random.default_rng([seeds[0], twin, batches])
    own = np.random.default_rng([twin, batches, 1, 1]).normal(size=SEEDS)[seeds]
    if kind == "own":
        return own
    if kind == "array":
        return rng.normal(size=len(seeds))
    draws = dict(shared=rng.normal(), slight=rng.normal(0, 0.1), coin=rng.integers(2), rare=rng.random() < 0.1)
    return own + draws[kind]
"""
KINDS = ("own", "array", "shared", "slight", "coin", "rare")
SEEDS = 640
BATCHES = (1, 4, 16)
PAIRS = 100


def false_verdicts(kind: str, batches: int) -> tuple[int, int]:
    """How many pairs get `better` or `worse`, and how many have their verdict withheld."""
    policy = f'rollout = "p.py:run"\nbatch = {SEEDS // batches}\n'
    params = f'kind = "{kind}", batches = {batches}'
    tables = "".join(f"[policies.p{n}]\n{policy}params = {{ {params}, twin = {n} }}\n" for n in range(2 * PAIRS))
    files = {"p.py": f"SEEDS = {SEEDS}\n{SOURCE}", "sweep.toml": f'baseline = "p0"\nseeds = {SEEDS}\n{tables}'}
    with folder(files) as home:
        pairsweep.run(home / "sweep.toml", out=home / "run", ray=False, quiet=True)
        scores = read_run(Run.open(home / "run"))
    sides = gather(scores.series, "p0")
    problems = Normaliser(scores, ReportOptions())
    verdicts = [
        judge(old, new, pair_up(old, new, as_planned=False), problems, scores.rules).verdict
        for old, new in zip(sides[::2], sides[1::2], strict=True)
    ]
    return verdicts.count("better") + verdicts.count("worse"), verdicts.count("withheld")


if __name__ == "__main__":
    print(f"False verdicts (and withheld ones) of {PAIRS} pairs of twins, with {BATCHES} batches of {SEEDS} seeds")
    for kind in sys.argv[1:] or KINDS:
        print(f"{kind:<8}", *("{:>4} ({})".format(*false_verdicts(kind, batches)) for batches in BATCHES), flush=True)
