"""Normalising each task's scores by its two reference scores."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from pairsweep.stats.scores import Floats, Rules

Name = TypeVar("Name")
Reference = tuple[float, float]


def usable_references(given: Mapping[Name, Reference], tasks: Sequence[Name], rules: Rules) -> dict[Name, Reference]:
    """Turned so that higher is better. One task needs none, and costs need all or none, as they cannot be mixed."""
    if len(tasks) < 2 or (rules.sign < 0 and not all(name in given for name in tasks)):
        return {}
    ordered = {name: sorted(given[name])[:: rules.sign] for name in tasks if name in given}
    return {name: (worse, better) for name, (worse, better) in ordered.items()}


def span(reference: Reference | None, rules: Rules) -> float:
    """What a difference on a task is divided by."""
    return abs(reference[1] - reference[0]) if reference and rules.scale == "absolute" else 1


def normalised(scores: Floats, reference: Reference | None) -> Floats:
    if reference is None:
        return scores
    zero, one = reference
    return (scores - zero) / (one - zero)
