"""Uneven rollouts against an ideal schedule, a large grid, the live view's cost, and a bare process pool.

python benchmarks/scheduling.py [uneven] [grid] [live_view] [beside_a_bare_pool]
"""

import heapq
import multiprocessing
import os
import pty
import subprocess
import sys
import time
from contextlib import suppress
from itertools import product

import numpy as np
import pyarrow as pa
from measure import EMPTY, WORKERS, busy, command, figure, folder, rows, run_sweep, span, sweep, workload

REPEATS = 3
_names: dict = {}
# These sleep, so that more workers than cores can be scheduled.
UNEVEN = "import os, random, {module}\ndef run(seed):\n    {module}.{call}{length})\n    return os.getppid()\n"
# A policy that mentions a clock moves to fresh memory after each turn.
SLEEPS = {"time": "sleep(", "select": "select([], [], [], "}
LENGTHS = {
    "heavy tail": (600, "min(2, 0.002 * random.Random(seed).paretovariate(1.1))"),
    "a few very long": (1000, "1.5 if seed in (130, 135, 700) else 0.002"),
}


def ideal(table: pa.Table) -> float:
    """The same blocks, as long as they really took, each given in plan order to the first free worker."""
    blocks = np.bincount(table["position"].to_numpy(), table["elapsed_ms"].to_numpy() / 1e3)
    # A worker is free from its first rollout on, since start-up is timed on its own. A score is its worker's host.
    joined = table.group_by("score").aggregate([("started_at", "min")])["started_at_min"].to_numpy()
    free = sorted(joined - joined.min())
    for seconds in blocks:
        heapq.heapreplace(free, free[0] + seconds)
    return max(free)


def uneven() -> None:
    for (module, call), (name, (seeds, length)) in product(SLEEPS.items(), LENGTHS.items()):
        source = UNEVEN.format(module=module, call=call, length=length)
        for workers, pool in ((WORKERS, "--no-ray"), (4, "--no-ray"), (4, "--ray=local")):
            tables = [run_sweep(source, sweep(seeds * workers // 2), pool, workers=workers) for _ in range(REPEATS)]
            ratios = [span(table) / ideal(table) for table in tables]
            print(f"{name}, by {module}, {workers} workers, {pool}: {figure(ratios, '.3f')} of the ideal", flush=True)


def grid() -> None:
    points = f"grid = {{ c = {list(range(200))} }}"
    for name, source, total in (("empty", EMPTY, 600_000), ("0.1 ms", workload(1e-4), 50_000)):
        source = source.replace("(seed)", "(seed, c=0)", 1)
        sweeps = [sweep(total // 2, candidate="params = { c = 1 }"), sweep(total // 201, candidate=points)]
        ratios = []
        for _ in range(REPEATS):
            tables = [run_sweep(source, text, "--no-ray") for text in sweeps]
            two, many = (span(table) / len(table) if name == "empty" else 1 / busy(table) for table in tables)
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
    source, text = workload(1e-4), sweep(30_000)
    costs = [1 - busy(in_terminal(source, text)) / busy(run_sweep(source, text, "--no-ray")) for _ in range(5)]
    print(f"the live view costs {figure(costs, '.1%')} of throughput", flush=True)


def clocked(seed: int) -> float:
    began = time.process_time()
    _names["run"](seed)
    return time.process_time() - began


def beside_a_bare_pool() -> None:
    for length in (1e-3, 1e-2):
        source, count = workload(length), int(8 / length)
        exec(source, _names)
        shares: dict[str, list[float]] = {"--no-ray": [], "--ray=local": []}
        for _ in range(REPEATS):
            with multiprocessing.get_context("fork").Pool(WORKERS) as pool:
                began = time.perf_counter()
                bare = sum(pool.map(clocked, range(count))) / (time.perf_counter() - began) / WORKERS
            for option, found in shares.items():
                found.append(busy(run_sweep(source, sweep(count // 2), option)) / bare)
        for option, found in shares.items():
            print(f"{length * 1e3:g} ms, {option}: cores in rollouts {figure(found, '.1%')} of Pool's", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["uneven", "grid", "live_view", "beside_a_bare_pool"]:
        globals()[part]()
