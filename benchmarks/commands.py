"""2,000 runs of a trivial solver on 2 workers, as whole commands: pairsweep, psytester and bare `xargs`.

    python benchmarks/commands.py [REPEATS]

Each runs the solver once on each of 2,000 input files, first scoring itself and then under a scorer. `xargs` keeps no
result and has no deadline, so it shows what starting the processes costs. It needs a C compiler and psytester.
"""

import configparser
import json
import os
import subprocess
import sys
import time
from importlib.resources import files
from pathlib import Path

from measure import WORKERS, command, figure, folder, rows

RUNS = 2000
SOLVER = r"""#include <stdio.h>
int main() { int n; if (scanf("%d", &n) != 1) return 1; printf("%d\n", n); fprintf(stderr, "Score = %d\n", n); }
"""
SCORER = r"""#include <stdio.h>
int main(int argc, char** argv) { int n; if (fscanf(fopen(argv[2], "r"), "%d", &n) == 1) printf("Score = %d\n", n); }
"""
SWEEP = f"""baseline = "solver"
seeds = {{ start = 1, count = {RUNS} }}
deadline = "2s"
[policies.solver]
command = "./solver"
[problem]
input = "in/{{seed:04}}.txt"
"""
SOLVE = "./solver < in/%SEED04%.txt > %OUTPUT_DIR%/%SEED%.out 2> %OUTPUT_DIR%/%SEED%.err"
SCORE = " && ./vis in/%SEED04%.txt %OUTPUT_DIR%/%SEED%.out > %OUTPUT_DIR%/%SEED%.res"


def prepare(home: Path, scored: bool) -> None:
    for name in ("solver", "vis"):
        subprocess.run(["cc", "-O2", "-o", name, f"{name}.c"], cwd=home, check=True)
    (home / "in").mkdir()
    for seed in range(1, RUNS + 1):
        (home / f"in/{seed:04}.txt").write_text(f"{seed}\n")
    (home / "sweep.toml").write_text(SWEEP + ('scorer = "./vis {input} {output}"' if scored else ""))
    config = configparser.ConfigParser(interpolation=None)
    config.read_string((files("psytester") / "atcoder.cfg").read_text())
    config["general"]["cmd_tester"] = SOLVE + (SCORE if scored else "")
    config["general"]["output_files"] = f"%OUTPUT_DIR%/%SEED%.{'res' if scored else 'err'}"
    with open(home / "tester.cfg", "w") as file:
        config.write(file)


def timed(words: list[str], home: Path) -> tuple[float, float]:
    """Wall and CPU seconds. The CPU time leaves out processes that nobody waited for."""
    began = time.perf_counter()
    process = subprocess.Popen(words, cwd=home, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{words} failed")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime


def check(home: Path) -> None:
    scores = [json.loads(line)["score"] for line in (home / "run.res").read_text().splitlines()]
    if sum(scores) != RUNS * (RUNS + 1) / 2 or rows(home)["status"].to_pylist() != ["ok"] * RUNS:
        sys.exit("a tool did not score every run")


def main(repeats: int) -> None:
    print("Medians, with the range.\n\n| Scorer | Tool | Wall s | CPU s | Runs a second |\n" + "| --- " * 5 + "|")
    psytester = str(Path(sys.executable).with_name("psytester"))
    for scored in (False, True):
        shell = "./solver < in/$0 > out/$0" + (" && ./vis in/$0 out/$0" if scored else "")
        tools = {
            "pairsweep": command("--no-ray"),
            "psytester": [psytester, "run", "-t", str(RUNS), "-m", str(WORKERS), "run"],
            "xargs": ["sh", "-c", f"mkdir out && ls in | xargs -n1 -P{WORKERS} sh -c '{shell}'"],
        }
        costs: dict[str, list[tuple[float, float]]] = {name: [] for name in tools}
        for _ in range(repeats):
            with folder({"solver.c": SOLVER, "vis.c": SCORER}) as home:
                prepare(home, scored)
                for name, words in tools.items():
                    costs[name].append(timed(words, home))
                check(home)
        for name, pairs in costs.items():
            wall, cpu = zip(*pairs, strict=True)
            cells = figure(wall, ".2f"), figure(cpu, ".2f"), figure([RUNS / seconds for seconds in wall])
            print(f"| {'yes' if scored else 'no'} | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
