"""What a run found when it held its earlier versions to their stored scores."""

import json

from pairsweep.orchestrator.files import replace_file
from pairsweep.orchestrator.store.run import Run


def is_check_pending(run: Run) -> bool:
    return run.plan.checks_versions and not run.folder.altered.exists()


def altered_versions(run: Run) -> dict[str, str]:
    """By policy, why it may not have been the version that it stood for."""
    if not (run.plan.checks_versions and run.folder.altered.exists()):
        return {}
    return dict(json.loads(run.folder.altered.read_bytes()))


def write_altered(run: Run, reasons: dict[str, str]) -> None:
    replace_file(run.folder.altered, json.dumps(reasons).encode())
