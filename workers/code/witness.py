"""The slot's side of watching: it turns a journal's notes into digests, off every policy's clock."""

import os
import shutil
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace

from pairsweep.workers.code.hearing import logs_folder, take_log
from pairsweep.workers.code.journal import Journal, Note
from pairsweep.workers.code.unchanged import AT_ONCE, content_digest
from pairsweep.workers.code.watch import Watch
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.reads import ABSENT, PRESENT, Access, Read, Sighting, stored_name
from pairsweep.workers.spec.variables import variable_digest

# The digest of a version that was replaced before it could be read.
_FLEETING = "fleeting"


class Witness:
    def __init__(self, job: Job, environment: Mapping[str, str]) -> None:
        """`self.job` has this slot's own journal, and is the one to give to hosts."""
        self.job = replace(job, journal=job.journal and f"{job.journal}-{os.urandom(6).hex()}")
        self._journal = Journal(self.job.journal) if self.job.journal else None
        self._began = self._journal.begin() if self._journal else 0
        if self._journal:
            os.mkdir(logs_folder(self._journal.path))
        self._environment = environment
        # The digest of each version of a file.
        self._digests: dict[tuple[str, int, int], str] = {}
        self._seen: set[str] = set()
        # Files may be held open or mapped, so they are looked at again, in turns.
        self._patrolled: deque[Note] = deque()

    def testify(self) -> tuple[Sighting, ...]:
        """What policies have touched since the last testimony."""
        if not (journal := self._journal):
            return ()
        self._note_for_the_dead(journal)
        notes = [*self._changed(), *journal.new_notes()]
        return tuple(dict.fromkeys(sighting for note in notes for sighting in self._sightings(note, journal)))

    def _note_for_the_dead(self, journal: Journal) -> None:
        """Take what the keeper heard of runners that were killed before they could."""
        folder = logs_folder(journal.path)
        for name in filter(str.isdigit, os.listdir(folder)):
            lane = int(name)
            Watch(self.job, [self.job.lanes[lane]], [lane], journal.add).overhear(take_log(f"{folder}/{name}"))

    def _changed(self) -> Iterator[Note]:
        for _ in range(min(AT_ONCE, len(self._patrolled))):
            note = self._patrolled.popleft()
            now = _as_now(note)
            if now == note:
                self._patrolled.append(note)
            elif now.version:
                yield now

    def _reads(self, note: Note) -> list[Read]:
        name = stored_name(note.name, self.job.project) if note.access.is_of_path else note.name
        return [Read(owner, note.access, name) for owner in note.owners]

    def _sightings(self, note: Note, journal: Journal) -> list[Sighting]:
        reads = self._reads(note)
        if note.access != Access.read:
            return [Sighting(read._replace(digest=self._found(note))) for read in reads]
        if journal.is_output(note.name):
            written = [read._replace(access=Access.write) for read in reads]
            return list(map(Sighting, written + reads))
        if not note.version:
            return [Sighting(read._replace(digest=ABSENT)) for read in reads]
        now = _as_now(note)
        if not now.version and note.version > self._began:
            return []  # it came and went, so it was some process's temporary file
        self._patrolled.append(now)
        digest = self._content(note, now, self.job.watched.get(reads[0].name))
        return [Sighting(read._replace(digest=digest), recent=not 0 < now.version <= self._began) for read in reads]

    def _content(self, note: Note, now: Note, planned: str | None) -> str:
        """The digest of the file as it was noted. `planned` is the plan's, if it has one."""
        if known := self._digests.get((note.name, note.version, note.inode or now.inode)):
            return known
        if note.version > self._began and note.version != now.version:
            return _FLEETING
        # Hashing a large checkpoint again in every slot would be slow.
        if planned and note.name not in self._seen and 0 < now.version < self.job.frozen_at * 1e9:
            digest = planned
        else:
            try:
                digest = content_digest(note.name, in_full=bool(planned))
            except OSError:
                return ABSENT
        self._seen.add(note.name)
        self._digests[now.name, now.version, now.inode] = digest
        return digest

    def _found(self, note: Note) -> str:
        if note.access == Access.variable:
            value = self._environment.get(note.name)
            return ABSENT if value is None else variable_digest(note.name, value)
        if note.access == Access.program:
            return PRESENT if shutil.which(note.name, path=self._environment.get("PATH")) else ABSENT
        if note.access in (Access.probe, Access.listing, Access.module):
            return PRESENT if note.version else ABSENT
        return ""


def _as_now(note: Note) -> Note:
    try:
        status = os.stat(note.name)
    except OSError:
        return note._replace(version=0, inode=0)
    return note._replace(version=status.st_ctime_ns, inode=status.st_ino)
