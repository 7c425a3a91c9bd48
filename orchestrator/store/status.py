"""The small file through which a driver tells `watch` how it is doing."""

import json
import platform
import time
from contextlib import suppress
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from pairsweep.orchestrator.files import replace_file
from pairsweep.orchestrator.store.folder import RunFolder


@dataclass(frozen=True)
class PolicyProgress:
    name: str
    finished: int
    planned: int
    timeouts: int
    other_failures: int
    simulations_per_second: float | None
    # The mean difference from the baseline over the first seeds of the plan.
    provisional: float | None


@dataclass(frozen=True)
class Progress:
    finished: int
    planned: int
    policies: list[PolicyProgress]
    per_second: float | None
    seconds_left: float | None
    slots_by_node: dict[str, int]
    retries: int
    # In a tuning run, such as "round 3 of 8".
    stage: str | None = None
    # Then a policy's `provisional` is its share of the points minus one half.
    is_match: bool = False


@dataclass(frozen=True)
class DriverStatus:
    progress: Progress
    # The latest of what the driver has said about nodes, and how much it has said in all.
    notices: list[str]
    notice_count: int
    host: str
    written_at: float


def write_status(folder: RunFolder, progress: Progress, notices: list[str]) -> None:
    status = DriverStatus(progress, notices[-10:], len(notices), platform.node(), time.time())
    with suppress(OSError):  # only a lost result stops a run
        replace_file(folder.status, json.dumps(status, default=vars).encode(), durable=False)


def read_status(folder: RunFolder) -> DriverStatus | None:
    try:
        return TypeAdapter(DriverStatus).validate_json(folder.status.read_bytes())
    except (OSError, ValidationError):  # a power cut can leave it empty
        return None
