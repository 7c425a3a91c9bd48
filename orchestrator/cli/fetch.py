from pairsweep.orchestrator.cli import options as o


def fetch(run: o.RunPath) -> None:
    """Copy a submitted run's results from the cluster, finished or not."""
    from pairsweep.orchestrator.actions.submit import fetch_run
    from pairsweep.orchestrator.driver.drive import committed
    from pairsweep.orchestrator.store.run import Run
    from pairsweep.orchestrator.text import command
    from pairsweep.workers.spec.text import printable

    fetch_run(run)
    fetched = Run.open(run)
    finished = int(committed(fetched).finished.sum())
    planned = fetched.plan.planned
    if finished == planned:
        step = f"To see the verdict:\n  {command('report', run)}"
    else:
        step = f"The driver's output is in {fetched.folder.driver_log}. To get more, later:\n  {command('fetch', run)}"
    print(printable(f"Fetched {finished:,} of {planned:,} rollouts. {step}"))
