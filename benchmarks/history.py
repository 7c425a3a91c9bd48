"""The daily loop: a new version beside `xargs`, and standings over many versions.

    python benchmarks/history.py [reuse|standings] [REPEATS]

`reuse` runs a new version on 100 seeds of 200 ms with `--reuse`, as a whole command, after 20 earlier runs. `xargs -P2`
runs the same solver and scorer for that version alone. Both build it first. It needs a C compiler and git.

`standings` times the whole command on histories of 50 to 800 versions of 1,000 seeds. One real run gives the record and
the folder that are copied for each version, with new scores.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from measure import WORKERS, figure, folder

from pairsweep.orchestrator.store.history import History

SEEDS = 100
EARLIER_RUNS = 20
PAIRSWEEP = [sys.executable, "-m", "pairsweep"]
# Like a contest's solver, it works until its time is up. Its answer does not depend on how far it got.
SOLVER = r"""#include <stdio.h>
#include <time.h>
static double now() { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + t.tv_nsec / 1e9; }
int main() {
    int n;
    double end = now() + %g;
    if (scanf("%%d", &n) != 1) return 1;
    while (now() < end);
    printf("%%d\n", n + %d);
}
"""
SCORER = r"""#include <stdio.h>
int main(int argc, char** argv) { int n; if (fscanf(fopen(argv[2], "r"), "%d", &n) == 1) printf("Score = %d\n", n); }
"""
BUILD = "cc -O2 -o solver solver.c"
SWEEP = f"""baseline = "previous"
seeds = {{seeds}}
deadline = "2s"
ray = false
[problem]
input = "in/{{{{seed:04}}}}.txt"
scorer = "./vis {{{{input}}}} {{{{output}}}}"
[policies.previous]
rev = "HEAD"
build = "{BUILD}"
command = "./solver"
[policies.current]
build = "{BUILD}"
command = "./solver"
"""


def timed(words: list[str], home: Path) -> float:
    began = time.perf_counter()
    subprocess.run(words, cwd=home, check=True, capture_output=True)
    return time.perf_counter() - began


def prepare(home: Path, seeds: int, seconds: float) -> None:
    (home / "in").mkdir()
    for seed in range(seeds):
        (home / f"in/{seed:04}.txt").write_text(f"{seed + 1}\n")
    (home / "sweep.toml").write_text(SWEEP.format(seeds=seeds))
    (home / "solver.c").write_text(SOLVER % (seconds, 0))
    commit = "git -c user.name=benchmark -c user.email=benchmark@example.invalid commit -qm first"
    timed(["sh", "-c", f"cc -O2 -o vis vis.c && git init -q && git add solver.c && {commit}"], home)


def reuse(repeats: int) -> None:
    run = [*PAIRSWEEP, "run", "--reuse", "--workers", str(WORKERS)]
    each = "./solver < in/$0 > out/$0 && ./vis in/$0 out/$0"
    xargs = ["sh", "-c", f"{BUILD} && mkdir -p out && ls in | xargs -n1 -P{WORKERS} sh -c '{each}'"]
    ours = []
    theirs = []
    with folder({"vis.c": SCORER}) as home:
        prepare(home, SEEDS, 0.2)
        (home / "solver.c").write_text(SOLVER % (0, 1))
        timed(run, home)
        for number in range(2, EARLIER_RUNS + 1):
            shutil.copytree(next((home / "runs").iterdir()), home / f"runs/earlier-{number}")
        for version in range(2, repeats + 2):
            (home / "solver.c").write_text(SOLVER % (0.2, version))
            ours.append(timed(run, home))
            theirs.append(timed(xargs, home))
    ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
    print("| pairsweep s | xargs s | Ratio |\n" + "| --- " * 3 + "|")
    print(f"| {figure(ours, '.2f')} | {figure(theirs, '.2f')} | {figure(ratios, '.3f')} |\n", flush=True)


def add_versions(home: Path, count: int) -> None:
    """Bring the history to `count` versions, each with its record and its run's plan."""
    history = History(home)
    records = history.records()
    first = records[0]
    table = history.scores(first)
    metrics = history.metrics(first)
    rng = np.random.default_rng(count)
    for number in range(len(records), count - 1):
        table["score"][:, 1] = rng.integers(900, 1100, len(table))
        plays = [first.plays[0], first.plays[1].model_copy(update={"key": f"version {number}"})]
        keys = {"id": f"{number:016x}", "name": f"runs/version-{number}", "note": f"idea {number}", "plays": plays}
        history.add(first.model_copy(update=keys | {"created": first.created + number}), table, metrics)
        (home / keys["name"]).mkdir()
        shutil.copy(home / first.name / "plan.json", home / keys["name"])


def standings(repeats: int) -> None:
    print("| Versions | standings s | --json s | --by s |\n" + "| --- " * 4 + "|")
    with folder({"vis.c": SCORER}) as home:
        prepare(home, 1000, 0)
        (home / "solver.c").write_text(SOLVER % (0, 1))
        timed([*PAIRSWEEP, "run"], home)
        sweep = home / "sweep.toml"
        sweep.write_text(sweep.read_text().replace("[problem]", '[problem]\nfeatures = ["N"]'))
        for count in (50, 200, 800):
            add_versions(home, count)
            cells = [
                figure([timed([*PAIRSWEEP, "standings", *options], home) for _ in range(repeats)], ".2f")
                for options in ([], ["--json"], ["--by", "N"])
            ]
            print(f"| {count} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    repeats = next((int(word) for word in sys.argv[1:] if word.isdecimal()), 3)
    print("Medians, with the range.\n")
    for part in (reuse, standings):
        if part.__name__ in sys.argv or not {"reuse", "standings"} & set(sys.argv):
            part(repeats)
