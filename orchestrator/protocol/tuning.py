"""How a tuning run ends in the ledger. However many rounds it had, it is one look, and it has no verdict."""

from contextlib import suppress
from datetime import UTC, datetime

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.protocol.entries import describe_look, run_name
from pairsweep.orchestrator.report.tuning import TuningReport
from pairsweep.orchestrator.store.ledger import Outcome, appending
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.spec.text import counted


def record_tuning(run: Run, report: TuningReport) -> None:
    """Add what the ledger lacks of a tuning run that has ended. Its look was recorded, or warned of, at its start."""
    said = f"no verdict, {counted(report.candidates, 'candidate')} tried"
    if report.best:
        said += f", {report.best.name} chosen"
    with suppress(OSError, BadInput), appending(run.home) as (ledger, lines):
        if not ledger.entry(run.plan.id):
            lines.append(describe_look(run.plan, run_name(run.path, run.home)))
        if run.plan.id not in ledger.outcomes:
            lines.append(Outcome(id=run.plan.id, time=datetime.now(UTC), verdict=said))
