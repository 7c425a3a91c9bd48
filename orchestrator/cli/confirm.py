from typing import Annotated

from typer import Option

from pairsweep.orchestrator.cli import options as o
from pairsweep.orchestrator.cli.run import run_and_report
from pairsweep.orchestrator.store.folder import RunFolder


def confirm(
    run: o.RunPath,
    policy: Annotated[
        str | None, Option(help="A candidate, or a grid to take the best of. Default: the winner.")
    ] = None,
    seeds: o.SeedSetName = "holdout",
    out: o.Out = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
    no_ray: o.NoRay = False,
    mirror: o.Mirror = None,
    json: o.Json = False,
    require: o.Require = None,
) -> None:
    """Run a finished run's winner against the baseline on the holdout, and show how much of its lead survived.

    From validation seeds it takes each training run's best checkpoint, and otherwise the last. From a tuning run it
    takes the winner's params.
    """
    from pairsweep.orchestrator.actions.confirm import confirmation
    from pairsweep.orchestrator.actions.interrupts import interrupt_on_signals
    from pairsweep.orchestrator.actions.run import PoolChoice
    from pairsweep.orchestrator.store.run import Run

    if out:
        RunFolder(out).refuse_to_overwrite()
    interrupt_on_signals()
    run_and_report(
        confirmation(Run.open(run), policy, seeds), PoolChoice(workers, ray, no_ray, mirror), out, json, require
    )
