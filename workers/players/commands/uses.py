"""Telling the run which files a lane's programs have used, and whose use each was."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from stat import S_ISREG

from pairsweep.workers.code.hearing import Heard
from pairsweep.workers.code.journal import Journal, Note
from pairsweep.workers.code.places import Places
from pairsweep.workers.players.base import Workplace
from pairsweep.workers.players.commands.texts import Texts
from pairsweep.workers.players.commands.view.view import Use, View
from pairsweep.workers.spec.job import Lane
from pairsweep.workers.spec.reads import Access, within
from pairsweep.workers.spec.words import is_seeds_input

# A program inherits every variable.
_VARIABLES = Use(Access.environment, "", 0)
_NOBODY: Mapping[int, int] = {}


class Uses:
    def __init__(self, workplace: Workplace, lane: Lane, view: View) -> None:
        self._job = job = workplace.job
        self._lane = lane
        self._view = view
        self._hearing = workplace.hearing
        self._journal = Journal(job.journal) if job.journal else None
        self._target = lane.policy.target
        # These are in the digests of its policy and problem already, and the run has its own copies.
        places = [owner.place for owner in (lane.policy, lane.opponent, lane.problem) if owner]
        self._named = {job.absolute(name) for place in places for name in job.named.get(place, ())}
        self._in_view: dict[int | str, set[Use]] = defaultdict(set)
        self._noted: set[Note] = set()
        # What this rollout has written from nothing, and so is no input.
        self._made: set[str] = set()

    @cached_property
    def _places(self) -> Places:
        return Places(str(self._job.home))

    @cached_property
    def _solvers(self) -> Texts:
        return Texts(self._job, [self._lane.policy, *filter(None, [self._lane.opponent])])

    @cached_property
    def _tools(self) -> Texts:
        return Texts(self._job, [self._lane.problem])

    def begin_rollout(self) -> None:
        self._made.clear()

    def note(self, lane: int, solvers: Mapping[int, int] = _NOBODY, judge: int | None = None) -> None:
        """Note what a solver has used. Under a judge, `solvers` has the lane of each pid that it runs under."""
        self._note(lane, Access.policy, solvers, judge)

    def note_tool(self) -> None:
        """Note what a generator or a scorer has used. That counts for every lane that runs this command."""
        self._note(self._target, Access.world, _NOBODY, None)

    def note_game(self, bots: Mapping[int, int], referee: int) -> None:
        """Note what a referee and its bots have used, as a tool's. `bots` has the lane of each bot's pids."""
        self._note(self._target, Access.world, bots, referee)

    def _note(self, owner: int | str, whose: Access, solvers: Mapping[int, int], judge: int | None) -> None:
        uses = self._view.uses()
        if not self._journal:
            return
        noted = self._in_view[owner]
        if not (noted and uses <= noted):
            for use in {_VARIABLES, *uses} - noted:
                self._note_in_view(owner, whose, use)
                noted.add(use)
            self._note_spelled(owner, whose, self._journal)
        for heard in self._hearing.take():
            if judge is None:
                self._note_heard(owner, heard, whose)
            else:
                self._note_beside_judge(owner, heard, solvers, judge)

    def _note_in_view(self, owner: int | str, whose: Access, use: Use) -> None:
        if use.path in self._named:
            return
        self._add(Note((owner,), *use))
        if whose == Access.world and use.access in (Access.read, Access.tree):
            self._claim(owner, whose, use.path)
        if use.access == Access.read:
            (self._tools if whose == Access.world else self._solvers).add_file(use.path)

    def _note_beside_judge(self, owner: int | str, heard: Heard, solvers: Mapping[int, int], judge: int) -> None:
        """A process that has left its parent, or whose runner was killed, may be either's."""
        lane = next((solvers[pid] for pid in heard.lineage if pid in solvers), None)
        whose = Access.unclaimed
        if lane is not None:
            whose = Access.policy
        elif judge in heard.lineage:
            whose = Access.world
        if heard.in_view or self._note_heard(owner, heard, whose):
            if lane is not None:
                self._claim(lane, Access.solver, heard.path)
            elif whose == Access.world:
                self._claim(owner, Access.judge, heard.path)

    def _note_heard(self, owner: int | str, heard: Heard, whose: Access) -> bool:
        """Note the use of a file outside the view. Returns whether it is an input."""
        path = heard.path
        if heard.in_view or within(path, self._made) or not self._counts(heard):
            return False
        if heard.access == Access.write:
            if os.path.lexists(path):  # or it came and went
                self._add(Note((owner,), Access.write, path))
            if heard.afresh:
                self._made.add(path)
            return False
        self._add(Note((owner,), heard.access, path, heard.version, heard.inode))
        self._claim(owner, whose, path)
        return True

    def _counts(self, heard: Heard) -> bool:
        if not (names := self._places.must_be_named(heard.path)):
            return True
        is_there = heard.version or heard.access == Access.write
        return bool(is_there) and any(texts.spell(name) for texts in (self._solvers, self._tools) for name in names)

    def _note_spelled(self, owner: int | str, whose: Access, journal: Journal) -> None:
        """Note those of the paths that programs spell whose use may go unheard."""
        if not self._hearing.hears:
            self._add(Note((owner,), Access.native, ""))
        for claim, path in self._spelled(whose):
            if note := self._if_missing(owner, path) if self._hearing.hears else self._if_data(owner, path, journal):
                self._add(note)
                self._claim(owner, claim, path)

    def _if_missing(self, owner: int | str, path: str) -> Note | None:
        """A test for a file's presence opens nothing."""
        return None if os.path.lexists(path) else Note((owner,), Access.probe, path)

    def _if_data(self, owner: int | str, path: str, journal: Journal) -> Note | None:
        """Untraced, a file is taken to be read, unless it has changed since the run began, as a log has."""
        with suppress(OSError):
            status = os.stat(path)
            if S_ISREG(status.st_mode) and status.st_size and status.st_ctime_ns < journal.begin():
                return Note((owner,), Access.read, path, status.st_ctime_ns, status.st_ino)
        return None

    def _spelled(self, whose: Access) -> Iterator[tuple[Access, str]]:
        problem = self._lane.problem
        for claim, texts in ((Access.policy, self._solvers), (Access.world, self._tools)):
            if claim == whose or problem.judge or problem.referee:
                paths = texts.take_paths()
                yield from ((claim, path) for path in paths if not is_seeds_input(problem, self._job.home, path))

    def _claim(self, owner: int | str, whose: Access, path: str) -> None:
        self._add(Note((owner,), whose, os.path.relpath(path, self._job.home)))

    def _add(self, note: Note) -> None:
        if self._journal and note not in self._noted:
            self._journal.add(note)
            self._noted.add(note)
