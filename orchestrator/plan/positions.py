"""Arrays of seeds, and their positions in a plan."""

import numpy as np
from numpy.typing import NDArray

from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.plan.seeds import Spans
from pairsweep.workers.spec.layout import Integers


def seed_positions(plan: Plan, seeds: Integers) -> Integers:
    """Where each seed is in the plan's order, or -1."""
    own = plan.tasks.seeds.values
    if isinstance(own, range):
        return np.where((seeds >= own.start) & (seeds < own.stop), seeds - own.start, -1)
    order = np.argsort(own)
    places = order[np.searchsorted(own, seeds, sorter=order).clip(max=len(own) - 1)]
    return np.where(np.asarray(own)[places] == seeds, places, -1)


def seeds_at(plan: Plan, positions: Integers) -> Integers:
    own = plan.tasks.seeds.values
    return positions + own.start if isinstance(own, range) else np.asarray(own, np.int64)[positions]


def spans_among(seeds: Integers) -> Spans:
    """Distinct seeds as ranges."""
    ordered = np.sort(seeds)
    parts = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return [(int(part[0]), int(part[-1])) for part in parts if len(part)]


def within(seeds: Integers, spans: Spans) -> NDArray[np.bool_]:
    """Whether each seed is in one of the ranges."""
    edges = np.array([edge for first, last in spans for edge in (first, last + 1)], np.int64)
    return edges.searchsorted(seeds, "right") % 2 == 1
