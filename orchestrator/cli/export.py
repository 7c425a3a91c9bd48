from pathlib import Path
from typing import Annotated

from typer import Argument

from pairsweep.orchestrator.cli import options as o


def export(
    run: o.RunPath,
    file: Annotated[Path, Argument(metavar="FILE", help="Ends in .parquet or .csv.", show_default=False)],
) -> None:
    """Write a run's rollouts as one table, with a column for each metric."""
    from pairsweep.orchestrator.actions.export import export_run
    from pairsweep.orchestrator.store.run import Run
    from pairsweep.workers.spec.text import counted, one_line

    opened = Run.open(run)
    count = export_run(opened, file)
    amount = counted(count, "rollout")
    if count < opened.plan.planned:
        amount += f" of {opened.plan.planned:,} (the run is unfinished)"
    print(one_line(f"Wrote {amount} to {file}"))
