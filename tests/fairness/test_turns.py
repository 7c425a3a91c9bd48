import math
import random

import numpy as np
import pytest

from pairsweep.workers.slot.turns import Paces, Turns


@pytest.mark.parametrize("seed", range(4))
def test_every_kept_row_is_played_once_and_no_lane_runs_far_ahead(seed):
    draw = random.Random(seed)
    for _ in range(30):
        width = draw.choice([2, 2, 3, 5])
        blocks = draw.randint(1, 200)
        runners = np.concatenate([draw.sample(range(width), width) for _ in range(blocks)])
        block_end = np.repeat(np.arange(1, blocks + 1) * width, width)
        elapsed = np.full(len(runners), np.nan)
        turns = Turns(runners, block_end, elapsed, timed=False, paces=Paces())
        played = play_erratically(turns, runners, elapsed, draw)
        kept = [row for row in played if row < turns.count]
        assert sorted(kept) == list(range(turns.count))
        assert turns.count % width == 0
        done = np.zeros(width)
        for row in played:
            done[runners[row]] += 1
            assert np.ptp(done) <= 51


def test_no_two_seeds_share_a_turn_and_with_it_a_place_in_memory():
    runners = np.array([0, 1, 1, 0, 0, 1])
    turns = Turns(runners, np.repeat([2, 4, 6], 2), np.full(6, 0.003), timed=True, paces=Paces())
    played = []
    turns.play(lambda runner, start, stop, pause_at: played.append((start, stop)) or stop, math.inf)
    assert played == [(row, row + 1) for row in range(6)]


def play_erratically(turns, runners, elapsed, draw):
    """Rollouts take 1 ms or 3, turns end early, and the driver may ask for the rest back."""
    played = []

    def turn(runner, start, stop, pause_at):
        for row in range(start, stop):
            if runners[row] != runner:
                continue
            if draw.random() < 0.03:
                return row
            played.append(row)
            elapsed[row] = 0.003 if row // 100 == 2 else 0.001
            if draw.random() < 0.002:
                turns.cut_short(row)
        return stop

    turns.play(turn, math.inf)
    return played


@pytest.mark.parametrize("score", ["began", "float(time.thread_time() - cpu < 0.0004)"], ids=["fine", "coarse"])
def test_short_rollouts_that_depend_on_the_clock_are_played_in_pairs(play, score):
    source = f"""
        import time
        def run(seed):
            began = time.perf_counter_ns()
            cpu = time.thread_time()
            return {{"score": {score}, "began": began}}
    """
    rows = play(source, {"a": "run", "b": "run"}, seeds=60)
    seeds = [row["seed"] for row in sorted(rows["a"] + rows["b"], key=lambda row: dict(row["metrics"])["began"])]
    assert seeds[::2] == seeds[1::2]


@pytest.mark.parametrize("logs", [False, True])
def test_a_steady_policy_that_reads_a_clock_repeats_a_few_seeds_unless_it_keeps_a_log(play, logs):
    source = f"""
        import itertools, time
        CALLS = itertools.count(1)
        def run(seed):
            if {logs}:
                print(seed, time.time(), file=open("log", "a"))
            return {{"score": seed, "calls": next(CALLS)}}
    """
    rows = play(source, {"a": "run"}, seeds=60)["a"]
    calls = max(dict(row["metrics"])["calls"] for row in rows)
    assert len(rows) == 60
    assert calls == 60 if logs else 60 < calls <= 64
