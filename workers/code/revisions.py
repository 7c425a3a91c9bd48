"""Keeping an earlier revision's copies of files apart from today's."""

import os
from functools import cache
from pathlib import Path

from pairsweep.workers.code.unchanged import sha256
from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.spec.job import Job


class RevisionCopies:
    def __init__(self, job: Job) -> None:
        self._home = os.path.join(job.home, "")
        # The folders of other revisions' agents, whose worlds are the working tree's.
        away = (lane.policy for lane in job.lanes if lane.policy.commit and lane.policy.traits.plays_in_world)
        self._away = {_as_prefix(job.home / policy.folder) for policy in away}

    def refuse_other_data(self, path: str, reader: str) -> None:
        """Raise if today's code, in the file `reader`, has opened a revision's copy that differs from today's."""
        if reader and "/.pairsweep/" not in reader:
            for folder in filter(path.startswith, self._away):
                _require_same(path, self._home + path.removeprefix(folder), reader)


def _as_prefix(folder: Path) -> str:
    return os.path.join(os.path.normpath(folder), "")


@cache
def _require_same(old: str, today: str, reader: str) -> None:
    if os.path.realpath(old) == os.path.realpath(today):
        return
    if _content(old) != _content(today):
        raise SetupFault(
            f"{reader} opened {old} while a policy of that revision was planning, and {today} differs. "
            "Read it in the simulator's __init__, or by a path from __file__."
        )


def _content(path: str) -> str | None:
    return sha256(path) if os.path.isfile(path) else None
