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
    """Replace each policy that `points` names by itself at those points. Any other must have all its values."""
    placed = []
    for policy in policies:
        table = policy.grid or policy.name
        if table in points:
            placed += [at_point(policy, point) for point in points[table]]
        elif unset := [key for key in sweep.policies[table].search if key not in policy.params]:
            raise BadInput(
                f"{policy.place}: search gives no value to {listing(unset)}. "
                "`pairsweep tune` finds values, and params can give them."
            )
        else:
            placed.append(policy)
    return placed
