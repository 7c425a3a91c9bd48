"""Noticing that a policy looked on a node for something that only the driver has."""

import os
import shutil
import time
from pathlib import PurePath

from pairsweep.orchestrator.errors import Stopped
from pairsweep.orchestrator.freeze.readers import CLAIMS
from pairsweep.orchestrator.freeze.reads import path_digest
from pairsweep.orchestrator.pools.cluster.manifest import UNUSED, Manifest
from pairsweep.orchestrator.pools.cluster.needs import Needs
from pairsweep.orchestrator.pools.cluster.node import Node
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.reads import ABSENT, Access, Read, Sighting, stored_name
from pairsweep.workers.spec.variables import is_setting, variable_digests


class Lacks:
    def __init__(self, job: Job, manifest: Manifest, needs: Needs) -> None:
        self._job = job
        self._manifest = manifest
        self._needs = needs
        self._variables = variable_digests(os.environ)
        self._began = time.time()
        # The digests of files that nodes have by themselves, and the driver has not.
        self._only_on_nodes: dict[str, str] = {}

    def of_node(self, sightings: tuple[Sighting, ...], node: Node) -> str | None:
        """Say what makes the node unfit: a package, a program or a variable that is not as on the driver."""
        for read, _ in sightings:
            name = read.name
            if read.access == Access.module and (lacking := self._needs.missed(name, node.installed)):
                return f"{lacking} is missing there and installed on the head"
            if read.access == Access.program and read.digest == ABSENT and shutil.which(name):
                return f"the program {name} is missing there and installed on the head"
            if (
                read.access == Access.variable
                and is_setting(name)
                and self._variables.get(name) not in (None, read.digest)
            ):
                return f"a policy reads ${name}, which is not set there as it is on the head"
        return None

    def as_on_driver(self, sightings: tuple[Sighting, ...], node: Node) -> tuple[Sighting, ...]:
        """The sightings with the driver's paths and variables. Raises `Stopped` for a file that was left behind."""
        kept = []
        for sighting in sightings:
            read: Read | None = sighting.read
            if sighting.read.access == Access.variable:
                read = sighting.read._replace(digest=self._variables.get(sighting.read.name, ABSENT))
            elif sighting.read.access.is_of_path:
                read = self._placed(sighting.read, node)
            elif sighting.read.access in CLAIMS and sighting.read.name.startswith("../"):
                there = os.path.normpath(f"{node.depot}{self._job.home}/{sighting.read.name}")
                read = sighting.read._replace(name=os.path.relpath(self._here(there, node), self._job.home))
            if read:
                kept.append(sighting._replace(read=read))
        return tuple(kept)

    def _here(self, name: str, node: Node) -> str:
        """The driver's path for a node's."""
        assert node.depot
        if _is_in_depot(name, node):
            return self._job.absolute(name.removeprefix(node.depot) or "/")
        if PurePath(name).is_relative_to(node.home):
            return os.path.normpath(os.path.join(os.path.expanduser("~"), os.path.relpath(name, node.home)))
        return name

    def _placed(self, read: Read, node: Node) -> Read | None:
        in_depot = _is_in_depot(read.name, node)
        path = self._here(read.name, node)
        if UNUSED.intersection(PurePath(path).parts) and path not in self._manifest.sizes:
            return None
        if read.digest and in_depot:
            self._refuse_unshipped(read, path)
        elif read.digest and not self._is_alike(read, path):
            return None
        return read._replace(name=stored_name(path, self._job.project))

    def _refuse_unshipped(self, read: Read, path: str) -> None:
        wanted = [path] if read.digest == ABSENT else []
        if read.access == Access.listing and path not in self._manifest.folders and os.path.isdir(path):
            wanted += [os.path.join(path, name) for name in sorted(set(os.listdir(path)) - UNUSED)]
        for file in wanted:
            if file not in self._manifest.sizes and file not in self._manifest.folders and self._was_here(file):
                name = os.path.relpath(file, self._job.home)
                why = " as it is a secret" if file in self._manifest.secrets else ""
                raise Stopped(
                    f"a rollout needs {name}, which was not shipped{why}. Name it under `files`, and start a new run."
                )

    def _is_alike(self, read: Read, path: str) -> bool:
        """Whether the driver has what a node found outside the depot. Raises `Stopped` if machines disagree."""
        if self._was_here(path):
            differs = read.digest == ABSENT or (
                read.access == Access.read and read.digest != path_digest(read.access, path)
            )
        elif read.access == Access.read and not os.path.exists(path):
            differs = self._only_on_nodes.setdefault(path, read.digest) != read.digest
        else:
            differs = False
        if differs:
            raise Stopped(
                f"a rollout needs {path}, which is not the same on every machine. "
                "Use a path relative to the sweep's folder, and start a new run."
            )
        return os.path.exists(path) == (read.digest != ABSENT)

    def _was_here(self, path: str) -> bool:
        """Whether the driver had a folder, or had a file when the run began."""
        try:
            return os.path.isdir(path) or os.stat(path).st_ctime < self._began
        except OSError:
            return False


def _is_in_depot(name: str, node: Node) -> bool:
    return not os.path.isabs(name) or PurePath(name).is_relative_to(node.depot or "")
