"""Rollouts a second in steady state, beside each peer, with 2 workers: python benchmarks/throughput.py

pairsweep is the real command, with deadlines, seeding, full rows and durable partitions. Peers only return
the scores. Each contestant runs in a fresh process, in turn, and start-up is left out for all.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from importlib import import_module

from measure import WORKERS, figure, folder, run_sweep, span, steady, sweep, workload

Rollout = Callable[[int], float]


def timed(run_all: Callable[[int], list], count: int) -> float:
    run_all(min(count, 200) // 10)  # start the workers
    began = time.perf_counter()
    assert len(run_all(count)) == count
    return count / (time.perf_counter() - began)


def pool(run: Rollout, count: int) -> float:
    import multiprocessing

    with multiprocessing.Pool(WORKERS) as workers:
        return timed(lambda n: workers.map(run, range(n)), count)


def joblib(run: Rollout, count: int) -> float:
    from joblib import Parallel, delayed

    with Parallel(WORKERS) as parallel:
        return timed(lambda n: parallel(delayed(run)(seed) for seed in range(n)), count)


def pebble(run: Rollout, count: int) -> float:
    from pebble import ProcessPool

    # Its timeout covers a whole chunk, so a deadline for each rollout means chunks of one.
    with ProcessPool(WORKERS) as workers:
        return timed(lambda n: list(workers.map(run, range(n), timeout=10).result()), count)


def ray_tasks(run: Rollout, count: int) -> float:
    from pairsweep.orchestrator.pools.ray.private import private_ray

    with private_ray(WORKERS, lean=False):
        import ray

        task = ray.remote(run)
        ray.get([task.remote(seed) for seed in range(500)])
        return timed(lambda n: ray.get([task.remote(seed) for seed in range(n)]), count)


def ray_tune(run: Rollout, count: int) -> float:
    from pairsweep.orchestrator.pools.ray.private import private_ray

    with private_ray(WORKERS, lean=False), folder({}) as storage:
        from ray import tune

        results = tune.Tuner(
            lambda config: {"score": run(config["seed"]), "at": time.time()},
            param_space={"seed": tune.grid_search(list(range(count)))},
            tune_config=tune.TuneConfig(reuse_actors=True),
            run_config=tune.RunConfig(storage_path=str(storage), verbose=0),
        ).fit()
        ends = sorted(result.metrics["at"] for result in results)[10:]
        return (len(ends) - 1) / (ends[-1] - ends[0])


# Each peer with a rough cost a rollout, used only to size its run.
PEERS = {pool: 2e-6, joblib: 1e-5, pebble: 1e-4, ray_tasks: 7e-4, ray_tune: 0.05}
OURS = {"pairsweep --no-ray": ["--no-ray"], "pairsweep on Ray": ["--ray", "local"]}


def peer_rate(name: str, source: str, count: int) -> float:
    with folder({"work.py": source}) as home:
        words = [sys.executable, __file__, "--peer", name, str(count)]
        done = subprocess.run(words, cwd=home, check=True, capture_output=True, text=True)
        return float(done.stdout.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lengths", type=float, nargs="+", default=[0, 0.1, 1], help="milliseconds")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="the length of each measurement")
    parser.add_argument("--skip", nargs="*", default=[], help="peers to leave out")
    parser.add_argument("--peer", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        sys.path.insert(0, os.getcwd())
        os.environ["PYTHONPATH"] = os.getcwd()
        print(globals()[options.peer[0]](import_module("work").run, int(options.peer[1])))
        return

    for length in (ms / 1e3 for ms in options.lengths):
        source, rates = workload(length), {}
        for _ in range(options.repeats):
            for name, pool_options in OURS.items():
                seeds = int(options.seconds / 0.75 / (length + 1e-5))
                table = steady(run_sweep(source, sweep(seeds), *pool_options))
                rates.setdefault(name, []).append(len(table) / span(table))
            for peer, cost in PEERS.items():
                if peer.__name__ not in options.skip and (peer is not ray_tune or length == 1e-3):
                    count = int(options.seconds / (length / WORKERS + cost))
                    rates.setdefault(peer.__name__, []).append(peer_rate(peer.__name__, source, count))
        print(f"\n{length * 1e3:g} ms rollouts a second, median (range){'':8}--no-ray    on Ray")
        ours = [statistics.median(rates[name]) for name in OURS]
        for name, values in rates.items():
            ratios = "" if name in OURS else "".join(f"{rate / statistics.median(values):9.2f}x" for rate in ours)
            print(f"{name:19}{figure(values):32}{ratios}", flush=True)


if __name__ == "__main__":
    main()
