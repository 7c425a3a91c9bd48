"""Whole commands beside another installation of pairsweep, in turns: python benchmarks/releases.py OTHER_PYTHON

The rollouts do several kinds of work, since one loop's speed differs by a tenth from process to process.
"""

import argparse
import statistics
import subprocess
import sys
import time

from measure import EMPTY, command, figure, folder, sweep

# Each takes about a millisecond at a size of 1.
WORK = {
    "integers": "total = 0\n    for i in range(int(50_000 * SIZE)):\n        total += i",
    "floats": "x = 0.0\n    for i in range(int(50_000 * SIZE)):\n        x = x * 0.5 + 1.0",
    "random": "sum(random.gauss(0, 1) for _ in range(int(3500 * SIZE)))",
    "dicts": "seen = {}\n    for i in range(int(12_000 * SIZE)):\n        seen[i % 97, i % 13] = i",
    "numpy": "numpy.sin(numpy.arange(130_000.0 * SIZE))",
}
SOURCE = "import numpy, random\nSIZE = {size}\ndef run(seed):\n    {work}\n    return float(seed % 7)\n"
PROGRAMS = """
baseline = "old"
seeds = 3000
policies.old.command = "/bin/echo Score = 5"
policies.new.command = "/bin/echo Score = 6"
"""


def cases() -> dict[str, tuple[str, str, str]]:
    """The source, the sweep and the pool of each case."""
    found = {
        "40 rollouts": (EMPTY, sweep(20), "--no-ray"),
        "40 rollouts on Ray": (EMPTY, sweep(20), "--ray=local"),
        "empty": (EMPTY, sweep(300_000), "--no-ray"),
        "executables": ("", PROGRAMS, "--no-ray"),
    }
    for size in (0.1, 1, 3):
        for name, work in WORK.items():
            found[f"{size:g} ms, {name}"] = SOURCE.format(size=size, work=work), sweep(int(2500 / size)), "--no-ray"
    return found


def seconds(python: str, source: str, text: str, pool: str) -> float:
    with folder({"work.py": source, "sweep.toml": text}) as home:
        began = time.perf_counter()
        subprocess.run([python, *command(pool)[1:]], cwd=home, check=True, capture_output=True)
        return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", help="the interpreter of the other installation")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="part of the names of the cases to run")
    options = parser.parse_args()
    for name, case in cases().items():
        if options.only not in name:
            continue
        rounds = [(seconds(options.other, *case), seconds(sys.executable, *case)) for _ in range(options.repeats)]
        theirs, ours = zip(*rounds, strict=True)
        speed = statistics.median(theirs) / statistics.median(ours)
        print(f"{name:20}other {figure(theirs, '.2f')} s, this {figure(ours, '.2f')} s, {speed:.2f}x", flush=True)


if __name__ == "__main__":
    main()
