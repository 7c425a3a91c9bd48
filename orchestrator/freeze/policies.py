"""From the sweep's policy tables to runnable policies: grid points, revisions and checkpoints."""

import glob
import json
import math
import os
import re
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.plan.arrangement import MAX_LANES
from pairsweep.orchestrator.sweep.batches import batch_of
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
            batch=batch_of(table),
            wrappers=tuple(table.wrappers),
            normalize=table.normalize,
            budget=parse_budget(table.budget, sweep.grace) if table.budget else None,
        )
        if table.rev:
            from pairsweep.orchestrator.freeze.programs.revisions import check_out

            policy = check_out(policy, table.rev, home, sweep.files)
        if table.version:
            from pairsweep.orchestrator.freeze.programs.kept_versions import check_out_version

            policy = check_out_version(policy, table.version, home)
        found = _checkpoints(name, table.checkpoints, home) if table.checkpoints else [{}]
        if (total := len(policies) + _grid_size(name, table) * len(found)) > MAX_LANES:
            raise BadInput(f"policies.{name}: with its checkpoints there are {total:,}. The limit is {MAX_LANES:,}.")
        for point in _grid_points(policy, table):
            if point.grid and point.name in sweep.policies:
                raise BadInput(f'policies.{name}: its grid point "{point.name}" is also a policy\'s name.')
            policies += [replace(point, **checkpoint) for checkpoint in found]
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
        shown = ",".join(f"{key}={v if isinstance(v, str) else json.dumps(v)}" for key, v in chosen.items())
        name = f"{policy.name}[{shown}]"
        if name in points:
            raise BadInput(f"policies.{policy.name}: its grid has {shown} twice.")
        points[name] = replace(policy, name=name, params=policy.params | chosen, grid=policy.name)
    return list(points.values())


def _checkpoints(name: str, pattern: str, home: Path) -> list[dict[str, Any]]:
    wildcards = ""
    expression = ""
    for index, part in enumerate(re.split(r"\{(run|step)(?::\w*)?\}", pattern)):
        if index % 2 == 0:
            wildcards = wildcards + glob.escape(part)
            expression = expression + re.escape(part)
        else:
            first = rf"(?P<{part}>{'[0-9]+' if part == 'step' else '[^/]+?'})"
            expression += f"(?P={part})" if f"<{part}>" in expression else first
            wildcards += "*"
    matches = filter(None, (re.fullmatch(expression, path) for path in glob.glob(wildcards, root_dir=home)))
    found: dict[tuple[str | None, int | None], str] = {}
    for match in matches:
        groups = match.groupdict()
        key = groups.get("run"), int(groups["step"]) if "step" in groups else None
        if found.setdefault(key, match[0]) != match[0]:
            raise BadInput(f"policies.{name}: {found[key]} and {match[0]} are the same run and step.")
    if not found:
        raise BadInput(f'policies.{name}: no file matches checkpoints = "{pattern}" in {home}.')
    ordered = sorted(found, key=lambda key: (_natural(key[0] or ""), key[0] or "", key[1] or 0))
    return [{"checkpoint": found[key], "training_run": key[0], "training_step": key[1]} for key in ordered]


def _natural(text: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", text))]
