"""Telling whether `compare` was given two functions or two versions, before anything heavy is imported."""

import os
from typing import TYPE_CHECKING

from pairsweep.orchestrator.errors import BadInput
from pairsweep.workers.spec.targets import target_file

if TYPE_CHECKING:
    from pairsweep.orchestrator.actions.history.comparing import VersionPair


def versions_named(baseline: object, candidate: object) -> "VersionPair | None":
    """The two versions, or None if neither is one. No candidate means the newest run's."""
    given = [baseline] if candidate is None else [baseline, candidate]
    names = [os.fspath(one) for one in given if isinstance(one, str | os.PathLike)]
    if candidate is not None and (len(names) < 2 or all(map(target_file, names))):
        return None
    from pairsweep.orchestrator.actions.history.comparing import VersionPair
    from pairsweep.orchestrator.actions.history.finding import find_version, look_up_version
    from pairsweep.orchestrator.store.newest import nearest_home

    if candidate is None and not (names and look_up_version(names[0], nearest_home())):
        raise BadInput("compare needs two functions, such as old.py:run new.py:run, or one or two runs.")
    if not any(look_up_version(name, nearest_home()) for name in names):
        return None
    return VersionPair(find_version(names[0]).comparable(), find_version(names[1] if names[1:] else None).comparable())
