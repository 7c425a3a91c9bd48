"""Uneven rollouts against an ideal schedule, a large grid, and the cost of the live view.

python benchmarks/scheduling.py
"""

import heapq
import os
import pty
import statistics
import subprocess
from contextlib import suppress

import numpy as np
import pyarrow as pa
from measure import EMPTY, WORKERS, command, figure, folder, rows, run_sweep, span, sweep, workload

REPEATS = 3
# These sleep, so that more workers than cores can be scheduled.
UNEVEN = "import random, time\ndef run(seed):\n    time.sleep({length})\n    return 1.0\n"
LENGTHS = {
    "heavy tail": (600, "min(2, 0.002 * random.Random(seed).paretovariate(1.1))"),
    "a few very long": (1000, "1.5 if seed in (130, 135, 700) else 0.002"),
}


def ideal(table: pa.Table, workers: int) -> float:
    """The same blocks, as long as they really took, each given in plan order to the first free worker."""
    blocks = np.bincount(table["position"].to_numpy(), table["elapsed_ms"].to_numpy() / 1e3)
    free = [0.0] * workers
    for seconds in blocks:
        heapq.heapreplace(free, free[0] + seconds)
    return max(free)


def uneven() -> None:
    for name, (seeds, length) in LENGTHS.items():
        for workers, options in ((WORKERS, ["--no-ray"]), (WORKERS, ["--ray", "local"]), (4, ["--no-ray"])):
            tables = [
                run_sweep(UNEVEN.format(length=length), sweep(seeds * workers // 2), *options, workers=workers)
                for _ in range(REPEATS)
            ]
            ratios = [span(table) / ideal(table, workers) for table in tables]
            print(f"{name}, {workers} workers, {' '.join(options)}: {figure(ratios, '.3f')} of the ideal", flush=True)


def grid() -> None:
    points = f"grid = {{ c = {list(range(200))} }}"
    for name, source, total in (("empty", EMPTY, 800_000), ("0.1 ms", workload(1e-4), 80_000)):
        source = source.replace("(seed)", "(seed, c=0)", 1)
        sweeps = [sweep(total // 2, candidate="params = { c = 1 }"), sweep(total // 201, candidate=points)]
        ratios = []
        for _ in range(REPEATS):
            two, many = (span(table) / len(table) for table in (run_sweep(source, s, "--no-ray") for s in sweeps))
            ratios.append(many / two)
        print(f"{name} rollouts: 200 candidates cost {figure(ratios, '.2f')} of 2 policies, a rollout", flush=True)


def in_terminal(source: str, text: str) -> pa.Table:
    with folder({"work.py": source, "sweep.toml": text}) as home:
        ours, theirs = pty.openpty()
        environment = os.environ | {"TERM": "xterm-256color"}
        with subprocess.Popen(command("--no-ray"), cwd=home, env=environment, stdout=theirs, stderr=theirs):
            os.close(theirs)
            with suppress(OSError):
                while os.read(ours, 65536):
                    pass
        os.close(ours)
        return rows(home)


def live_view() -> None:
    source, text = workload(1e-4), sweep(40_000)
    pairs = [(span(in_terminal(source, text)), span(run_sweep(source, text, "--no-ray"))) for _ in range(7)]
    live, piped = zip(*pairs, strict=True)
    cost = 1 - statistics.median(piped) / statistics.median(live)
    print(f"live view {figure(live, '.2f')} s, piped {figure(piped, '.2f')} s: {cost:.1%} of throughput")


if __name__ == "__main__":
    uneven()
    grid()
    live_view()
