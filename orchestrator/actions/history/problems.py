"""Did two runs play the same problem: the same code and settings, and the same data and variables? In doubt, no."""

import os
import re
from functools import cache

from pairsweep.orchestrator.files import changed_since
from pairsweep.orchestrator.store.history import History, Record
from pairsweep.workers.spec.reads import ABSENT

SETTINGS = "the problem's settings"


class OneProblem:
    """A record's problem, with all that is known of it from the other records that were found to share it."""

    def __init__(self, history: History, record: Record, index: int) -> None:
        self._history = history
        self._record = record
        self._index = index
        self._world = _world(record, index)
        # The record in which each of those was first seen.
        self._seen_in = dict.fromkeys(self._world, record)
        self._seeds = cache(self._seeds_of)
        self._records = {record.id: record}

    def admit(self, record: Record, index: int) -> list[str]:
        """Say what was otherwise in one of a record's problems. If nothing was, it adds to what is known."""
        if changed := self._other_code(record, index):
            return changed
        world = _world(record, index)
        if world == self._world and record.variables == self._record.variables:
            return []
        self._records[record.id] = record
        changed = [name for name in sorted(world | self._world) if self._differs(name, record, world)]
        if not changed:
            self._world = world | self._world
            self._seen_in = dict.fromkeys(world, record) | self._seen_in
        return [name.removesuffix("?") for name in changed]

    def _other_code(self, record: Record, index: int) -> list[str]:
        if record.problems[index][1] == self._record.problems[self._index][1]:
            return []
        if not (record.forms and self._record.forms):
            return [SETTINGS]
        ours = self._record.forms[self._index]
        theirs = record.forms[index]
        if ours.settings != theirs.settings or not (ours.is_exact or theirs.is_exact):
            return [SETTINGS]
        if ours.is_exact and theirs.is_exact:
            return sorted({name for name, _ in ours.files.items() ^ theirs.files.items()}) or [SETTINGS]
        # An older release digested problems in another way, so its files are compared themselves.
        exact, older, moment = (ours, theirs, record.created) if ours.is_exact else (theirs, ours, self._record.created)
        return [
            name
            for name, content in exact.files.items()
            if (older.files[name] != content if name in older.files else changed_since(self._path(name), moment))
        ]

    def _differs(self, name: str, record: Record, world: dict[str, str]) -> bool:
        if name.startswith("$"):
            return record.variables.get(name[1:]) != self._record.variables.get(name[1:])
        if name in world and name in self._world:
            return world[name] != self._world[name]
        # Only one of them opened it. The other may have looked in vain, which leaves no trace.
        reader, other = (record, self._record) if name in world else (self._seen_in[name], record)
        path = self._path(name)
        if world.get(name, self._world.get(name)) == ABSENT:
            return os.path.exists(path)
        is_recent = changed_since(path, min(reader.created, other.created))
        return is_recent and not self._is_for_other_seed(name, reader, other)

    def _is_for_other_seed(self, name: str, reader: Record, other: Record) -> bool:
        """Whether a file is named after a seed that only its reader played, as that seed's answer is."""
        if not (reader.scored and other.scored):
            return False
        numbers = map(int, re.findall(r"\d+", name))
        return any(seed in self._seeds(reader.id) and seed not in self._seeds(other.id) for seed in numbers)

    def _seeds_of(self, record_id: str) -> set[int]:
        return set(self._history.scores(self._records[record_id])["seed"].tolist())

    def _path(self, name: str) -> str:
        return os.path.join(self._history.home, name.removesuffix("?"))


def _world(record: Record, index: int) -> dict[str, str]:
    world: dict[str, str] = {}
    for play in record.plays:
        if play.problem == index:
            world |= play.world
    return world
