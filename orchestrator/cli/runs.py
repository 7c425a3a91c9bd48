from pathlib import Path
from typing import Annotated

from typer import Argument

from pairsweep.orchestrator.cli import options as o


def runs(
    folder: Annotated[Path | None, Argument(metavar="SWEEP", help="A sweep file, its folder, or a run.")] = None,
    json: o.Json = False,
) -> None:
    """List every look at a folder's seeds, the abandoned ones too."""
    from dataclasses import asdict
    from json import dumps

    from pairsweep.orchestrator.actions.runs import history, history_lines, ledger_folder

    home = ledger_folder(folder)
    looks = history(home)
    print(dumps({"runs": list(map(asdict, looks))}, indent=1) if json else "\n".join(history_lines(looks, home)))
