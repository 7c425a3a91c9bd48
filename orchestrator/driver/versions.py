"""Keeping a run to one version of every file that its policies read."""

from pathlib import Path
from time import monotonic

from pairsweep.orchestrator.errors import Stopped
from pairsweep.orchestrator.freeze.kept_reads import KeptReads
from pairsweep.orchestrator.freeze.programs.large_folders import folder_state
from pairsweep.orchestrator.freeze.reads import path_digest
from pairsweep.orchestrator.store.ledger import LEDGER
from pairsweep.orchestrator.store.outputs import remember_outputs
from pairsweep.orchestrator.store.reads import add_reads, stored_reads
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.exclusions import Exclusions
from pairsweep.workers.code.unchanged import changed_message
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.reads import ABSENT, UNWATCHED, Access, Read, Sighting, within


class Versions:
    def __init__(self, run: Run, job: Job) -> None:
        self._run = run
        self._job = job
        # The one content of each file.
        self._contents = dict(job.watched)
        self._outputs: set[str] = set()
        # A revision has its own copy of the sweep's folder.
        folders = {".", *(lane.policy.folder for lane in job.lanes)}
        self._exclusions = [Exclusions(run.plan.sweep.exclude, job.home / folder) for folder in folders]
        self._recorded: set[tuple[int | str, Access, str]] = set()
        self._large_folders: set[str] = set()
        self._folders_due = 0.0
        self._kept = KeptReads(run.plan, Path(job.project), job.home)
        stored = stored_reads(run.folder)
        self._kept.hear(stored)
        for read in stored:
            self._learn(read)

    def admit(self, sightings: tuple[Sighting, ...]) -> None:
        """Record what a batch read, before its rows. Raises `Stopped` if it met another version of a file."""
        new = []
        self._kept.hear(sighting.read for sighting in sightings)
        for sighting in sightings:
            read = self._judged(sighting)
            if read and (read.owner, read.access, read.name) not in self._recorded:
                self._kept.verify(read)
                if read.access in (Access.listing, Access.tree):
                    read = read._replace(digest=path_digest(read.access, self._job.absolute(read.name)))
                self._learn(read)
                new.append(read)
        if any(read.access == Access.tree for read in new) or monotonic() > self._folders_due:
            self.verify_large_folders()
        add_reads(self._run.folder, new)
        remember_outputs(self._job.home, {self._job.absolute(read.name) for read in new if read.access == Access.write})

    def verify_large_folders(self) -> None:
        """Raise `Stopped` if a folder that programs read in place has changed. This takes a twentieth of the time."""
        began = monotonic()
        for name in self._large_folders:
            if folder_state(self._job.absolute(name)).last_change > self._run.plan.created:
                raise Stopped(changed_message(self._job.absolute(name)))
        self._folders_due = began + 20 * (monotonic() - began)

    def _learn(self, read: Read) -> None:
        self._recorded.add((read.owner, read.access, read.name))
        if read.access == Access.write:
            self._outputs.add(read.name)
        elif read.access == Access.tree and not self._is_excluded_folder(read.name):
            self._large_folders.add(read.name)
        elif read.access == Access.read or (read.access, read.digest) == (Access.probe, ABSENT):
            self._contents.setdefault(read.name, read.digest)

    def _judged(self, sighting: Sighting) -> Read | None:
        """The read as it is to be recorded, if it is."""
        read = sighting.read
        # Another pairsweep command may read the ledger while a policy's children run.
        if read.access in (Access.program, Access.module) or Path(read.name).name == LEDGER:
            return None
        known = self._contents.get(read.name)
        vanished = (read.access, read.digest) == (Access.probe, ABSENT) and known not in (None, ABSENT)
        if not (vanished or (read.access == Access.read and read.digest)):
            return read
        if within(read.name, self._outputs):
            return None
        if known == read.digest or (known is None and not sighting.recent):
            return read
        if self._is_childs_output(sighting, known) or self._is_excluded(read.name):
            return Read(read.owner, Access.write, read.name)
        raise Stopped(changed_message(self._job.absolute(read.name)))

    def _is_excluded_folder(self, name: str) -> bool:
        return name in self._outputs or self._is_excluded(name)

    def _is_excluded(self, name: str) -> bool:
        return any(self._job.absolute(name) in excluded for excluded in self._exclusions)

    def _is_childs_output(self, sighting: Sighting, known: str | None) -> bool:
        """Whether a file is new to the run, and is read by a policy whose own child can have made it unheard."""
        if not sighting.recent or known not in (None, ABSENT):
            return False
        owner = sighting.read.owner
        target = owner if isinstance(owner, str) else self._job.lanes[owner].policy.target
        return any((who, Access.environment, UNWATCHED) in self._recorded for who in (owner, target))
