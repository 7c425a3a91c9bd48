"""Time the aggregates and the probability of improvement beside rliable, on 26 tasks of 5 training runs.

rliable needs pandas<3, so it runs in an interpreter of its own:

    uv venv .venv-rliable && uv pip install -p .venv-rliable rliable "pandas<3"
    python benchmarks/aggregates.py --rliable-python .venv-rliable/bin/python

Both sides use the paper's bootstrap, and print an interval to show that they did the same work.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time

import numpy as np

# Resamples, as in rliable's own examples, and the speed-up aimed for.
JOBS = {"four aggregates": (50_000, 20), "probability of improvement": (2000, 100)}


def pairsweep_jobs(old, new):
    from pairsweep.stats.aggregates import aggregate
    from pairsweep.stats.bootstrap import Bootstrap
    from pairsweep.stats.profiles import probability_of_improvement

    return (
        lambda resamples: aggregate(new.T, bootstrap=Bootstrap(resamples))["iqm"].interval,
        lambda resamples: probability_of_improvement(old.T, new.T, bootstrap=Bootstrap(resamples)).interval,
    )


def rliable_jobs(old, new):
    from rliable import library, metrics

    def four(scores):
        names = ("iqm", "mean", "median", "optimality_gap")
        return np.array([getattr(metrics, f"aggregate_{name}")(scores) for name in names])

    def interval(scores, function, resamples):
        return library.get_interval_estimates({"": scores}, function, reps=resamples)[1][""][:, 0].tolist()

    return (
        lambda resamples: interval(new, four, resamples),
        lambda resamples: interval((new, old), metrics.probability_of_improvement, resamples),
    )


SIDES = {"pairsweep": pairsweep_jobs, "rliable": rliable_jobs}


def measure(side):
    """Print the seconds and the interval of each job, with imports off the clock."""
    rng = np.random.default_rng(0)
    levels = rng.normal(-0.5, 1, 26)
    old, new = (rng.lognormal(levels + gain, 0.4, (5, 26)) for gain in (0, 0.1))
    results = {}
    for (name, (resamples, _)), job in zip(JOBS.items(), SIDES[side](old, new), strict=True):
        start = time.perf_counter()
        interval = job(resamples)
        results[name] = time.perf_counter() - start, interval
    print(json.dumps(results))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rliable-python", default=sys.executable, help="an interpreter that has rliable")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        return measure(options.side)
    results = {side: [] for side in SIDES}
    for _ in range(options.repeats):
        for side, python in zip(SIDES, (sys.executable, options.rliable_python), strict=True):
            done = subprocess.run([python, __file__, "--side", side], stdout=subprocess.PIPE)
            if done.returncode:
                sys.exit(f"{side} did not run in {python}; see --help for how to install it")
            results[side].append(json.loads(done.stdout))
    for name, (resamples, target) in JOBS.items():
        print(f"{name}, {resamples:,} resamples")
        medians = {}
        for side, repeats in results.items():
            seconds, (low, high) = [repeat[name][0] for repeat in repeats], repeats[0][name][1]
            medians[side] = statistics.median(seconds)
            spread = f"{min(seconds):.3f} to {max(seconds):.3f}"
            print(f"  {side:10} {medians[side]:8.3f} s ({spread})  interval [{low:.3f}, {high:.3f}]")
        print(f"  {medians['rliable'] / medians['pairsweep']:.0f}x as fast (target {target}x)")


if __name__ == "__main__":
    main()
