"""Gymnasium agents under pairsweep, against a plain loop over the same seeds.

    python benchmarks/gymnasium_loop.py [SCALE]

pairsweep has deadlines, seeding and durable rows on. Its rate is steady state: from its first rollout's start to
its last one's end. The plain loop is one process, with one environment made beforehand.
"""

import runpy
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import gymnasium
import pyarrow as pa

AGENTS = """
import numpy as np

def blackjack(obs):
    return int(obs[0] < 17)

def cartpole(obs):
    return int(obs[2] + 0.5 * obs[3] > 0)

def pendulum(obs):
    return np.array([max(-2.0, min(2.0, -obs[2]))], np.float32)
"""
CASES = {"Blackjack-v1": ("blackjack", 8_000), "CartPole-v1": ("cartpole", 80), "Pendulum-v1": ("pendulum", 80)}
ROUNDS = 3


def plain_loop(name, act, seeds):
    env, returns = gymnasium.make(name), []
    began = perf_counter()
    for seed in range(seeds):
        (obs, _), total, done = env.reset(seed=seed), 0.0, False
        while not done:
            obs, reward, terminated, truncated, _ = env.step(act(obs))
            total += float(reward)
            done = terminated or truncated
        returns.append(total)
    return seeds / (perf_counter() - began), returns


def through_pairsweep(name, agent, seeds, workers):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "agents.py").write_text(AGENTS)
        policy = f'[policies.a]\nagent = "agents.py:{agent}"\n'
        sweep = f'baseline = "a"\nseeds = {seeds}\n[problem]\ngymnasium = "{name}"\n{policy}'
        Path(folder, "sweep.toml").write_text(sweep)
        command = [sys.executable, "-P", "-m", "pairsweep", "run", "--no-ray", "-j", str(workers), "--out", "run"]
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
        tables = [pa.ipc.open_file(file.read_bytes()).read_all() for file in Path(folder).glob("run/rollouts/*.arrow")]
    rows = pa.concat_tables(tables).select(["seed", "score", "started_at", "elapsed_ms"]).to_pylist()
    seconds = max(row["started_at"] + row["elapsed_ms"] / 1e3 for row in rows) - min(row["started_at"] for row in rows)
    return len(rows) / seconds, [row["score"] for row in sorted(rows, key=lambda r: r["seed"])]


def main():
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1
    with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
        print(AGENTS, file=file, flush=True)
        agents = runpy.run_path(file.name)
    print(f"Episodes a second, median of {ROUNDS}\n{'':<14}{'plain loop':>11}{'1 worker':>18}{'2 workers':>18}")
    for name, (agent, seeds) in CASES.items():
        seeds, rates = int(seeds * scale), [[], [], []]
        for _ in range(ROUNDS):
            results = [plain_loop(name, agents[agent], seeds)]
            results += [through_pairsweep(name, agent, seeds, workers) for workers in (1, 2)]
            for column, (rate, returns) in zip(rates, results, strict=True):
                assert returns == results[0][1], "the scores must equal the plain loop's"
                column.append(rate)
        plain, *ours = map(statistics.median, rates)
        print(f"{name:<14}{plain:>11,.0f}" + "".join(f"{rate:>10,.0f} ({rate / plain:.2f}x)" for rate in ours))


if __name__ == "__main__":
    main()
