"""Reporting a run."""

from contextlib import suppress

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.protocol.review import record_outcome, review
from pairsweep.orchestrator.report.model import Report, ReportOptions
from pairsweep.orchestrator.scores.from_run import read_run
from pairsweep.orchestrator.store.run import Run


def report_run(run: Run, options: ReportOptions | None = None, by: str | None = None) -> Report:
    """Report a run, finished or not, and write nothing. `by` names a metric to group the differences by."""
    return review(run, read_run(run, by), options).report


def close_run(run: Run) -> Report:
    """Report a run whose last rollout is committed, and record its outcome in the ledger."""
    ended = review(run, read_run(run))
    # The verdict stands without its line: the look itself was recorded, or warned of, before the run.
    with suppress(OSError, BadInput):
        record_outcome(run, ended)
    return ended.report
