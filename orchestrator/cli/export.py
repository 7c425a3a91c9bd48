from pathlib import Path
from typing import Annotated

from typer import Argument

from pairsweep.orchestrator.cli import options as o
from pairsweep.orchestrator.errors import BadInput


def export(
    paths: Annotated[
        list[Path],
        Argument(metavar="[RUN] FILE", help="FILE ends in .parquet or .csv. Default RUN: the newest."),
    ],
) -> None:
    """Write a run's rollouts as one table, with a column for each metric."""
    from pairsweep.orchestrator.actions.export import export_run
    from pairsweep.orchestrator.store.run import Run
    from pairsweep.workers.spec.text import counted, one_line

    *runs, file = paths
    if len(runs) > 1 or file.is_dir():
        raise BadInput("export takes one run and then a file, such as: pairsweep export runs/mine-1 rows.csv")
    opened = Run.open(o.run_path(*runs))
    count = export_run(opened, file)
    amount = counted(count, "rollout")
    if not opened.plan.tuning and count < opened.plan.planned:
        amount += f" of {opened.plan.planned:,} (the run is unfinished)"
    print(one_line(f"Wrote {amount} to {file}"))
