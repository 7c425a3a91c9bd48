from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pairsweep.orchestrator.cli import options as o
from pairsweep.orchestrator.store.folder import RunFolder


def submit(
    sweep: Annotated[Path, Argument(metavar="SWEEP|RUN", help="A sweep to run, or a run to resume.")] = Path(
        "sweep.toml"
    ),
    cluster: Annotated[Path, Option(metavar="FILE", help="The file that `ray up` was given.")] = Path("cluster.yaml"),
    workers: o.Workers = None,
    seeds: o.SeedSetName = "tuning",
) -> None:
    """Start a sweep on a cluster's head. It goes on when this machine is closed."""
    from pairsweep.orchestrator.actions.submit import submit_run, submit_sweep
    from pairsweep.orchestrator.errors import BadInput
    from pairsweep.orchestrator.freeze.freeze import Request
    from pairsweep.orchestrator.pools.choose import check_workers
    from pairsweep.orchestrator.store.run import Run
    from pairsweep.orchestrator.text import command
    from pairsweep.workers.spec.text import printable

    if not cluster.is_file():
        raise BadInput(f"{cluster}: no such file. Give --cluster the file that you gave `ray up`.")
    check_workers(workers, on_cluster=True)
    options = [f"--workers={workers}"] if workers else []
    if RunFolder(sweep).holds_run():
        run = sweep
        submission = submit_run(Run.open(sweep), cluster, options)
    else:
        run, submission = submit_sweep(Request.from_file(sweep, seeds), cluster, options)
    steps = f"To follow it:\n  {submission.watch_command()}\nTo get its results:\n  {command('fetch', run)}"
    print(printable(f"Submitted. {steps}"))
