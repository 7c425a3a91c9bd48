"""The checks of a sweep file that are particular to batches and trained agents."""

import math
from typing import TYPE_CHECKING

from pairsweep.orchestrator.sweep.units import parse_budget
from pairsweep.workers.spec.job import SB3, Budget, Policy, Problem
from pairsweep.workers.spec.kinds import POLICY_KINDS

if TYPE_CHECKING:
    from pairsweep.orchestrator.sweep.schema import PolicyTable, Sweep

MAX_BATCH = 8192
# A model's seeds make this many cohorts by default, so that several workers have one, within these sizes.
_COHORTS = 8
_SMALLEST = 16
_LARGEST = 256


def cohort_size(policy: Policy, budget: Budget | None, seeds: int) -> int | None:
    """How many seeds a policy plays together, or None if it plays one at a time."""
    timed = budget is not None and budget.seconds is not None
    if policy.batch or timed or not policy.target.startswith(SB3):
        return policy.batch
    return min(max(_SMALLEST, math.ceil(seeds / _COHORTS)), _LARGEST)


def check_batches(sweep: "Sweep") -> None:
    timed = [text for text in sweep.budgets if parse_budget(text).seconds is not None]
    for name, policy in sweep.policies.items():
        for problem in sweep.problems.values() or [sweep.problem or Problem()]:
            complaint = _against_sb3(policy, problem) or _against_wrappers(policy, problem)
            if complaint := complaint or _against_batch(policy, problem, timed):
                raise ValueError(f"policies.{name}: {complaint}")


def _against_sb3(policy: "PolicyTable", problem: Problem) -> str | None:
    if not policy.target.startswith(SB3):
        return None
    if not (POLICY_KINDS[policy.kind].plays_in_world and problem.gymnasium):
        return f'"{policy.target}" is an agent, and needs [problem] with gymnasium.'
    if not policy.checkpoints:
        return f'"{policy.target}" needs a model to load, such as checkpoints = "model.zip".'
    return None


def _against_wrappers(policy: "PolicyTable", problem: Problem) -> str | None:
    if not policy.wrappers:
        return None
    if not (POLICY_KINDS[policy.kind].plays_in_world and problem.gymnasium):
        return "wrappers are for an agent in a Gymnasium environment."
    if problem.discount != 1:
        return "a wrapper may skip steps, which would change what `discount` means. Remove one of them."
    for target in policy.wrappers:
        if ":" not in target:
            return f'wrappers: "{target}" names no function. Write it like "wrappers.py:stack".'
    return None


def _against_batch(policy: "PolicyTable", problem: Problem, timed: list[str]) -> str | None:
    if not policy.batch:
        return None
    if not POLICY_KINDS[policy.kind].imports_python or ":" not in policy.target:
        return "batch is for your own agents and rollout functions, not for commands or built-in agents."
    if problem.traits.is_match:
        return "a match is played one game at a time. Remove batch."
    if problem.luck:
        return "luck is measured one rollout at a time. Remove batch or luck."
    if timed:
        return (
            f'the rollouts of a batch share their time, so "{timed[0]}" cannot be judged. Remove batch or the budget.'
        )
    return None
