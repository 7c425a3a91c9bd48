"""Noticing that a fingerprinted file has changed under a run."""

import hashlib
import io
import os
from itertools import cycle, islice
from math import inf
from pathlib import Path
from typing import NamedTuple

from pairsweep.workers.code.journal import Journal
from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.spec.job import Job

# More files than this, such as a contest's inputs, are patrolled in turns.
AT_ONCE = 200
# A larger file that only a rollout opens is known by its size and time.
_LARGEST_HASHED = 10**9


def sha256(path: Path | str) -> str:
    # Not hashlib.file_digest, whose buffer is most of the cost of a small file.
    digest = hashlib.sha256()
    with io.FileIO(path) as file:
        while block := file.read(2**16):
            digest.update(block)
    return digest.hexdigest()


def content_digest(path: str, *, in_full: bool = False) -> str:
    """The digest of a file that a rollout opened."""
    status = os.stat(path)
    if status.st_size > _LARGEST_HASHED and not in_full:
        return f"{status.st_size} bytes at {int(status.st_mtime)}"
    return sha256(path)


def changed_message(path: str) -> str:
    return (
        f"{path} changed after the run began. Restore it, or start a new run. "
        "If a policy's library or program writes it, name it under `exclude` first."
    )


class _Stamp(NamedTuple):
    changed_at: float
    inode: int


def _stamp(path: str) -> _Stamp | None:
    try:
        status = os.stat(path)
        # A link that is pointed at another old file is new itself.
        return _Stamp(max(status.st_ctime, os.lstat(path).st_ctime), status.st_ino)
    except OSError:
        return None


class Unchanged:
    def __init__(self, job: Job, digests: dict[str, str]) -> None:
        """`digests` are by path from the project. Checkpoints are verified as they load, and never patrolled."""
        self._frozen_at = job.frozen_at
        self._journal = Journal(job.journal) if job.journal else None
        self._digests = {job.absolute(name): digest for name, digest in digests.items()}
        loaded = [os.path.normpath(job.home / c) for c in {lane.policy.checkpoint for lane in job.lanes} if c]
        inside = tuple(os.path.join(path, "") for path in loaded if os.path.isdir(path))
        self._patrolled = [path for path in self._digests.keys() - loaded if not path.startswith(inside)]
        self._turns = cycle(self._patrolled)
        self._verified: dict[str, _Stamp | None] = {}

    def verify(self, path: Path | str) -> None:
        """Stop the run if a file, or one in a folder, is no longer what the plan recorded."""
        name = os.path.normpath(path)
        if name not in self._digests:
            if os.path.isdir(name):
                for file in Path(name).rglob("*"):
                    self.verify(file)
            return
        stamp = _stamp(name)
        if stamp is None:
            known = False
        elif name in self._verified and self._frozen_at < inf:
            known = stamp == self._verified[name]  # an older file may have been moved in with its folder
        else:
            known = stamp.changed_at < self._frozen_at
        if not (known or self._is_output(name)) and (stamp is None or sha256(name) != self._digests[name]):
            raise SetupFault(changed_message(name))
        self._verified[name] = stamp

    def _is_output(self, path: str) -> bool:
        return bool(self._journal and self._journal.is_output(path))

    def verify_all(self) -> None:
        for path in self._patrolled:
            self.verify(path)

    def trust(self) -> None:
        """Take the files as they are now, because another process is about to verify them."""
        self._verified = {path: _stamp(path) for path in self._patrolled}

    def patrol(self) -> None:
        for path in islice(self._turns, min(AT_ONCE, len(self._patrolled))):
            self.verify(path)
