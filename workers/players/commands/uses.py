"""Telling the run which files of the project a lane's programs have used."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from stat import S_ISREG

from pairsweep.workers.code.journal import Journal, Note
from pairsweep.workers.players.commands.outside import Leads, opened_files, text_of
from pairsweep.workers.players.commands.settling import Settling
from pairsweep.workers.players.commands.view.view import Use, View
from pairsweep.workers.spec.faults import FalseStart
from pairsweep.workers.spec.job import Job, Lane, Policy, Problem
from pairsweep.workers.spec.reads import Access
from pairsweep.workers.spec.words import input_path, is_seeds_input, placeholders

# A program inherits every variable.
_VARIABLES = Use(Access.environment, "", 0)
# So many of the files that a lane opens are searched for absolute paths.
_MOST_SEARCHED = 20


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
        self._settling = Settling(self._journal.begin() if self._journal else 0)
        self._play_at_once = bool(lane.problem.judge or lane.problem.referee)
        self._problem = lane.problem
        self._solvers = self._leads(job, [lane.policy, *filter(None, [lane.opponent])])
        self._tools = self._leads(job, [lane.problem])
        self._searched = 0
        self._outside: set[tuple[int | str, str]] = set()
        self._in_view: set[tuple[int | str, str]] = set()
        self._disputed: set[tuple[int | str, str]] = set()
        # The files that a scout has found and that are not noted yet, by their reader.
        self._scouted: dict[Access, set[str]] = defaultdict(set)

    def learn(self, found: Mapping[Access, set[str]]) -> None:
        """Take in what the policy's and the world's programs were seen to open outside the view."""
        for reader, paths in found.items():
            self._scouted[reader] |= paths
            for path in paths:
                (self._solvers if reader == Access.policy else self._tools).add_file(path)

    def note(self, lane: int, *, by_tool: bool = False) -> None:
        """Note what has been used since the last call. A tool's use counts for every lane that runs this command."""
        owner = self._target if by_tool else lane
        noted = self._noted[owner]
        uses = self._view.uses()
        if not self._journal:
            return
        if not (noted and uses <= noted):
            for use in {_VARIABLES, *uses} - noted:
                if use.path not in self._named:
                    self._journal.add(Note((owner,), *use))
                    if by_tool and use.access in (Access.read, Access.tree):
                        self._journal.add(self._claim(owner, Access.world, use.path))
                    self._search(use, self._tools if by_tool else self._solvers)
                noted.add(use)
                self._in_view.add((owner, use.path))
        if self._solvers or self._tools:
            for note in chain(self._outside_notes(owner, by_tool), self._read_both_ways()):
                self._journal.add(note)

    def refuse_mixed_read(self) -> None:
        """Begin a rollout again if a file was saved while it was first read, so that all rows have the new version."""
        if self._settling.take_doubt():
            raise FalseStart

    def _leads(self, job: Job, owners: list[Policy] | list[Problem]) -> Leads:
        leads = Leads(os.path.normpath(job.home))
        for owner in owners if self._journal else []:
            lines = owner.declaration if isinstance(owner, Problem) else [owner.target]
            # An input is read in place, and is compared seed by seed.
            lines = [line for line in lines if not (isinstance(owner, Problem) and line == owner.input)]
            leads.add(json.dumps([lines, owner.params], ensure_ascii=False, default=str).encode())
            for name in job.named.get(owner.place, ()):
                leads.add(job.frozen.get(name, b""))
            if any("input" in placeholders(line) for line in lines):
                for folder in self._beside_inputs(job):
                    leads.add_folder(folder)
        return leads

    def _beside_inputs(self, job: Job) -> list[str]:
        """The inputs' folders that hold other files too, such as answers, to which `{input}` leads."""
        problem = self._problem
        if not problem.input:
            return []
        home = os.path.normpath(job.home)
        folders = {os.path.dirname(input_path(problem, home, seed)) for seed in job.layout.seeds[:100]}
        return [folder for folder in folders if _holds_others(folder, problem.input.rpartition("/")[2])]

    def _search(self, use: Use, leads: Leads) -> None:
        if use.access == Access.read and self._searched < _MOST_SEARCHED:
            self._searched += 1
            leads.add(text_of(use.path))

    def _outside_notes(self, owner: int | str, by_tool: bool) -> Iterator[Note]:
        """What data was opened by an absolute path, and by whom."""
        readers = {Access.policy: self._solvers, Access.world: self._tools}
        if not self._play_at_once:
            del readers[Access.policy if by_tool else Access.world]
        if self._problem.referee or not by_tool:
            self._settling.end_rollout()
        for path in opened_files(*readers.values()).union(*(self._scouted.pop(claim, ()) for claim in readers)):
            claims = [claim for claim, leads in readers.items() if leads.reaches(path)]
            if claims and (owner, path) not in self._outside and not is_seeds_input(self._problem, self._home, path):
                with suppress(OSError):
                    yield from self._if_data(owner, path, claims)

    def _read_both_ways(self) -> Iterator[Note]:
        """The solver's claim to a file says nothing of who opened its copy in the view."""
        if not self._play_at_once:
            return
        disputed = self._in_view & self._outside
        for owner, path in disputed - self._disputed:
            yield self._claim(owner, Access.unclaimed, path)
        self._disputed |= disputed

    def _if_data(self, owner: int | str, path: str, claims: list[Access]) -> Iterator[Note]:
        status = os.stat(path)
        if S_ISREG(status.st_mode) and status.st_size and self._settling.is_data(path, status.st_ctime_ns):
            self._outside.add((owner, path))
            if status.st_ctime_ns >= self._settling.began:
                yield self._claim(owner, Access.late, path)
            yield Note((owner,), Access.read, path, status.st_ctime_ns, status.st_ino)
            yield from (self._claim(owner, claim, path) for claim in claims)

    def _claim(self, owner: int | str, whose: Access, path: str) -> Note:
        return Note((owner,), whose, os.path.relpath(path, self._home))


def _holds_others(folder: str, name: str) -> bool:
    """Whether a folder has a file that is not called like an input."""
    pattern = re.compile("[0-9]+".join(map(re.escape, re.split(r"\{.*?\}", name))))
    with suppress(OSError), os.scandir(folder) as entries:
        return not all(pattern.fullmatch(entry.name) for entry in entries)
    return False
