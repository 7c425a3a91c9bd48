"""Finding the cluster that the options and the environment name."""

import os
import re
from pathlib import Path

from pairsweep.orchestrator.errors import BadInput

MAX_CLUSTER_WORKERS = 20_000


def on_launched_head() -> bool:
    """`ray up` leaves this file on the head."""
    return (Path.home() / "ray_bootstrap_config.yaml").is_file()


def _started_cluster() -> str | None:
    """The address that `ray start` noted on this machine."""
    temporary = os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp"
    for folder in (temporary, "/tmp"):
        if os.access(file := Path(folder, "ray", "ray_current_cluster"), os.R_OK):
            return file.read_text().strip()
    return None


def cluster_address(ray: str | None) -> str | None:
    """The cluster to join, or None for a private Ray. Ray itself is never left to choose."""
    origin = "--ray"
    value = ray
    if ray in (None, "auto") and os.environ.get("RAY_ADDRESS"):  # as in a Ray job
        origin = "RAY_ADDRESS"
        value = os.environ["RAY_ADDRESS"]
    if value is None:
        return _started_cluster() if on_launched_head() else None
    if value == "local":
        return None
    if value == "auto":
        if address := _started_cluster():
            return address
        raise BadInput(f"{origin} auto: this machine is in no Ray cluster. Give --ray HOST:PORT, or --ray local.")
    if "://" in value:
        raise BadInput(
            f'{origin}: "{value}" is for Ray Client or the dashboard, but the driver must run on the cluster. '
            "Use `pairsweep submit` or `ray job submit`, or give --ray local."
        )
    found = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", value)
    if not found or not 0 < int(found[1]) < 2**16:
        raise BadInput(f'{origin} must be local, auto or HOST:PORT (such as 10.0.0.5:6379), not "{value}".')
    return value
