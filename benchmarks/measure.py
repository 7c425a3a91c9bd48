"""What the benchmarks of the driver share: workloads, running the real command, and printing figures."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset

WORKERS = 2
# A fixed amount of work and not a wait, so that CPU taken by an orchestrator shows in the time.
WORKLOAD = """
def run(seed):
    total = 0
    for i in range({loops}):
        total += i
    return float(seed % 7)
"""
EMPTY = "def run(seed):\n    return float(seed % 7)\n"


def workload(seconds: float) -> str:
    """The source of a rollout function that takes about this long here."""
    if not seconds:
        return EMPTY
    loops = 10_000
    for _ in range(2):
        names: dict = {}
        exec(WORKLOAD.format(loops=loops), names)
        times = []
        until = time.perf_counter() + 1  # long enough to outlast a passing change in the CPU's speed
        while time.perf_counter() < until:
            began = time.perf_counter()
            names["run"](0)
            times.append(time.perf_counter() - began)
        loops = round(loops * seconds / statistics.median(times))
    return WORKLOAD.format(loops=loops)


def sweep(seeds: int, top: str = 'deadline = "10s"', candidate: str = "") -> str:
    tables = "".join(f'[policies.{name}]\nrollout = "work.py:run"\n' for name in ("old", "new"))
    return f'baseline = "old"\nseeds = {seeds}\n{top}\n{tables}{candidate}\n'


@contextmanager
def folder(files: dict[str, str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        for file, text in files.items():
            Path(name, file).write_text(text)
        yield Path(name)


def command(*options: str, workers: int = WORKERS) -> list[str]:
    return [sys.executable, "-m", "pairsweep", "run", "--out", "run", "--workers", str(workers), *options]


def rows(home: Path) -> pa.Table:
    columns = ["started_at", "elapsed_ms", "cpu_ms", "status", "score", "position", "lane"]
    return pyarrow.dataset.dataset(home / "run/rollouts", format="arrow").to_table(columns)


def run_sweep(source: str, text: str, *options: str, workers: int = WORKERS) -> pa.Table:
    with folder({"work.py": source, "sweep.toml": text}) as home:
        subprocess.run(command(*options, workers=workers), cwd=home, check=True, capture_output=True)
        return rows(home)


def span(table: pa.Table) -> float:
    """Seconds from the start of the first rollout to the end of the last."""
    started = table["started_at"].to_numpy()
    return float((started + table["elapsed_ms"].to_numpy() / 1e3).max() - started.min())


def steady(table: pa.Table) -> pa.Table:
    """Without the first quarter of the rollouts, during which workers are still joining. Peers are warmed up too."""
    started = table["started_at"].to_numpy()
    return table.filter(started >= np.quantile(started, 0.25))


def busy(table: pa.Table) -> float:
    """The share of the workers' cores spent inside rollouts. Unlike a rate, it does not follow the CPU's speed."""
    table = steady(table)
    return float(table["cpu_ms"].to_numpy().sum()) / 1e3 / span(table) / WORKERS


def figure(values: Sequence[float], form: str = ",.0f") -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"
