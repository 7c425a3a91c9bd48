"""A round of a tuning run, as a plan of its own that the driver runs like any other."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from pairsweep.orchestrator.plan.model import LaneKey, Plan, Tasks
from pairsweep.orchestrator.plan.points import Point, at_point
from pairsweep.orchestrator.sweep.schema import Schema, SeedSet
from pairsweep.workers.spec.layout import Integers

# The candidates that play a seed together. Small heats keep few of them loaded, and give a cluster many blocks.
HEAT = 8


class Round(Schema):
    points: list[Point]
    seeds: list[int]
    last: bool = False
    # The seconds that the search had taken before it.
    after: float = 0.0

    @property
    def heats(self) -> Integers:
        """The number of each candidate's heat."""
        count = len(self.points)
        return np.arange(count) * math.ceil(count / HEAT) // count


def sample_lanes(plan: Plan) -> list[LaneKey]:
    """The lanes of one sample of the tuned policy: one for each problem."""
    assert plan.tuning
    sample = [policy.grid for policy in plan.tasks.policies].index(plan.tuning.policy)
    return [key for key in plan.tasks.lane_keys if key.policy == sample]


def watches_clock(plan: Plan) -> bool:
    """Whether a candidate's score may depend on when and where it runs."""
    key = sample_lanes(plan)[0]
    budget = plan.tasks.budgets[key.budget]
    return bool(budget and budget.seconds) or plan.tasks.policies[key.policy].traits.runs_in_child


def round_plan(plan: Plan, round: Round) -> Plan:
    """Its policies are the baseline's, which has no lane, and then the candidates. Each heat is a stage."""
    assert plan.tuning
    samples = sample_lanes(plan)
    sample = plan.tasks.policies[samples[0].policy]
    # Without the sample's own values, which a round of the user's choosing may leave to their defaults.
    table = replace(sample, params=plan.sweep.policies[plan.tuning.policy].params)
    baselines = [policy for policy in plan.tasks.policies if policy.name == plan.sweep.baseline]
    keys = []
    stages = []
    heats = round.heats
    for heat in range(heats[-1] + 1):
        members = (np.flatnonzero(heats == heat) + len(baselines)).tolist()
        keys += [key._replace(policy=member) for key, member in product(samples, members)]
        stages.append([len(members)] * len(samples))
    tasks = Tasks(
        seed_set=plan.tasks.seed_set,
        seeds=SeedSet(seeds=round.seeds, params=plan.tasks.seeds.params),
        policies=baselines + [at_point(table, point) for point in round.points],
        problems=plan.tasks.problems,
        budgets=plan.tasks.budgets,
        lane_keys=keys,
        stages=stages,
        pairings=[None] * len(keys),
    )
    return plan.model_copy(update={"tasks": tasks})
