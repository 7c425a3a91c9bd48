"""What `ctx.step` and `ctx.simulations()` cost a planner, against calling the inventory simulator directly.

    python benchmarks/context.py

The same flat Monte Carlo planner runs both ways on the same draws, in turn, timed by CPU time.
"""

import runpy
import statistics
from pathlib import Path
from time import process_time

from pairsweep.workers.players.agents.contexts import SimulatorContext
from pairsweep.workers.players.meter import Meter
from pairsweep.workers.rows.board import Board
from pairsweep.workers.spec.job import Budget, Lane, Policy, Problem

SIMULATOR = runpy.run_path(str(Path(__file__).parent.parent / "examples/inventory/sim.py"))["Inventory"]()
TRANSITIONS, ROUNDS = 2000, 201


def through_context(ctx, simulations, depth):
    best = [0.0] * 3
    for number in ctx.simulations(simulations):
        stock, total = 4, 0.0
        for day in range(depth):
            actions = SIMULATOR.actions(stock)
            stock, reward, _ = ctx.step(stock, actions[(number + day) % len(actions)])
            total += reward
        best[number % 3] += total
    return best


def directly(ctx, simulations, depth):
    best, rng = [0.0] * 3, ctx.rng

    def chance(name, *event):
        return rng

    for number in range(simulations):
        stock, total = 4, 0.0
        for day in range(depth):
            actions = SIMULATOR.actions(stock)
            stock, reward, _ = SIMULATOR.step(stock, actions[(number + day) % len(actions)], chance)
            total += reward
        best[number % 3] += total
    return best


def timed(planner, budget, depth, board):
    lane = Lane(Policy("planner", "agent", ""), Problem(), budget, 600.0)
    board.forget(0)
    meter = Meter(lane, board.row(0))
    ctx = SimulatorContext(lane, meter, 0, "max")
    ctx.attach(SIMULATOR)
    meter.begin_decision()
    began = process_time()
    answer = planner(ctx, TRANSITIONS // depth, depth)
    return process_time() - began, answer


def main():
    board = Board()
    print(f"{'budget':<12} {'depth':>5} {'direct step':>12} {'overhead':>9}  quartiles")
    for budget in (Budget("simulations", simulations=10**9, per_step=True), Budget("time", 600.0, per_step=True)):
        for depth in (1, 5, 20):
            overheads, direct = [], []
            for _ in range(ROUNDS):
                (ours, answer), (theirs, expected) = (
                    timed(p, budget, depth, board) for p in (through_context, directly)
                )
                assert answer == expected
                overheads.append(ours / theirs - 1)
                direct.append(theirs / TRANSITIONS)
            low, middle, high = statistics.quantiles(overheads)
            step = f"{statistics.median(direct) * 1e6:.2f} µs"
            print(f"{budget.text:<12} {depth:>5} {step:>12} {middle:>9.1%}  {low:.1%} to {high:.1%}")


if __name__ == "__main__":
    main()
