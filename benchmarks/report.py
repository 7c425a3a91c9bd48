"""Time and memory of `report` and `resume` on large runs, beside a plain numpy script for the same figures.

    python benchmarks/report.py [--rows 1000000 10000000] [--repeats 3]

The rows are synthetic, and are committed through the real store. Each side runs as a process of its own.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa

from pairsweep.orchestrator.store.folder import RunFolder

BATCH = 30_000
UNFINISHED_PLAN = 100_000_000


def write_run(folder: Path, planned: int, rows: int) -> Path:
    """Two policies with counted simulations, which time out together on one seed in a thousand."""
    from pairsweep.orchestrator.freeze.freeze import Request, freeze
    from pairsweep.orchestrator.store import run as store
    from pairsweep.workers.rows.partition import SCHEMA

    (folder / "p.py").write_text("def old(seed): return 0\ndef new(seed): return 1\n")
    policies = "".join(f'[policies.{name}]\nrollout = "p.py:{name}"\n' for name in ("old", "new"))
    (folder / "sweep.toml").write_text(f'baseline = "old"\nseeds = {planned // 2}\n{policies}')
    frozen, path = freeze(Request.from_file(folder)), folder / f"run-{planned}"
    path.mkdir()
    committer, rng = (
        store.write_run(RunFolder(path), frozen.plan, frozen.files).folder.committer(),
        np.random.default_rng(0),
    )
    for start in range(0, rows, BATCH):
        position, lane = np.divmod(np.arange(start, min(start + BATCH, rows)), 2)
        n, failed = len(lane), position % 1000 == 7
        elapsed = rng.lognormal(0, 0.3, n)
        columns = {
            "policy": np.array(["old", "new"])[lane],
            "seed": position,
            "position": position,
            "lane": lane,
            "status": np.where(failed, "timeout", "ok"),
            "score": pa.array(np.sin(position) * 30 + rng.normal(100, 5, n) + lane / 10, mask=failed),
            "fail_reason": pa.array(np.full(n, "passed the deadline"), mask=~failed),
            "attempt": np.ones(n, int),
            "elapsed_ms": elapsed,
            "cpu_ms": elapsed * 0.99,
            "simulations": rng.integers(100, 200, n),
            "node": np.full(n, "node-1"),
            "cpu_model": np.full(n, "a CPU"),
        }
        arrays = [pa.array(columns[f.name]).cast(f.type) if f.name in columns else pa.nulls(n, f.type) for f in SCHEMA]
        committer.commit([pa.RecordBatch.from_arrays(arrays, schema=SCHEMA)])
    return path


def plain_numpy(path: Path) -> None:
    """What a user would write for this one run. It reads only the columns that it needs."""
    names = ("score", "attempt", "elapsed_ms", "cpu_ms", "simulations", "lane", "position")
    parts = {name: [] for name in names}
    files = sorted((path / "rollouts").glob("*.arrow"))
    schema = pa.ipc.open_file(files[0]).schema
    options = pa.ipc.IpcReadOptions(included_fields=[schema.get_field_index(name) for name in (*names, "status")])
    statuses = {}
    for file in files:
        table = pa.ipc.open_file(pa.memory_map(str(file)), options=options).read_all()
        for name in names:
            parts[name].append(table[name].to_numpy())
        for entry in table["status"].value_counts().to_pylist():
            statuses[entry["values"]] = statuses.get(entry["values"], 0) + entry["counts"]
    columns = {name: np.concatenate(parts.pop(name)) for name in names}
    figures, scores = {"statuses": statuses, "retried": int((columns["attempt"] > 1).sum())}, []
    for lane in (0, 1):
        own = columns["lane"] == lane
        score, elapsed = np.empty(own.sum()), columns["elapsed_ms"][own]
        score[columns["position"][own]] = columns["score"][own]
        ordered = np.sort(score[~np.isnan(score)])
        spread = [ordered.mean(), np.median(ordered), ordered.std(ddof=1), ordered[: len(ordered) // 20].mean()]
        rates = [columns["simulations"][own].sum() / elapsed.sum(), elapsed.sum() / columns["cpu_ms"][own].sum()]
        figures[lane] = [*spread, *np.quantile(elapsed, [0.5, 0.95, 0.99, 1]), *rates]
        scores.append(score)
    d = scores[1] - scores[0]
    d = d[~np.isnan(d)]
    centred = d - d.mean()
    figures |= {
        "mean_diff": d.mean(),
        "stderr": d.std(ddof=1) / math.sqrt(len(d)),
        "skew": (centred * centred * centred).mean() / d.std() ** 3,
        "wins": [int((d > 0).sum()), int((d == 0).sum()), int((d < 0).sum())],
        "quantiles": np.quantile(d, [0.05, 0.25, 0.5, 0.75, 0.95]).tolist(),
        "worst": np.argpartition(d, 5)[:5].tolist(),
        "trace": (d.cumsum() / np.arange(1, len(d) + 1))[:: len(d) // 200].tolist(),
        "variance_removed": 1 - d.var() / (np.nanvar(scores[0]) + np.nanvar(scores[1])),
    }
    print(json.dumps(figures))


def measure(words: list, repeats: int) -> dict:
    """Medians of wall and CPU seconds, the peak memory, and the last output."""
    walls, cpus, peaks = [], [], []
    for _ in range(repeats):
        started = time.perf_counter()
        with subprocess.Popen([sys.executable, "-P", *map(str, words)], stdout=subprocess.PIPE) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{words} failed")
        walls.append(time.perf_counter() - started)
        cpus.append(usage.ru_utime + usage.ru_stime)
        peaks.append(usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
    return {"wall": statistics.median(walls), "cpu": statistics.median(cpus), "mb": max(peaks), "output": output}


def show(name: str, result: dict) -> None:
    print(f"{name:<46}{result['wall']:7.2f} s{result['cpu']:7.2f} s CPU{result['mb']:7.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--plain", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.plain:
        return plain_numpy(options.plain)
    report, walls = ["-m", "pairsweep", "report"], []
    # A child's peak memory starts at its parent's, so this process stays small.
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1) as writer:
        folder = Path(name)
        for rows in options.rows:
            run = writer.submit(write_run, folder, rows, rows).result()
            ours = measure([*report, run, "--json"], options.repeats)
            plain = measure([__file__, "--plain", run], options.repeats)
            mine, theirs = json.loads(ours["output"])["comparisons"][0], json.loads(plain["output"])
            if not all(math.isclose(mine[key], theirs[key], rel_tol=1e-6) for key in ("mean_diff", "stderr")):
                raise SystemExit("the report and the plain script disagree")
            show(f"report, {rows:,} rows", ours)
            show(f"plain numpy, {rows:,} rows", plain)
            print(
                f"  report / numpy: {ours['wall'] / plain['wall']:.2f}x, in CPU time {ours['cpu'] / plain['cpu']:.2f}x"
            )
            unfinished = writer.submit(write_run, folder, rows + 200, rows).result()
            resumed = measure(["-m", "pairsweep", "resume", unfinished, "--no-ray", "--json"], 1)
            if not json.loads(resumed["output"])["complete"]:
                raise SystemExit("the resume did not finish")
            show(f"resume of the last 200, {rows:,} rows", resumed)
            if not walls:
                show(f"report --html, {rows:,} rows", measure([*report, run, "--html", folder / "r.html"], 1))
                print(f"  the page has {(folder / 'r.html').stat().st_size / 1e3:,.0f} kB")
            walls.append(ours["wall"])
        print(f"{options.rows[-1] / options.rows[0]:g}x the rows take {walls[-1] / walls[0]:.1f}x the time")
        run = writer.submit(write_run, folder, UNFINISHED_PLAN, 100_000).result()
        show(f"report, 100,000 of {UNFINISHED_PLAN:,} rows", measure([*report, run], options.repeats))


if __name__ == "__main__":
    main()
