"""What a reader finds besides scores, which a report passes on as it is."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Note:
    """Something the reader should know. `kind` is a fixed word, for programs."""

    kind: str
    text: str
    command: str | None = None


@dataclass(frozen=True)
class Cause:
    """A policy's failures whose reasons differ only in numbers and quoted text, with the earliest as an example."""

    policy: str
    status: str
    reason: str
    count: int
    seed: int | None = None
    traceback: str | None = None
    replay: str | None = None


@dataclass(frozen=True)
class NodeSpeed:
    node: str
    cpu_model: str
    rollouts: int
    simulations_per_second: float | None
    # Its simulations, over those that the run's average node does in the same time on the same tasks.
    relative_speed: float | None


@dataclass(frozen=True)
class Shift:
    """A problem that is `task` at one `point` of a seed set's grid. A sweep's only task has no name."""

    problem: str | None
    task: str | None
    point: dict[str, Any]
