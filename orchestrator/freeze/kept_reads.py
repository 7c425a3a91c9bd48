"""Holding a version from the history to the data that it had, where it reaches past its own copies."""

import os
from pathlib import Path

from pairsweep.orchestrator.errors import Stopped
from pairsweep.orchestrator.freeze.reads import is_seeds_input
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.store.history import History, Version
from pairsweep.workers.spec.reads import Access, Read


class KeptReads:
    def __init__(self, plan: Plan, home: Path) -> None:
        # By lane: its version's name, and the digest that each file must have.
        self._expected: dict[int, tuple[str, dict[str, str]]] = {}
        for index, lane in enumerate(plan.tasks.lanes):
            policy = lane.policy
            # What a program reads cannot be told from what its judge does.
            if not policy.commit or lane.problem.judge:
                continue
            name = plan.sweep.policies[policy.grid or policy.name].version
            if name and (version := History(home).find(name)):
                data = _data(version, home, home / policy.folder)
                own = {path: digest for path, digest in data.items() if not is_seeds_input(lane.problem, home, path)}
                self._expected[index] = version.name, own

    def verify(self, read: Read, path: str) -> None:
        """Raise `Stopped` if a version has found other data at `path` than it once did."""
        if read.access == Access.read and isinstance(read.owner, int) and read.owner in self._expected:
            name, digests = self._expected[read.owner]
            if read.digest and digests.get(path, read.digest) != read.digest:
                raise Stopped(f"{name} cannot be played again: it opens {path}, which is not as it was then.")


def _data(version: Version, home: Path, folder: Path) -> dict[str, str]:
    """The digests of its files, both where they were and where a relative path from `folder` leads."""
    before = home / version.snapshot.folder
    of_world = {os.path.normpath(home / name) for name in version.play.world}
    digests: dict[str, str] = {}
    for key, digest in version.play.reads.items():
        access, _, name = key.partition(":")
        if access == Access.read and os.path.normpath(before / name) not in of_world:
            digests |= {os.path.normpath(base / name): digest for base in (before, folder)}
    return digests
