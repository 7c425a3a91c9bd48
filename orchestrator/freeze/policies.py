"""From the sweep's policy tables to runnable policies: grid points, revisions and checkpoints."""

import math
import os
from dataclasses import replace
from itertools import product
from pathlib import Path

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.checkpoints import with_checkpoints
from pairsweep.orchestrator.plan.arrangement import MAX_LANES
from pairsweep.orchestrator.plan.shifts import spelled_point
from pairsweep.orchestrator.sweep.schema import PolicyTable, Sweep
from pairsweep.orchestrator.sweep.units import parse_budget
from pairsweep.workers.spec.job import Policy
from pairsweep.workers.spec.targets import target_file

MAX_GRID = 10_000


def expand_policies(sweep: Sweep, home: Path) -> list[Policy]:
    """The baseline first, and each family's checkpoints by training run and then by step."""
    # Counted first, since expanding millions of points would take minutes.
    points = sum(_grid_size(name, table) for name, table in sweep.policies.items())
    if points > MAX_LANES:
        raise BadInput(f"the policies and their grids come to {points:,}. The limit is {MAX_LANES:,}.")
    policies: list[Policy] = []
    for name in sorted(sweep.policies, key=lambda name: name != sweep.baseline):
        table = sweep.policies[name]
        policy = Policy(
            name,
            table.kind,
            table.target if table.rev or table.version else _through_link(table.target, home),
            table.params,
            build=tuple(table.build),
            cpus=table.cpus,
            deterministic=table.deterministic,
            batch=table.batch,
            wrappers=tuple(table.wrappers),
            normalize=table.normalize,
            budget=parse_budget(table.budget, sweep.grace) if table.budget else None,
        )
        if table.rev:
            from pairsweep.orchestrator.freeze.programs.revisions import check_out

            policy = check_out(policy, table.rev, home, sweep.files)
        if table.version:
            from pairsweep.orchestrator.freeze.kept_versions import check_out_version

            policy = check_out_version(policy, table.version, home)
        found = with_checkpoints(policy, table.checkpoints, sweep, home) if table.checkpoints else [policy]
        if (total := len(policies) + _grid_size(name, table) * len(found)) > MAX_LANES:
            raise BadInput(f"policies.{name}: with its checkpoints there are {total:,}. The limit is {MAX_LANES:,}.")
        for point in _grid_points(policy, table):
            if point.grid and point.name in sweep.policies:
                raise BadInput(f'policies.{name}: its grid point "{point.name}" is also a policy\'s name.')
            policies += [replace(one, name=point.name, params=point.params, grid=point.grid) for one in found]
    return policies


def _through_link(target: str, home: Path) -> str:
    """As `python link.py` does, a linked file imports the neighbours of the file that it points to."""
    file = target_file(target)
    if not (file and os.path.islink(home / file)):
        return target
    return os.path.relpath(os.path.realpath(home / file), home) + target.removeprefix(file)


def _grid_size(name: str, table: PolicyTable) -> int:
    if (size := math.prod(map(len, table.grid.values()))) > MAX_GRID:
        raise BadInput(f"policies.{name}: its grid has {size:,} points. The limit is {MAX_GRID:,}.")
    return size


def _grid_points(policy: Policy, table: PolicyTable) -> list[Policy]:
    if not table.grid:
        return [policy]
    points = {}
    for values in product(*table.grid.values()):
        chosen = dict(zip(table.grid, values, strict=True))
        shown = spelled_point(chosen)
        name = f"{policy.name}[{shown}]"
        if name in points:
            raise BadInput(f"policies.{policy.name}: its grid has {shown} twice.")
        points[name] = replace(policy, name=name, params=policy.params | chosen, grid=policy.name)
    return list(points.values())
