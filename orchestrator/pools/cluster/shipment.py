"""A sweep's files in Ray's object store, from which each node takes them once."""

import io
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.pools.cluster.archive import pack
from pairsweep.orchestrator.pools.cluster.manifest import UNUSED, list_files, refuse_needed_secrets
from pairsweep.orchestrator.pools.cluster.travelling import travelling_variables
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.surroundings import folders_above

# Small enough for any object store, which spills the rest to disk.
_CHUNK_BYTES = 16 * 2**20


class _Chunks(io.RawIOBase):
    def __init__(self) -> None:
        self.references: list[Any] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        import ray

        self.references.append(ray.put(bytes(data)))
        return len(data)


class Shipment:
    """On a node, every file is at its own absolute path below one folder, the depot."""

    def __init__(self, plan: Plan, job: Job) -> None:
        self.manifest = list_files(plan, Path(job.project), job.site)
        refuse_needed_secrets(plan, Path(job.project), self.manifest)
        self.variables = travelling_variables(plan, job.frozen, Path(job.project))

        def shipped(name: str) -> bool:
            return _absolute(job.project, name) not in self.manifest.secrets

        self.job = replace(
            job,
            frozen={name: text for name, text in job.frozen.items() if shipped(name)},
            watched={name: digest for name, digest in job.watched.items() if shipped(name)},
            unshipped=self._unshipped(job) if any(lane.policy.traits.runs_in_child for lane in job.lanes) else (),
        )

    def _unshipped(self, job: Job) -> tuple[str, ...]:
        """What stays behind in and around the project. A program that misses a file may go on without a word."""
        folders = self.manifest.folders | set(map(os.path.dirname, self.manifest.sizes))
        folders |= {str(parent) for folder in folders for parent in Path(folder).parents}
        project = Path(job.project)
        near = {folder for folder in folders if Path(folder).is_relative_to(project)} | set(folders_above(project))
        left = []
        for folder in near:
            if ".pairsweep" not in Path(folder).parts[-2:] and os.access(folder, os.R_OK):
                paths = (os.path.join(folder, name) for name in set(os.listdir(folder)) - UNUSED)
                left += [path for path in paths if path not in self.manifest.sizes and path not in folders]
        return tuple(os.path.relpath(path, project) for path in sorted(left))

    def upload(self) -> list[Any]:
        # An edit since the freeze must not get in, even for a policy that reads its own source.
        frozen = {_absolute(self.job.project, name): text for name, text in self.job.frozen.items()}
        chunks = _Chunks()
        with io.BufferedWriter(chunks, _CHUNK_BYTES) as sink:
            pack(self.manifest, frozen, sink)
        return chunks.references

    def paths(self, depot: str) -> dict[str, str | None]:
        """What a node changes in the job."""
        return {
            "project": depot + self.job.project,
            "site": self.job.site and depot + self.job.site,
            "journal": f"{depot}/.journals/slot",
        }


def _absolute(folder: str | Path, name: str) -> str:
    return os.path.normpath(os.path.join(folder, name))
