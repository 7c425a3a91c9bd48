"""`pairsweep analyze` beside a plain pandas and SciPy script, as whole commands on the same files.

    python benchmarks/analyze.py [ROWS...]

The script only pivots the table and computes Student's interval, which both must agree on. It needs pandas.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import figure

REPEATS = 3
FORMATS = ("csv", "parquet", "jsonl")
# In a process of its own, since a child's peak memory starts from its parent's.
WRITE = """
import sys
import numpy as np
import pandas as pd

rng, seeds = np.random.default_rng(0), int(sys.argv[1]) // 2
scores = np.repeat(rng.normal(100, 20, seeds), 2) + rng.normal(0, 5, 2 * seeds)
table = pd.DataFrame({"policy": ["old", "new"] * seeds, "seed": np.arange(2 * seeds) // 2, "score": scores.round(6)})
table.to_csv("scores.csv", index=False)
table.to_parquet("scores.parquet", index=False)
table.to_json("scores.jsonl", orient="records", lines=True)
"""
SCRIPT = """
import sys
import pandas as pd
from scipy import stats

read = {"csv": pd.read_csv, "parquet": pd.read_parquet, "jsonl": lambda file: pd.read_json(file, lines=True)}
wide = read[sys.argv[1].split(".")[-1]](sys.argv[1]).pivot(index="seed", columns="policy", values="score")
print([float(end) for end in stats.ttest_rel(wide["new"], wide["old"]).confidence_interval()])
"""


def measured(command: list[str], home: str) -> tuple[object, tuple[float, float, float]]:
    """The JSON that the command printed, and its wall seconds, CPU seconds and peak MB."""
    began = time.perf_counter()
    with subprocess.Popen(command, cwd=home, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return json.loads(output), (time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak)


def main(sizes: list[int]) -> None:
    print("Medians, with the range.\n\n| Rows | File | Tool | Wall s | CPU s | Peak MB |\n" + "| --- " * 6 + "|")
    for rows in sizes:
        with tempfile.TemporaryDirectory() as home:
            subprocess.run([sys.executable, "-c", WRITE, str(rows)], cwd=home, check=True)
            for file in (f"scores.{suffix}" for suffix in FORMATS):
                costs: dict[str, list] = {"pairsweep": [], "pandas + SciPy": []}
                for _ in range(REPEATS):
                    report, ours = measured([sys.executable, "-m", "pairsweep", "analyze", file, "--json"], home)
                    interval, theirs = measured([sys.executable, "-c", SCRIPT, file], home)
                    ends = zip(report["comparisons"][0]["t_interval"], interval, strict=True)
                    assert all(abs(a - b) < 1e-9 for a, b in ends), "the two intervals differ"
                    costs["pairsweep"].append(ours)
                    costs["pandas + SciPy"].append(theirs)
                for tool, own in costs.items():
                    wall, cpu, peak = zip(*own, strict=True)
                    figures = f"{figure(wall, '.2f')} | {figure(cpu, '.2f')} | {max(peak):,.0f}"
                    print(f"| {rows:,} | {Path(file).suffix} | {tool} | {figures} |", flush=True)


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [400, 4_000_000])
