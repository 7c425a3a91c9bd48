from pathlib import Path
from typing import Annotated

from typer import Option

from pairsweep.orchestrator.cli import options as o


def outputs(
    run: o.VersionName = None,
    to: Annotated[Path, Option(metavar="FOLDER", help="Its files named 0000.txt and so on are replaced.")] = Path(
        "out"
    ),
) -> None:
    """Write the outputs that a run kept as out/0000.txt and so on, for a visualiser."""
    from pairsweep.orchestrator.actions.history.finding import find_version
    from pairsweep.orchestrator.actions.history.outputs import write_outputs

    write_outputs(find_version(run), to)
