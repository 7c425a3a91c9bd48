"""A policy at given values of its params: a point of its grid or of its search."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.sweep.schema import Sweep
from pairsweep.orchestrator.text import listing
from pairsweep.workers.spec.job import Policy

Point = dict[str, Any]


def at_point(policy: Policy, point: Point) -> Policy:
    """The policy with these params, named like "mcts[c=1.4,depth=5]"."""
    shown = ",".join(f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in point.items())
    table = policy.grid or policy.name
    return replace(policy, name=f"{table}[{shown}]", params=policy.params | point, grid=table)


def at_points(policies: list[Policy], points: Mapping[str, Sequence[Point]], sweep: Sweep) -> list[Policy]:
    """Put each policy that `points` names at those points. The baseline also stays as it is."""
    placed = []
    for policy in policies:
        table = policy.grid or policy.name
        if table not in points or table == sweep.baseline:
            _refuse_unset(policy, sweep)
            placed.append(policy)
        placed += [at_point(policy, point) for point in points.get(table, ())]
    return placed


def _refuse_unset(policy: Policy, sweep: Sweep) -> None:
    unset = [key for key in sweep.policies[policy.grid or policy.name].search if key not in policy.params]
    if unset and policy.name == sweep.baseline:
        raise BadInput(f"{policy.place}: as the baseline, it needs a value for {listing(unset)} in params.")
    if unset:
        raise BadInput(
            f"{policy.place}: search gives no value to {listing(unset)}. "
            "`pairsweep tune` finds values, and params can give them."
        )
