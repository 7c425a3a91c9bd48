import os
from pathlib import Path
from typing import Annotated

from typer import Argument

from pairsweep.orchestrator.cli import options as o
from pairsweep.orchestrator.errors import BadInput


def export(
    run: o.RunPath,
    file: Annotated[Path, Argument(metavar="FILE", help="Ends in .parquet or .csv.", show_default=False)],
) -> None:
    """Write a run's rollouts as one table, with a column for each metric."""
    from pairsweep.orchestrator.actions.report import exported_terms
    from pairsweep.orchestrator.store.export import wide_rows, with_terms, write_table
    from pairsweep.orchestrator.store.run import Run
    from pairsweep.workers.spec.text import counted, one_line

    if file.suffix.lower() not in (".parquet", ".csv"):
        raise BadInput(f"{file}: the name must end in .parquet or .csv.")
    opened = Run.open(run)
    if file.resolve().is_relative_to(opened.rollouts.resolve()):
        raise BadInput(f"{file}: {opened.rollouts} must hold only the run's partitions. Choose another folder.")
    rows = with_terms(wide_rows(opened.rollouts), exported_terms(opened))
    partial = file.with_name(f".{file.name}.partial")
    try:
        with open(partial, "wb") as sink:
            count = write_table(rows, sink, "csv" if file.suffix.lower() == ".csv" else "parquet")
        os.replace(partial, file)
    except OSError as error:
        raise BadInput(f"cannot write {file}: {error.strerror or error}.") from None
    finally:
        if partial.exists():
            partial.unlink()
    unfinished = f" of {opened.plan.planned:,} (the run is unfinished)" * (count < opened.plan.planned)
    print(one_line(f"Wrote {counted(count, 'rollout')}{unfinished} to {file}"))
