from typing import Annotated

from typer import Option

from pairsweep.orchestrator.cli import options as o


def adversarial(
    run: o.RunPath,
    policy: Annotated[str | None, Option(help="Only this candidate's seeds, or this grid's.")] = None,
    worst: Annotated[int, Option(min=0, help="How many of the largest losses to add.")] = 5,
    failed: Annotated[int, Option(min=0, help="How many failed seeds to add at most.")] = 100,
) -> None:
    """Add a run's failed and worst seeds to its sweep file's adversarial set."""
    from pairsweep.orchestrator.actions.adversarial import keep_hard_seeds
    from pairsweep.orchestrator.store.run import Run
    from pairsweep.workers.spec.text import printable

    print(printable("\n".join(keep_hard_seeds(Run.open(run), policy, worst=worst, failed=failed))))
