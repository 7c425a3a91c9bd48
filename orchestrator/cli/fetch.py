from pairsweep.orchestrator.cli import options as o


def fetch(run: o.RunOrUrl = None, out: o.Out = None, folder: o.Folder = None) -> None:
    """Copy a run's results from the cluster or from its mirror, finished or not."""
    from pairsweep.orchestrator.actions.fetch import describe_fetched, fetch_results
    from pairsweep.workers.spec.text import printable

    print(printable(describe_fetched(fetch_results(run, folder, out))))
