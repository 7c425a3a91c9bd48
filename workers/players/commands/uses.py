"""Telling the run which files of the project a lane's programs have used."""

import os
from collections import defaultdict

from pairsweep.workers.code.journal import Journal, Note
from pairsweep.workers.players.commands.view.view import Use, View
from pairsweep.workers.spec.job import Job, Lane
from pairsweep.workers.spec.reads import Access

# A program inherits every variable.
_VARIABLES = Use(Access.environment, "", 0)


class Uses:
    def __init__(self, job: Job, lane: Lane, view: View) -> None:
        self._view = view
        self._journal = Journal(job.journal) if job.journal else None
        self._home = job.home
        self._target = lane.policy.target
        # These are in the digests of its policy and problem already, and the run has its own copies.
        places = [owner.place for owner in (lane.policy, lane.opponent, lane.problem) if owner]
        self._named = {job.absolute(name) for place in places for name in job.named.get(place, ())}
        self._noted: dict[int | str, set[Use]] = defaultdict(set)

    def note(self, lane: int, *, by_tool: bool = False) -> None:
        """Note what has been used since the last call. A tool's use counts for every lane that runs this command."""
        owner = self._target if by_tool else lane
        noted = self._noted[owner]
        uses = self._view.uses()
        if self._journal and not (noted and uses <= noted):
            for use in {_VARIABLES, *uses} - noted:
                if use.path not in self._named:
                    self._journal.add(Note((owner,), *use))
                    if by_tool and use.access == Access.read:
                        self._journal.add(Note((owner,), Access.world, os.path.relpath(use.path, self._home)))
                noted.add(use)
