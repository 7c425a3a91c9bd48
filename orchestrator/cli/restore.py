from pathlib import Path
from typing import Annotated

from typer import Option

from pairsweep.orchestrator.cli import options as o


def restore(
    to: Annotated[Path, Option(metavar="FOLDER", help="Where to write them.", show_default=False)],
    run: o.VersionName = None,
) -> None:
    """Write out a version's sources, committed or not. It never overwrites a file."""
    from pairsweep.orchestrator.actions.history.finding import find_version
    from pairsweep.orchestrator.actions.history.restore import restore_version
    from pairsweep.orchestrator.text import listing
    from pairsweep.workers.spec.text import one_line

    restored = restore_version(find_version(run), to)
    print(one_line(f"Restored {restored.version}: {listing(list(map(str, restored.files)), 8)}"))
    if restored.not_kept:
        print(one_line(f"Secrets and large data are not kept: {listing(restored.not_kept, 8)}"))
