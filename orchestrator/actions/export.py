"""Writing a run's rollouts as one table."""

import json
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa

from pairsweep.orchestrator.actions.report import report_run
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.files import replacing
from pairsweep.orchestrator.plan.pairings import BLOCK_LANES
from pairsweep.orchestrator.scores.cohorts import SHARED_LUCK
from pairsweep.orchestrator.scores.from_run import terms
from pairsweep.orchestrator.scores.games import is_among
from pairsweep.orchestrator.scores.reused import unjudged
from pairsweep.orchestrator.store.export import wide_rows, with_terms, write_table
from pairsweep.orchestrator.store.games import games_played
from pairsweep.orchestrator.store.rounds import begun_rounds
from pairsweep.orchestrator.store.run import Run


def export_run(run: Run, file: Path) -> int:
    """Write Parquet or CSV, as the file's name says. Returns the number of rows."""
    suffix = file.suffix.lower()
    if suffix not in (".parquet", ".csv"):
        raise BadInput(f"{file}: the name must end in .parquet or .csv.")
    if file.resolve().is_relative_to(run.folder.rollouts.resolve()):
        raise BadInput(f"{file}: {run.folder.rollouts} must hold only the run's partitions. Choose another folder.")
    rows = exported_rows(run)
    try:
        with replacing(file, durable=False) as sink:
            return write_table(rows, sink, "csv" if suffix == ".csv" else "parquet")
    except OSError as error:
        raise BadInput(f"cannot write {file}: {error.strerror or error}.") from None


def exported_rows(run: Run) -> pa.RecordBatchReader:
    """A run's rows, with the terms by which it judged them."""
    return with_terms(wide_rows(run.folder), _exported_terms(run))


def _seen_again(run: Run) -> list[str]:
    """The games that a holdout repeats from earlier runs."""
    seen = set(run.plan.seen_games)
    return [game for game in games_played(run) if is_among(game, seen)] if seen else []


def _withheld_by_report(run: Run, withheld: str | None) -> str | None:
    """Why there is no verdict, where only the report can tell. Otherwise `withheld`, the plan's own reason."""
    # Only the ledger can tell that a holdout which began fresh is spent after all.
    may_be_spent = run.plan.look.holdout == "fresh" or run.plan.tasks.seed_set == "adversarial"
    if not may_be_spent and not any(lane.batch for lane in run.plan.tasks.lanes):
        return withheld
    report = report_run(run)
    if any(result.reason == SHARED_LUCK for result in report.comparisons):
        return SHARED_LUCK
    if may_be_spent:
        return report.withheld if report.complete else None
    return withheld


def _exported_terms(run: Run) -> str:
    found = terms(run.plan)
    if any(problem.luck for problem in run.plan.tasks.problems):
        found["lucky"] = True
    if run.plan.tasks.is_match:
        budgets = [run.plan.tasks.budgets[key.budget] for key in run.plan.tasks.lane_keys[::BLOCK_LANES]]
        found["settings"] = [budget.text if budget else None for budget in budgets]
        found["seen_games"] = _seen_again(run)
    if run.plan.tuning:
        found["withheld"] = "These are a search's rollouts, and their scores chose which were run."
        found["planned"] = sum(begun.run.plan.planned for begun in begun_rounds(run))
    elif reasons := unjudged(run):
        found["withheld"] = next(iter(reasons.values()))
    else:
        found["withheld"] = _withheld_by_report(run, found["withheld"])
    return json.dumps(found, default=asdict)
