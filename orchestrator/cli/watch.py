from pairsweep.orchestrator.cli import options as o


def watch(run: o.RunPath) -> None:
    """Follow a running sweep from another terminal. Ctrl-C leaves it running."""
    from pairsweep.orchestrator.actions.watch import follow
    from pairsweep.orchestrator.store.run import Run

    follow(Run.open(run))
