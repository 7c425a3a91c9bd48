"""Waiting times: a whole small command, a kill at the deadline, and imports after kills.

python benchmarks/latency.py
"""

import os
import select
import subprocess
import sys
import time
from concurrent.futures import TimeoutError
from contextlib import suppress
from pathlib import Path

from measure import EMPTY, command, figure, folder, run_sweep, span, sweep
from pebble import ProcessPool

REPEATS = 5
DEADLINE = 0.2
BARE_RAY = """
from pairsweep.orchestrator.pools.ray.private import private_ray
with private_ray(2, lean=False):
    pass
"""
# The process holds a named pipe open, so the pipe's end of file is the moment that it is dead.
HANGS = """
import os, time
def run(seed):
    began = time.monotonic()
    os.write(os.open("alive", os.O_WRONLY), repr(began).encode())
    while True:
        pass
"""
SLOW_IMPORT = """
import time
time.sleep({seconds})
def run(seed):
    time.sleep(100 if seed % 10 == 0 else 0.005)
    return 1.0
"""


def seconds_of(words: list[str]) -> tuple[float, float]:
    """Until the first of the report is out, and until the process has ended."""
    with folder({"work.py": EMPTY, "sweep.toml": sweep(20)}) as home:
        began = time.perf_counter()
        process = subprocess.Popen(words, cwd=home, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        process.stdout.read(1)
        shown = time.perf_counter() - began
        process.communicate()
        assert process.returncode == 0
        return shown, time.perf_counter() - began


def whole_commands() -> None:
    api = "import pairsweep; print(pairsweep.run('sweep.toml', workers=2, ray={}))"
    commands = {
        "bare Ray starts and stops": [sys.executable, "-c", BARE_RAY],
        "40 rollouts on Ray": command("--ray", "local"),
        "40 rollouts, --no-ray": command("--no-ray"),
        "40 rollouts, Python API, on Ray": [sys.executable, "-uc", api.format("'local'")],
        "40 rollouts, Python API, no Ray": [sys.executable, "-uc", api.format(False)],
        "--help": [sys.executable, "-m", "pairsweep", "--help"],
    }
    rounds = [{name: seconds_of(words) for name, words in commands.items()} for _ in range(REPEATS)]
    for name in commands:
        shown, ended = zip(*(each[name] for each in rounds), strict=True)
        print(f"{name:33}output at {figure(shown, '.2f')} s, ended at {figure(ended, '.2f')} s", flush=True)


def overruns(home: Path, count: int) -> list[float]:
    """For each of the next hung rollouts, the milliseconds from its deadline to its death."""
    found = []
    for _ in range(count):
        pipe = os.open(home / "alive", os.O_RDONLY)
        began = float(os.read(pipe, 100))
        select.select([pipe], [], [])
        found.append((time.monotonic() - began - DEADLINE) * 1e3)
        os.close(pipe)
    return found


def kills(count: int = 20) -> None:
    with folder({"work.py": HANGS, "sweep.toml": sweep(count // 2, f'deadline = "{DEADLINE}s"')}) as home:
        os.mkfifo(home / "alive")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command("--no-ray", workers=1), cwd=home, **quiet):
            print(f"deadline to process dead, pairsweep: {figure(overruns(home, count), '.1f')} ms")
        os.chdir(home)
        sys.path.insert(0, str(home))
        import work

        with ProcessPool(1) as pool:
            futures = [pool.schedule(work.run, [seed], timeout=DEADLINE) for seed in range(count)]
            print(f"deadline to process dead, pebble:    {figure(overruns(home, count), '.1f')} ms", flush=True)
            for future in futures:
                with suppress(TimeoutError):
                    future.result()
        os.chdir("/")


def imports_after_kills() -> None:
    for seconds in (0, 2):
        table = run_sweep(SLOW_IMPORT.format(seconds=seconds), sweep(200, 'deadline = "100ms"'), "--no-ray")
        timeouts = table["status"].to_pylist().count("timeout")
        print(f"{len(table)} rollouts, {timeouts} timeouts, a {seconds} s import: {span(table):.2f} s after loading")


if __name__ == "__main__":
    whole_commands()
    kills()
    imports_after_kills()
