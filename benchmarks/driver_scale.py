"""A SIMULATION of how many slots one driver can feed. There is no Ray in it, and no rollout is run.

The plan, scheduler, recorder, store, aggregator and status file are real. Slots are timers that answer with
real Arrow partitions. Building those, and `--call-us` for each Ray call, are charged to the driver's process.

python benchmarks/driver_scale.py feed [--slots 10000] [--seconds 120]
python benchmarks/driver_scale.py memory [--finished 10000000]
"""

import argparse
import heapq
import resource
import tempfile
import time
from pathlib import Path
from threading import Thread

import numpy as np

from pairsweep.orchestrator.driver.drive import committed, drive
from pairsweep.orchestrator.driver.pool import Finished, Joined, Pool
from pairsweep.orchestrator.freeze.freeze import Request, freeze
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.run import write_run
from pairsweep.orchestrator.sweep.load import parse_sweep
from pairsweep.workers.rows import board as cell
from pairsweep.workers.rows.partition import PartitionWriter
from pairsweep.workers.slot.slot import BatchResult
from pairsweep.workers.system.processes import peak_memory

LATENCY = 0.001


class Enough(Exception):
    pass


class SimulatedPool(Pool):
    def __init__(self, slots, rollout_seconds, call_seconds, stop_at=None):
        super().__init__()
        self._slots, self._rollout_seconds, self._call_seconds = slots, rollout_seconds, call_seconds
        self._stop_at, self._due, self._open = stop_at, [], True
        self._random = np.random.default_rng(0)
        self.busy, self.first_batch_at = [], None
        self.finished = 0

    def start(self, job):
        self._layout, self._board, self._writer = job.layout, cell.Board(), PartitionWriter(job, "simulated")
        Thread(target=self._answer, daemon=True).start()

    def capacity(self, useful):
        if self._stop_at and self.finished >= self._stop_at:
            raise Enough
        return min(useful, self._slots)

    def add(self, slot):
        self.events.put(Joined(slot, f"node-{slot // 16}"))

    def submit(self, slot, batch):
        self.first_batch_at = self.first_batch_at or time.monotonic()
        spent = time.thread_time() + self._call_seconds
        while time.thread_time() < spent:
            pass
        seconds = self._random.uniform(0.9, 1.1) * self._rollout_seconds * (batch.stop - batch.start)
        self.busy.append((now := time.monotonic() + LATENCY / 2, now + seconds))
        heapq.heappush(self._due, (time.monotonic() + seconds + LATENCY, slot, batch, seconds))

    def remove(self, slot):
        pass

    def close(self):
        self._open = False

    def show(self, progress):
        self.finished = progress.finished

    def say(self, text):
        print(text)

    def failing(self, policy, failure):
        raise AssertionError(failure)

    def _answer(self):
        scores = np.random.default_rng(1)
        while self._open:
            if not self._due or self._due[0][0] > time.monotonic():
                time.sleep(0.001)
                continue
            _, slot, batch, seconds = heapq.heappop(self._due)
            tasks = self._layout.tasks(batch)
            count = len(tasks.lane)
            self._board.post(tasks)
            rows = self._board.rows[:count]
            rows[:, cell.STATUS], rows[:, cell.SCORE] = 0, scores.normal(size=count)
            rows[:, [cell.STARTED, cell.ELAPSED, cell.CPU]] = time.monotonic(), seconds / count, seconds / count
            partition = self._writer.write(self._board, tasks, count, batch.attempt)
            self.events.put(Finished(slot, BatchResult(count, seconds, partition)))


def simulate(folder, rollouts, pool):
    (folder / "policy.py").write_text("def run(seed):\n    return 0\n")
    policies = {name: {"rollout": "policy.py:run"} for name in ("old", "new")}
    keys = {"baseline": "old", "seeds": rollouts // 2, "budgets": ["1s"], "policies": policies}
    frozen = freeze(Request(parse_sweep(keys, "benchmark"), folder))
    (folder / "run").mkdir()
    run = write_run(RunFolder(folder / "run"), frozen.plan, frozen.files)
    try:
        drive(run, frozen.job, pool, pool, committed(run))
    finally:
        pool.close()
    return run


def feed(folder, options):
    pool = SimulatedPool(options.slots, 1.0, options.call_us * 1e-6)
    cpu = time.process_time()
    run = simulate(folder, options.slots * options.seconds, pool)
    seconds, cpu = time.monotonic() - pool.first_batch_at, time.process_time() - cpu
    assert committed(run).finished.sum() == run.plan.planned

    def share(start, stop):
        clipped = np.clip(np.array(pool.busy) - pool.first_batch_at, start, stop)
        return np.diff(clipped).sum() / options.slots / (stop - start)

    print(
        f"Simulated: {options.slots:,} slots of 1 s rollouts were {share(seconds / 4, seconds * 3 / 4):.1%} busy in "
        f"the middle half of the run, and {share(0, seconds):.1%} over all of it ({seconds:.0f} s, "
        f"{len(pool.busy):,} batches, driver at {cpu / seconds:.0%} of one CPU)."
    )


def memory(folder, options):
    pool = SimulatedPool(1000, 0.002, options.call_us * 1e-6, options.finished)
    began = time.monotonic()
    try:
        simulate(folder, 100_000_000, pool)
    except Enough:
        peak = peak_memory(resource.getrusage(resource.RUSAGE_SELF))
        print(
            f"Simulated: a plan of 100,000,000 rollouts sent a batch after {pool.first_batch_at - began:.2f} s. "
            f"Peak memory at {pool.finished:,} finished: {peak / 1e6:,.0f} MB."
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["feed", "memory"])
    parser.add_argument("--slots", type=int, default=10_000)
    parser.add_argument("--seconds", type=int, default=120, help="rollouts for each slot")
    parser.add_argument("--finished", type=int, default=10_000_000)
    parser.add_argument("--call-us", type=float, default=300, help="the driver's CPU time for one Ray call")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (feed if options.measure == "feed" else memory)(Path(folder).resolve(), options)


if __name__ == "__main__":
    main()
