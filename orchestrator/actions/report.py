"""Reporting a run."""

from contextlib import suppress

from pairsweep.orchestrator.actions.history.recording import remember
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.protocol.review import record_outcome, review
from pairsweep.orchestrator.report.build import build_report
from pairsweep.orchestrator.report.model import Report, ReportOptions
from pairsweep.orchestrator.scores.breakdown import broken_down
from pairsweep.orchestrator.scores.features import Breakdown, Texts
from pairsweep.orchestrator.scores.from_run import read_run
from pairsweep.orchestrator.store.altered import is_check_pending
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.spec.text import one_line


def report_run(run: Run, options: ReportOptions | None = None, by: Texts = None, where: Texts = None) -> Report:
    """Report a run, finished or not, and write nothing. `by` groups the differences, and `where` picks seeds."""
    breakdown = Breakdown.parse(by, where)
    source = read_run(run, breakdown.names)
    if breakdown.names:
        source = broken_down(source, breakdown)
    # The ledger knows whole runs only.
    return build_report(source, options) if breakdown.where else review(run, source, options).report


def close_run(run: Run) -> Report:
    """Report a run whose last rollout is committed, and record it in the ledger and the history."""
    if is_check_pending(run):
        from pairsweep.orchestrator.actions.history.fidelity import check_versions

        check_versions(run)
    ended = review(run, read_run(run))
    # The verdict stands without its line: the look itself was recorded, or warned of, before the run.
    with suppress(OSError, BadInput):
        record_outcome(run, ended)
    try:
        remember(run)
    except (OSError, BadInput) as error:
        notice(one_line(f"Warning: this run is not in the history, so standings may lack it: {error}"))
    return ended.report
