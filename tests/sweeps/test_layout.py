"""Seeded properties of the way tasks are numbered, batched and remembered."""

import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import chisquare

from pairsweep.orchestrator.driver.backlog import Backlog
from pairsweep.orchestrator.driver.ranges import Ranges
from pairsweep.orchestrator.plan.arrangement import arrange
from pairsweep.orchestrator.sweep.load import parse_sweep
from pairsweep.workers.spec.job import Policy
from pairsweep.workers.spec.layout import Batch, Layout


def random_tasks(draw):
    keys = {
        "baseline": "p0",
        "seeds": draw.choice([draw.randint(1, 30), draw.sample(range(1000), 7)]),
        "budgets": draw.sample(["1ms", "20s", "100s", "5sims"], draw.randint(0, 3)),
        "policies": {"p0": {"rollout": "p.py:run"}},
    }
    policies = [
        Policy(f"p{number}", "rollout", "p.py:run", checkpoint=checkpoint)
        for number in range(draw.randint(1, 7))
        for checkpoint in ([None] if not number or draw.random() < 0.8 else ["a", "b", "c"])
    ]
    return arrange(parse_sweep(keys, "test"), policies, "tuning")


@pytest.mark.parametrize("seed", range(40))
def test_any_schedule_runs_each_task_once_and_keeps_timed_pairs_together(seed):
    draw = random.Random(seed)
    tasks = random_tasks(draw)
    layout, done, ran = tasks.layout, Ranges(), Counter()
    while missing := done.missing(layout.total):
        backlog = Backlog(layout, missing)  # a resume
        while backlog.tasks and draw.random() > 0.05:
            batch = backlog.take(draw.randint(1, 9))
            if draw.random() < 0.2:
                backlog.put_back(batch.start, batch.stop, batch.attempt + 1)
                continue
            rows = layout.tasks(batch)
            count = int(draw.choice(rows.block_end))
            backlog.put_back(batch.start + count, batch.stop, batch.attempt)
            backlog.measure(count, count * draw.choice([1e-4, 1e-2, 50]))
            done.add(layout.number(rows.lane[:count], rows.position[:count]))
            here = set(zip(rows.lane[:count].tolist(), rows.seed[:count].tolist(), strict=True))
            ran.update(here)
            for lane, world in here:
                baseline = int(layout.block_start[lane])
                if layout.block_stop[lane] - baseline <= 8:
                    assert (baseline, world) in here
                if tasks.lanes[lane].timed:
                    assert tasks.lanes[baseline].policy.name == "p0" and (baseline, world) in here
    assert ran == {(lane, world): 1 for lane in range(len(tasks.lanes)) for world in layout.seeds}
    wanted = {(policy, budget) for policy in range(len(tasks.policies)) for budget in range(len(tasks.budgets))}
    assert {(key.policy, key.budget) for key in tasks.lane_keys} == wanted


@pytest.mark.parametrize(("seconds", "stages", "whole"), [(0.01, 40, True), (1.0, 40, False), (0.01, 2, False)])
def test_a_quick_stage_goes_to_one_slot_while_there_are_plenty(seconds, stages, whole):
    layout = Layout(range(2), [[64]] * stages, [False] * 64 * stages)
    backlog = Backlog(layout, [range(layout.total)])
    backlog.measure(64, 64 * seconds)
    assert (backlog.take(slots=2).stop == 128) == whole


def arranged(policies, **keys):
    keys = {"baseline": "p0", "seeds": 3, "policies": {"p0": {"rollout": "p.py:run"}}} | keys
    tasks = arrange(parse_sweep(keys, "test"), policies, "tuning")
    starts = sorted(set(tasks.layout.block_start.tolist()))
    return tasks, [[lane.policy for lane in tasks.lanes[at : tasks.layout.block_stop[at]]] for at in starts]


@pytest.mark.parametrize("budgets", [[], ["5ms"]])
@pytest.mark.parametrize("runs", [(3, 7), (7, 2), (1, 5), (4, 4)])
def test_families_of_unequal_size_meet_in_every_block(runs, budgets):
    policies = [
        Policy(f"p{side}", "rollout", "p.py:run", checkpoint=f"{side}-{run}", training_run=str(run))
        for side, count in enumerate(runs)
        for run in range(count)
    ]
    _, blocks = arranged(policies, budgets=budgets)
    assert all({policy.name for policy in block} == {"p0", "p1"} for block in blocks)
    assert {policy.checkpoint for block in blocks for policy in block} == {policy.checkpoint for policy in policies}


def test_a_wide_grid_is_played_in_stages_that_each_have_the_baseline():
    tasks, blocks = arranged([Policy(f"p{number}", "rollout", "p.py:run") for number in range(1000)])
    assert max(map(sum, tasks.stages)) <= 64 and all(block[0].name == "p0" for block in blocks)


@pytest.mark.parametrize("seeds", [range(6000), range(10**6, 10**6 + 12000, 2)])
def test_every_order_of_a_block_is_as_likely_whatever_came_before(seeds):
    rows = Layout(list(seeds), [[3]], [False] * 3).tasks(Batch(0, 18000))
    orders = [tuple(order) for order in rows.lane.reshape(-1, 3).tolist()]
    counts = Counter(pairwise(orders))
    assert len(counts) == 36 and chisquare(list(counts.values())).pvalue > 0.001


def test_a_second_row_for_a_task_is_refused():
    done = Ranges()
    done.add(np.array([4, 0, 1, 7]))
    assert done.missing(9) == [range(2, 4), range(5, 7), range(8, 9)]
    with pytest.raises(ValueError, match="two rows"):
        done.add(np.array([3, 4]))
