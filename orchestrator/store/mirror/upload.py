"""Bringing a mirror up to date with a run's folder, which its driver goes on writing to."""

import os
import stat
from pathlib import Path

from pairsweep.orchestrator.store.ledger import ledger_text
from pairsweep.orchestrator.store.mirror.remote import Holdings, Index, Remote, StoredFile, digest_of
from pairsweep.orchestrator.store.partitions import count_rows
from pairsweep.orchestrator.store.run import Run


class Uploader:
    def __init__(self, run: Run, home: Path, url: str) -> None:
        self._folder = run.folder
        self._plan_id = run.plan.id
        self._home = home
        self._url = url
        self._remote: Remote | None = None
        # For each file's name, what changes when the file does, and what it was found to hold.
        self._seen: dict[str, tuple[tuple[int, int, int], StoredFile]] = {}
        # The objects that may be deleted once no index needs them. Others could be another driver's, on their way.
        self._ours: set[str] = set()

    def update(self) -> None:
        """Send what the mirror lacks, unless it has more rows than the folder. Raises OSError if the store fails."""
        remote = self._remote = self._remote or Remote(self._url)
        held = remote.holdings()
        if held.index and held.index.plan_id != self._plan_id:
            raise OSError("it holds another run now")
        index = self._send_files(remote, held)
        if held.index and (held.index == index or held.index.rows > index.rows):
            return
        remote.publish(index)
        if held.index:
            self._ours |= held.index.digests
        for name in (*held.indexes, *(self._ours - index.digests)):
            remote.delete(name)
        self._ours.clear()

    def _send_files(self, remote: Remote, held: Holdings) -> Index:
        folder = self._folder
        # A listing that was overtaken could have a round's rows without the round.
        names = folder.lasting_files()
        while names != (again := folder.lasting_files()):
            names = again
        reads = folder.reads.name
        files = {name: self._send_file(remote, held, name) for name in names if name != reads}
        # Read last, so that it covers every row that was read.
        if folder.reads.exists():
            files[reads] = self._send_file(remote, held, reads)
        ledger = self._send(remote, held, ledger_text(self._home))
        return Index(plan_id=self._plan_id, name=folder.path.resolve().name, files=files, ledger=ledger)

    def _send_file(self, remote: Remote, held: Holdings, name: str) -> StoredFile:
        with open(self._folder.path / name, "rb") as file:
            status = os.fstat(file.fileno())
            version = status.st_ino, status.st_size, status.st_mtime_ns
            known, stored = self._seen.get(name, (None, None))
            if stored and known == version and held.has(stored):
                return stored
            contents = file.read()
        rows = count_rows(contents) if self._folder.holds_rows(name) else 0
        facts = {"mode": stat.S_IMODE(status.st_mode), "rows": rows}
        stored = self._send(remote, held, contents).model_copy(update=facts)
        self._seen[name] = version, stored
        return stored

    def _send(self, remote: Remote, held: Holdings, contents: bytes) -> StoredFile:
        stored = StoredFile(digest=digest_of(contents), size=len(contents))
        if not held.has(stored):
            self._ours.add(stored.digest)
            remote.put(contents)
        return stored
