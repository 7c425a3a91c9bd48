"""Each command, and its Python twin, on a small and a large run: python benchmarks/every_command.py [SEEDS...]

Times are of whole processes, without Ray. Commands that need a cluster or a running sweep are left out.
"""

import subprocess
import sys
import time
from pathlib import Path

from measure import folder

SOURCE = """
def old(seed):
    return {"score": seed * 7919 % 1000 / 10, "size": seed % 10}

def new(seed, gain=1.0):
    return {"score": seed * 7919 % 1000 / 10 + gain * (seed % 3), "size": seed % 10}
"""
SWEEP = """
baseline = "old"
ray = false
[seeds]
tuning = {{ start = 0, count = {seeds} }}
holdout = {{ start = 10000000, count = {seeds} }}
[policies.old]
rollout = "work.py:old"
[policies.new]
rollout = "work.py:new"
"""
SEARCH = "search = { gain = { low = 0.0, high = 2.0 } }\n"
# In order, since later ones use what earlier ones wrote.
STEPS = [
    ("check", "check()"),
    ("run --out runs/a", "run('sweep.toml', out='runs/a')"),
    ("run --out runs/b --reuse", "run('sweep.toml', out='runs/b', reuse=True)"),
    ("resume runs/a", "resume('runs/a')"),
    ("report runs/a", "report('runs/a')"),
    ("report runs/a --by size", "report('runs/a', by='size')"),
    ("report runs/a --html a.html", None),
    ("seeds runs/a", "seeds('runs/a')"),
    ("export runs/a a.parquet", "export('runs/a', to='a.parquet')"),
    ("export runs/a a.csv", "export('runs/a', to='a.csv')"),
    ("analyze runs/a", "analyze('runs/a')"),
    ("compare runs/a runs/b", "compare('runs/a', 'runs/b')"),
    ("standings", "standings()"),
    ("runs", "runs()"),
    ("restore runs/a --to restored", "restore('runs/a', to='restored')"),
    ("replay runs/a --policy new --seed 5", None),
    ("size runs/a --difference 0.1", "size('runs/a', difference=0.1)"),
    ("confirm runs/a", "confirm('runs/a')"),
    ("adversarial runs/a", "adversarial('runs/a')"),
    ("tune search.toml --rollouts {rollouts}", "tune('search.toml', rollouts={rollouts})"),
    ("prune --keep 1", "prune(keep=1)"),
]


def seconds(words: list[str], home: Path) -> str:
    began = time.perf_counter()
    done = subprocess.run([sys.executable, *words], cwd=home, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
    return f"{time.perf_counter() - began:8.2f}"


def main() -> None:
    for seeds in map(int, sys.argv[1:] or ["200", "500000"]):
        text = SWEEP.format(seeds=seeds)
        files = {"work.py": SOURCE, "sweep.toml": text, "search.toml": text + SEARCH}
        rollouts = min(2 * seeds, 50_000)
        print(f"\nseconds, with {seeds:<25,} command  Python")
        with folder(files) as for_commands, folder(files) as for_python:
            for line, call in STEPS:
                line = line.format(rollouts=rollouts)
                times = seconds(["-m", "pairsweep", *line.split()], for_commands)
                if call:
                    times += seconds(
                        ["-c", f"import pairsweep; pairsweep.{call.format(rollouts=rollouts)}"], for_python
                    )
                print(f"{line:39}{times}", flush=True)


if __name__ == "__main__":
    main()
