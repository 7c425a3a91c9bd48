"""Listing a run's seeds."""

from collections.abc import Sequence

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.report.seeds import ORDERS, SeedTable, seed_table
from pairsweep.orchestrator.scores.breakdown import broken_down, feature_names
from pairsweep.orchestrator.scores.features import Breakdown, Texts
from pairsweep.orchestrator.scores.from_run import read_run
from pairsweep.orchestrator.store.run import Run


def list_seeds(
    run: Run, *, policy: str | None, sort: str, where: Texts, show: Sequence[str], top: int | None
) -> SeedTable:
    """The table of a run's seeds, with the sweep's features and the metrics to `show`."""
    if top is not None and top < 1:
        raise BadInput(f"--top must be at least 1, not {top}.")
    plan = run.plan
    breakdown = Breakdown.parse(where=where)
    names = [*feature_names(run.home, plan.sweep_file, plan.sweep.features), *show, *breakdown.names]
    if sort not in ORDERS:
        names.append(sort)
    source = read_run(run, list(dict.fromkeys(names)))
    return seed_table(broken_down(source, breakdown) if breakdown.where else source, policy, sort, top)
