"""The scheduler's rules about lost work, under orders of events that real nodes give too rarely."""

import pickle
import random

import pytest

from pairsweep.orchestrator.driver.pool import Finished, Joined, Pool, Voided
from pairsweep.orchestrator.driver.scheduler import Scheduler
from pairsweep.orchestrator.errors import Stopped
from pairsweep.workers.slot.slot import BatchResult
from pairsweep.workers.spec.job import Budget, Job, Lane, Policy, Problem
from pairsweep.workers.spec.layout import Layout

pytestmark = pytest.mark.xdist_group("cluster")


class LossyPool(Pool):
    """A lost slot's result still arrives, and before that of the attempt which replaces it."""

    def __init__(self, loses):
        super().__init__()
        self._loses = loses

    def capacity(self, useful):
        return min(useful, 40)

    def add(self, slot):
        self.events.put(Joined(slot, "node"))

    def submit(self, slot, batch):
        if lost := self._loses(batch):
            self.events.put(Voided(slot, "its node was lost"))
        count = batch.stop - batch.start
        self.events.put(Finished(slot, BatchResult(count, count * 0.01, pickle.dumps((batch, lost)))))

    def start(self, job=None): ...

    remove = close = start


class CrowdedPool(LossyPool):
    """Only so many slots find a place. The others are lost as they wait, again and again."""

    def __init__(self, places):
        super().__init__(lambda batch: False)
        self._places = places

    def add(self, slot):
        self.events.put(Joined(slot, "node") if slot < self._places else Voided(slot, "its node was lost"))


def schedule(loses=None, pool=None):
    lanes = tuple(Lane(Policy(name, "rollout", ""), Problem(), Budget("1s", 1.0), 3) for name in "abc")
    job = Job(lanes, Layout(range(100, 600), [[3]], [True] * 3), "tuning", "", ".")
    recorded = []
    Scheduler(job, pool or LossyPool(loses), [range(job.layout.total)], recorded.append).run()
    return [pickle.loads(partition) for partition in recorded]


@pytest.mark.parametrize("seed", range(3))
def test_a_voided_attempt_never_counts_and_blocks_are_rerun_whole(seed):
    chance = random.Random(seed)
    recorded = schedule(lambda batch: chance.random() < 0.15)
    assert sorted(task for batch, _ in recorded for task in range(batch.start, batch.stop)) == list(range(1500))
    assert not any(lost or batch.start % 3 for batch, lost in recorded)
    assert any(batch.attempt > 1 for batch, _ in recorded)


def test_a_block_that_is_lost_again_and_again_stops_the_run_and_is_named():
    with pytest.raises(Stopped, match=r"the block of seed 350 at 1s \(a, b, c\) was lost 8 times"):
        schedule(lambda batch: batch.start <= 750 < batch.stop)


def test_slots_that_are_lost_before_they_start_stop_a_run_only_if_none_works():
    assert sum(batch.stop - batch.start for batch, _ in schedule(pool=CrowdedPool(places=1))) == 1500
    with pytest.raises(Stopped, match="slots keep being lost before they can start"):
        schedule(pool=CrowdedPool(places=0))
