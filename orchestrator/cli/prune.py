from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def prune(
    place: Annotated[Path | None, Argument(metavar="SWEEP", help="A sweep file or its folder.")] = None,
    keep: Annotated[int, Option(metavar="N", help="How many of the newest runs to keep whole.")] = 3,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be deleted.")] = False,
) -> None:
    """Delete old finished runs from runs/. Their standings, sources and verdicts are kept."""
    from pairsweep.orchestrator.actions.history.prune import prune_runs
    from pairsweep.orchestrator.actions.runs import ledger_folder
    from pairsweep.orchestrator.text import listing
    from pairsweep.workers.spec.text import one_line

    pruned = prune_runs(ledger_folder(place), keep, dry_run=dry_run)
    if not pruned.runs:
        print(f"Nothing to delete: runs/ has no finished run but the newest {keep}.")
        return
    what = f"{listing(list(map(str, pruned.runs)))} ({pruned.freed_bytes / 1e6:,.1f} MB)"
    print(one_line(f"Would delete {what}." if dry_run else f"Deleted {what}. Their standings and sources are kept."))
