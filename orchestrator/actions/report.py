"""Reporting a run in the light of its ledger."""

import json
from dataclasses import asdict

from pairsweep.orchestrator.protocol.review import reviewed_report
from pairsweep.orchestrator.report.model import Report, ReportOptions
from pairsweep.orchestrator.scores.from_run import read_run, terms
from pairsweep.orchestrator.store.run import Run


def report_run(run: Run, options: ReportOptions | None = None, by: str | None = None) -> Report:
    """The report of a run, finished or not. `by` names a metric to group the differences by."""
    return reviewed_report(run, read_run(run, by), options)


def exported_terms(run: Run) -> str:
    found = terms(run.plan)
    # Only the ledger can tell that a holdout which began fresh is spent after all.
    if run.plan.look.holdout == "fresh" or run.plan.tasks.seed_set == "adversarial":
        report = report_run(run)
        found["withheld"] = report.withheld if report.complete else None
    return json.dumps(found, default=asdict)
