"""The problems that a seed set is played on: the sweep's, with the set's params and at each point of its grid."""

import json
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from pairsweep.orchestrator.sweep.schema import SeedSet, Sweep
from pairsweep.workers.spec.job import Problem


class Shifted(NamedTuple):
    """A problem as it is played. `declared` is the name of its table, and `point` is empty without a grid."""

    problem: Problem
    declared: str | None
    point: dict[str, Any]


def spelled_point(point: dict[str, Any]) -> str:
    return ",".join(f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in point.items())


def shifted_problems(sweep: Sweep, seeds: SeedSet) -> list[Shifted]:
    named = [replace(problem, name=name) for name, problem in sweep.problems.items()]
    points = [dict(zip(seeds.grid, values, strict=True)) for values in product(*seeds.grid.values())]
    shifted = []
    for declared, point in product(named or [sweep.problem or Problem()], points):
        problem = replace(declared, params=declared.params | seeds.params | point)
        if point and len(named) > 1:
            problem = replace(problem, name=f"{declared.name}[{spelled_point(point)}]")
        elif point:
            # One problem's scores are never normalised, so that its leads on other sets have the same unit.
            problem = replace(problem, name=spelled_point(point), reference=None)
        shifted.append(Shifted(problem, declared.name, point))
    return shifted
