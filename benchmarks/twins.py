"""How often identical, self-timed policies get a verdict: python benchmarks/twins.py [--runs 256] [--seeds 100]

A twin counts the work that it gets done in 3 ms, so any advantage in order, core or memory is in its score. The 64
scenarios are every combination of the factors below, and take turns. Half of a scenario's runs stop by the wall clock,
and half by CPU time. A fair trial gives a verdict in 5% of runs. Needs a C compiler.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from itertools import product
from pathlib import Path

from measure import folder
from scipy.stats import binom

import pairsweep

FACTORS = {
    "kind": ("function", "command"),
    "budget": ("none", "5ms"),
    "files": ("one", "each"),
    "policies": (2, 5),
    "workers": (1, 2),
    "machine": ("quiet", "loaded"),
}
CLOCKS = ("wall", "cpu")
ALPHA = 0.05
MOST = 0.08

FUNCTION = """
import time

def run(seed, clock):
    now = time.perf_counter if clock == "wall" else time.process_time
    done, end = 0, now() + SECONDS
    while now() < end:
        sorted({i: (i * seed) % 97 for i in range(100)}.values())
        done += 1
    return done
"""
COMMAND = """
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
static double now(clockid_t clock) { struct timespec t; clock_gettime(clock, &t); return t.tv_sec + t.tv_nsec / 1e9; }
static int before(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
int main(int count, char **words) {
    clockid_t clock = words[2][0] == 'w' ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID;
    int values[200], done = 0;
    srand(atoi(words[1]));
    for (double end = now(clock) + SECONDS; now(clock) < end; done++) {
        for (int i = 0; i < 200; i++) values[i] = rand();
        qsort(values, 200, sizeof(int), before);
    }
    printf("Score = %d\\n", done);
}
"""


@contextmanager
def spinners(count: int) -> Iterator[None]:
    spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10000))"
    processes = [subprocess.Popen([sys.executable, "-S", "-c", spin]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def sweep(scenario: dict, first_seed: int, seeds: int) -> str:
    lines = ['baseline = "p0"', f"seeds = {{ start = {first_seed}, count = {seeds} }}", 'deadline = "2s"']
    if scenario["budget"] != "none":
        lines.append(f'budgets = ["{scenario["budget"]}"]')
    for number in range(scenario["policies"]):
        file = f"twin{number if scenario['files'] == 'each' else 0}"
        lines.append(f"[policies.p{number}]")
        if scenario["kind"] == "function":
            lines += [f'rollout = "{file}.py:run"', f'params = {{ clock = "{scenario["clock"]}" }}']
        else:
            lines.append(f'command = "./{file} {{seed}} {scenario["clock"]}"')
    return "\n".join(lines)


def trial(scenario: dict, executable: Path, first_seed: int, seeds: int, seconds: float) -> tuple[bool, int]:
    """Whether any twin was called better or worse, and how many rollouts failed."""
    with folder({"sweep.toml": sweep(scenario, first_seed, seeds)}) as home:
        for number in range(scenario["policies"]):
            if scenario["kind"] == "function":
                (home / f"twin{number}.py").write_text(FUNCTION.replace("SECONDS", str(seconds)))
            else:
                shutil.copy(executable, home / f"twin{number}")
        load = len(os.sched_getaffinity(0)) if scenario["machine"] == "loaded" else 0
        with spinners(load), redirect_stderr(StringIO()):
            results = pairsweep.run(home / "sweep.toml", workers=scenario["workers"], ray=False)
        failed = sum(status != "ok" for status in pairsweep.load(results)["status"].to_pylist())
        return any(comparison.verdict in ("better", "worse") for comparison in results.report.comparisons), failed


def summarise(outcomes: list[tuple[dict, bool]]) -> bool:
    """Print the share with a verdict, for each level of each factor too. Returns whether all is as it should be."""
    groups: dict[str, list[bool]] = {}
    scenarios: dict[str, list[bool]] = {}
    for scenario, verdict in outcomes:
        for factor, level in scenario.items():
            groups.setdefault(f"{factor} = {level}", []).append(verdict)
        scenarios.setdefault(" ".join(str(scenario[factor]) for factor in FACTORS), []).append(verdict)
    fair = True
    for table in (groups, scenarios):
        for name, verdicts in sorted(table.items()):
            # Bonferroni's correction, since one of many groups is bound to look odd.
            odd = binom.sf(sum(verdicts) - 1, len(verdicts), ALPHA) < ALPHA / len(table)
            fair &= not odd
            if table is groups or sum(verdicts) > 1:
                print(f"{name:40} {sum(verdicts):3} of {len(verdicts):3}{'  stands out' if odd else ''}")
    count = sum(verdict for _, verdict in outcomes)
    print(f"{count} of {len(outcomes)} runs got a verdict: {count / len(outcomes):.1%}")
    return fair and count <= MOST * len(outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=256)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--ms", type=float, default=3, help="how long a twin works, at most 5")
    parser.add_argument("--only", nargs="*", default=[], metavar="FACTOR=LEVEL")
    options = parser.parse_args()
    scenarios = [dict(zip(FACTORS, levels, strict=True)) for levels in product(*FACTORS.values())]
    scenarios = [s for s in scenarios if set(options.only) <= {f"{factor}={level}" for factor, level in s.items()}]
    random.Random(0).shuffle(scenarios)  # so that a few runs still cover every factor
    outcomes = []
    failed = 0
    began = time.monotonic()
    seconds = options.ms / 1e3
    with folder({"twin.c": COMMAND.replace("SECONDS", str(seconds))}) as build:
        subprocess.run(["cc", "-O2", "twin.c", "-o", "twin"], cwd=build, check=True)
        for number in range(options.runs):
            lap, place = divmod(number, len(scenarios))
            scenario = scenarios[place] | {"clock": CLOCKS[(lap + place) % 2]}
            verdict, failures = trial(scenario, build / "twin", number * options.seeds, options.seeds, seconds)
            outcomes.append((scenario, verdict))
            failed += failures
    fair = summarise(outcomes)
    print(f"{failed} rollouts failed. {options.seeds} seeds a run, {time.monotonic() - began:.0f} s")
    sys.exit(not fair)


if __name__ == "__main__":
    main()
