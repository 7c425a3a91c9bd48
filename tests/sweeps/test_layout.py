"""Seeded properties of the way tasks are numbered, batched and remembered."""

import random
from collections import Counter

import numpy as np
import pytest

from pairsweep.orchestrator.driver.backlog import Backlog
from pairsweep.orchestrator.driver.ranges import Ranges
from pairsweep.orchestrator.plan.arrangement import arrange
from pairsweep.orchestrator.sweep.load import parse_sweep
from pairsweep.workers.spec.job import Policy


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
                if tasks.lanes[lane].timed:
                    baseline = int(layout.block_start[lane])
                    assert tasks.lanes[baseline].policy.name == "p0" and (baseline, world) in here
    assert ran == {(lane, world): 1 for lane in range(len(tasks.lanes)) for world in layout.seeds}
    wanted = {(policy, budget) for policy in range(len(tasks.policies)) for budget in range(len(tasks.budgets))}
    assert {(key.policy, key.budget) for key in tasks.lane_keys} == wanted


def test_a_second_row_for_a_task_is_refused():
    done = Ranges()
    done.add(np.array([4, 0, 1, 7]))
    assert done.missing(9) == [range(2, 4), range(5, 7), range(8, 9)]
    with pytest.raises(ValueError, match="two rows"):
        done.add(np.array([3, 4]))
