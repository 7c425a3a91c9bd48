from typing import Annotated

from typer import Option

from pairsweep.orchestrator.cli import options as o
from pairsweep.orchestrator.cli.report import refuse_for_tuning, show_tuning


def resume(
    name: o.RunOrUrl = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
    no_ray: o.NoRay = False,
    mirror: o.Mirror = None,
    folder: o.Folder = None,
    other_packages: Annotated[
        bool, Option("--other-packages", help="Go on although packages that the policies import have changed.")
    ] = False,
    json: o.Json = False,
    require: o.Require = None,
) -> None:
    """Finish an interrupted run. What it committed is not run again. A run of Slurm's goes back into the queue."""
    from pairsweep.orchestrator.actions import run as launch
    from pairsweep.orchestrator.actions.interrupts import interrupt_on_signals
    from pairsweep.orchestrator.actions.naming import local_run
    from pairsweep.orchestrator.actions.slurm.submitting import Allocation, belongs_in_queue, queue_run
    from pairsweep.orchestrator.cli.report import check_gate, show_report
    from pairsweep.orchestrator.errors import BadInput
    from pairsweep.orchestrator.store.run import Run
    from pairsweep.workers.spec.text import printable

    run = local_run(name, folder)
    opened = Run.open(run)
    plan = opened.plan
    if ray is None and not no_ray and belongs_in_queue(opened):
        if json or require:
            raise BadInput(f"{run} goes back to Slurm, so there is no verdict now. Give that option to `report`.")
        queued = queue_run(opened, Allocation(workers=workers), mirror, folder, other_packages=other_packages)
        print(printable(queued.describe()))
        return
    options = launch.PoolChoice(workers, ray, no_ray, mirror)
    interrupt_on_signals()
    if plan.tuning:
        from pairsweep.orchestrator.actions.tune.search import resume_search

        refuse_for_tuning(require=require)
        with resume_search(run, options, folder, other_packages=other_packages) as report:
            show_tuning(report, json=json)
        return
    check_gate(plan.sweep, require)
    with launch.resume(run, options, folder, other_packages=other_packages) as finished:
        show_report(finished.report, json=json, require=require)
