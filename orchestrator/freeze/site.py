"""Where a sweep's extra packages are."""

from collections.abc import Mapping
from pathlib import Path

from pairsweep.orchestrator.sweep.schema import Sweep


def site_for(sweep: Sweep, home: Path, recorded: Mapping[str, str] | None = None, *, ships: bool = False) -> str | None:
    """The folder of a sweep's extra `packages`, installed if need be. `recorded` are a run's versions."""
    if not sweep.packages:
        return None
    # Imported here, because most sweeps have no extra packages and `importlib.metadata` loads slowly.
    from pairsweep.orchestrator.freeze.packages import all_installed, install

    # What this machine has will do here, but nodes may lack it.
    if not ships and all_installed(sweep.packages, recorded or {}):
        return None
    return install(sweep.packages, home, recorded or {})
