"""The run that a command was given."""

import os
from pathlib import Path

from pairsweep.orchestrator.store.mirror.url import is_url
from pairsweep.orchestrator.store.newest import named_or_newest


def local_run(run: str | os.PathLike[str] | None, home: Path | None = None) -> Path:
    """The folder of a run, by default the newest. One that is named by its mirror's URL is fetched first."""
    if not is_url(run):
        return named_or_newest(run)
    from pairsweep.orchestrator.actions.mirror.fetching import fetch_mirror

    return fetch_mirror(str(run), home)
