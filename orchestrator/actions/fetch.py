"""Getting a run's results from a cluster's head or from its mirror."""

import os
from pathlib import Path

from pairsweep.orchestrator.actions.naming import local_run
from pairsweep.orchestrator.driver.drive import committed
from pairsweep.orchestrator.errors import BadInput, PairsweepError
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.mirror.url import is_url, mirror_of
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.text import command
from pairsweep.workers.spec.text import counted


def fetch_results(name: str | os.PathLike[str] | None, home: Path | None = None, out: Path | None = None) -> Run:
    """Fetch a mirror's URL, or a run's folder: from the head that it was submitted to, and failing that its mirror."""
    from pairsweep.orchestrator.actions.mirror.fetching import fetch_mirror
    from pairsweep.orchestrator.actions.submit import fetch_run

    if is_url(name):
        return Run.open(fetch_mirror(str(name), home, out))
    if out:
        raise BadInput("--out goes with a mirror's URL. A run's folder is fetched into itself.")
    folder = RunFolder(local_run(name))
    url = mirror_of(folder)
    if not url or folder.submission.exists():
        try:
            fetch_run(folder.path)
            return Run.open(folder.path)
        except PairsweepError as error:
            if not url:
                raise
            notice(f"{error} Trying the mirror.")
    return Run.open(fetch_mirror(url, home, folder.path))


def describe_fetched(run: Run) -> str:
    """How much of a run is here, and what to do next."""
    if run.plan.tuning:
        from pairsweep.orchestrator.report.tuning import report_tuning

        report = report_tuning(run)
        amount = counted(report.rollouts, "rollout")
        complete = report.complete
    else:
        finished = int(committed(run).finished.sum())
        amount = f"{finished:,} of {run.plan.planned:,} rollouts"
        complete = finished == run.plan.planned
    if complete:
        return f"Fetched {amount}. To see the report:\n  {command('report', run.path)}"
    log = f" The driver's output is in {run.folder.driver_log}." if run.folder.driver_log.exists() else ""
    return f"Fetched {amount}.{log} To get more, later:\n  {command('fetch', run.path)}"
