"""Targets: the "file.py:name" by which a sweep names its code."""

import os
from pathlib import PurePath

from pairsweep.workers.spec.job import Policy


def target_file(target: str) -> str | None:
    """The file of "file.py:name". A target can also be "module:name", or the name of a built-in agent."""
    file = target.rpartition(":")[0]
    return file if file.endswith((".py", ".pickle")) else None


def host_key(policy: Policy) -> tuple[str, str, int]:
    """Policies share a host when this is the same.

    Each file has its own, since two may set up the modules that they share in different ways.
    """
    if not policy.traits.imports_python:
        return "", "", policy.cpus  # a host of their own, since it must be able to fork
    targets = [*(policy.guides.values() or [policy.target]), *policy.wrappers]
    places = {os.path.normpath(target.rpartition(":")[0]) for target in targets}
    return policy.folder, " ".join(sorted(places)), policy.cpus


def revision_root(policy: Policy) -> PurePath:
    """A revision's `folder` is .pairsweep/revisions/KEY, then the sweep folder's place in the repository."""
    return PurePath(*PurePath(policy.folder).parts[:3])
