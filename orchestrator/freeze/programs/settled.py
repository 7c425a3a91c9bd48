"""Building until no source was edited meanwhile, so that the sources which a run keeps are those of its executable."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.files import changed_since
from pairsweep.orchestrator.freeze.programs.builds import build
from pairsweep.orchestrator.freeze.programs.sources import build_sources
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.store.outputs import known_outputs, remember_outputs
from pairsweep.orchestrator.text import listing
from pairsweep.workers.spec.text import one_line

_MOST_BUILDS = 3


def build_settled(steps: Sequence[str], home: Path, place: str) -> set[str]:
    """Build, and return the sources. One that is new, or changes during every attempt, is the build's own output."""
    always: set[str] | None = None
    for attempt in range(1, _MOST_BUILDS + 1):
        before = build_sources(steps, home)
        began = time.time()
        build(steps, home, place)
        found = build_sources(steps, home)
        if made := found - before:
            remember_outputs(home, made)
        edited = {path for path in found if changed_since(path, began)} - known_outputs(home)
        if not edited:
            return found
        always = edited if always is None else always & edited
        if attempt < _MOST_BUILDS:
            names = listing(sorted(os.path.relpath(path, home) for path in edited))
            notice(one_line(f"{names} changed during the build"))
    if edited != always:
        raise BadInput(f"{place}: its sources were edited during each of {_MOST_BUILDS} builds. Start the run again.")
    remember_outputs(home, edited)
    return found
