"""Reporting a run."""

from contextlib import suppress

from pairsweep.orchestrator.actions.history.recording import remember
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.protocol.review import record_outcome, review
from pairsweep.orchestrator.report.model import Report, ReportOptions
from pairsweep.orchestrator.scores.from_run import read_run
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.spec.text import one_line


def report_run(run: Run, options: ReportOptions | None = None, by: str | None = None) -> Report:
    """Report a run, finished or not, and write nothing. `by` names a metric to group the differences by."""
    return review(run, read_run(run, by), options).report


def close_run(run: Run) -> Report:
    """Report a run whose last rollout is committed, and record it in the ledger and the history."""
    ended = review(run, read_run(run))
    # The verdict stands without its line: the look itself was recorded, or warned of, before the run.
    with suppress(OSError, BadInput):
        record_outcome(run, ended)
    try:
        remember(run)
    except (OSError, BadInput) as error:
        notice(one_line(f"Warning: this run is not in the history, so standings may lack it: {error}"))
    return ended.report
