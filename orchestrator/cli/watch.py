from pairsweep.orchestrator.cli import options as o


def watch(run: o.RunFolder) -> None:
    """Follow a running sweep from another terminal. Ctrl-C leaves it running."""
    from pairsweep.orchestrator.store.run import Run
    from pairsweep.orchestrator.terminal.watch import follow

    follow(Run.open(run))
