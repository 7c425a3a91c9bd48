"""The small file through which a driver tells `watch` how it is doing."""

import json
import platform
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pairsweep.orchestrator.driver.progress import PolicyProgress, Progress
from pairsweep.orchestrator.store.files import replace_file

STATUS_FILE = "status.json"


@dataclass(frozen=True)
class Status:
    progress: Progress
    # The latest of what the driver has said about nodes, and how much it has said in all.
    notices: list[str]
    notice_count: int
    host: str
    written_at: float


def write_status(run: Path, progress: Progress, notices: list[str]) -> None:
    status = Status(progress, notices[-10:], len(notices), platform.node(), time.time())
    with suppress(OSError):  # only a lost result stops a run
        replace_file(run / STATUS_FILE, json.dumps(status, default=vars).encode(), durable=False)


def read_status(run: Path) -> Status | None:
    try:
        keys = json.loads((run / STATUS_FILE).read_bytes())
        policies = [PolicyProgress(**policy) for policy in keys["progress"]["policies"]]
        return Status(**keys | {"progress": Progress(**keys["progress"] | {"policies": policies})})
    except (OSError, ValueError, KeyError, TypeError):  # a power cut can leave it empty
        return None
