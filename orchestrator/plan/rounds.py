"""A round of a tuning run, as a plan of its own that the driver runs like any other."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from pairsweep.orchestrator.plan.model import LaneKey, Plan, Tasks
from pairsweep.orchestrator.plan.points import Point, at_point
from pairsweep.orchestrator.sweep.schema import Schema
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
        return np.arange(count) * math.ceil(count / HEAT) // max(count, 1)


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


def candidate_name(plan: Plan, point: Point) -> str:
    return at_point(plan.tasks.policies[sample_lanes(plan)[0].policy], point).name


def round_plan(plan: Plan, round: Round, bystanders: list[Point] | None = None) -> Plan:
    """Its policies are the baseline's, which has no lane, and then the candidates. Each heat is a stage.

    For a replay, `bystanders` are further candidates. They get lanes after the round's own, and so does the baseline.
    """
    assert plan.tuning
    samples = sample_lanes(plan)
    # Without the sample's own values, which a round of the user's choosing may leave to their defaults.
    table = replace(plan.tasks.policies[samples[0].policy], params=plan.sweep.policies[plan.tuning.policy].params)
    policies = [policy for policy in plan.tasks.policies if policy.name == plan.sweep.baseline]
    baselines = len(policies)
    policies += [at_point(table, point) for point in round.points + (bystanders or [])]
    heats = round.heats
    casts = [(np.flatnonzero(heats == heat) + baselines).tolist() for heat in np.unique(heats)]
    if bystanders is not None:
        casts.append([*range(baselines), *range(baselines + len(heats), len(policies))])
    keys = [key._replace(policy=member) for cast in casts for key, member in product(samples, cast)]
    tasks = Tasks(
        seed_set=plan.tasks.seed_set,
        seeds=plan.tasks.seeds.only(round.seeds),
        cases=plan.tasks.cases,
        policies=policies,
        problems=plan.tasks.problems,
        budgets=plan.tasks.budgets,
        lane_keys=keys,
        stages=[[len(cast)] * len(samples) for cast in casts],
        pairings=[None] * len(keys),
    )
    return plan.model_copy(update={"tasks": tasks})
