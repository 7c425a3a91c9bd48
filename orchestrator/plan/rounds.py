"""A round of a tuning run, as a plan of its own that the driver runs like any other."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from pairsweep.orchestrator.plan.arrangement import pairings_of, swapped_seats
from pairsweep.orchestrator.plan.model import LaneKey, Plan, Tasks
from pairsweep.orchestrator.plan.pairings import BLOCK_LANES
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
    """The lanes of one sample of the tuned policy: one for each problem. In a match, its first against the baseline."""
    assert plan.tuning
    sample = [policy.grid for policy in plan.tasks.policies].index(plan.tuning.policy)
    return [key for key in plan.tasks.lane_keys if key.policy == sample and not (key.seat or key.opponent)]


def watches_clock(plan: Plan) -> bool:
    """Whether a candidate's score may depend on when and where it runs."""
    key = sample_lanes(plan)[0]
    budget = plan.tasks.policies[key.policy].budget or plan.tasks.budgets[key.budget]
    return bool(budget and budget.seconds) or plan.tasks.policies[key.policy].traits.runs_in_child


def candidate_name(plan: Plan, point: Point) -> str:
    return at_point(plan.tasks.policies[sample_lanes(plan)[0].policy], point).name


def round_plan(plan: Plan, round: Round, bystanders: list[Point] | None = None) -> Plan:
    """Its policies are the baseline's, which has no lane, and then the candidates. Each heat is a stage.

    In a match, each candidate plays the baseline instead.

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
        alone = 0 if plan.tasks.is_match else baselines
        casts.append([*range(alone), *range(baselines + len(heats), len(policies))])
    keys = [key._replace(policy=member) for cast in casts for key, member in product(samples, cast)]
    stages = [[len(cast)] * len(samples) for cast in casts]
    if plan.tasks.is_match:
        keys = _against_baseline(plan, keys)
        stages = [[BLOCK_LANES] * sum(stage) for stage in stages if sum(stage)]
    tasks = Tasks(
        seed_set=plan.tasks.seed_set,
        seeds=plan.tasks.seeds.only(round.seeds),
        cases=plan.tasks.cases,
        policies=policies,
        problems=plan.tasks.problems,
        budgets=plan.tasks.budgets,
        lane_keys=keys,
        stages=stages,
        pairings=pairings_of(keys, policies, plan.sweep.baseline) if plan.tasks.is_match else [None] * len(keys),
    )
    return plan.model_copy(update={"tasks": tasks})


def _against_baseline(plan: Plan, candidates: list[LaneKey]) -> list[LaneKey]:
    """A block of two games in place of each of these lanes."""
    baseline = {key.problem: key for key in plan.tasks.lane_keys if key.policy == 0}
    return [lane for key in candidates for lane in swapped_seats(key, baseline[key.problem])]
