"""The history beside a sweep: what each run played, each file's content once, and the tuning scores.

It is small, and outlasts the runs' folders.
"""

import hashlib
import io
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.files import replace_file
from pairsweep.orchestrator.store.cache import cache_folder
from pairsweep.orchestrator.text import listing

# Raise this when records come to say more. An older one is made again, if its run is still there.
RECORD_FORMAT = 2


class Kept(BaseModel):
    # Keys that a later release adds are ignored.
    model_config = ConfigDict(frozen=True, defer_build=True)


class Snapshot(Kept):
    """What the policies of one table were made of. Paths are from the folder that they ran in."""

    # The table's keys in the sweep file.
    table: dict[str, Any]
    # That folder, from the sweep's.
    folder: str = "."
    # The SHA-256 of each file.
    files: dict[str, str]
    built: list[str] = []
    executable: list[str] = []
    # Those that are the problem's too, such as a simulator that it imports.
    shared: list[str] = []
    commit: str | None = None
    edited: bool = False

    @property
    def depth(self) -> int:
        """How many folders up its files reach."""
        return max((Path(name).parts.count("..") for name in self.files), default=0)


class Play(Kept):
    """A policy on a problem under some limits. Plays are of one version if `key` is equal and their `reads` agree."""

    policy: str
    key: str
    # What the policy may have read: see `RunReads.of_policy`.
    reads: dict[str, str] = {}
    # What the problem may have read, unless an earlier play has it: see `RunReads.of_world`.
    world: dict[str, str] = {}
    # Those of the record's variables that its code names, and whether it may have read any other.
    variables: list[str] = []
    inherits: bool = False
    # For a built policy, a digest like `key`, but of its sources. Two builds of them can differ, in a path or a date.
    recipe: str | None = None
    table: str | None = None
    params: dict[str, Any] = {}
    # Its budget and checkpoint, where the policy has several.
    setting: str | None = None
    candidate: bool = True
    # Its index among the record's problems.
    problem: int = 0


class Form(Kept):
    """What a problem was made of. Paths are from the sweep's folder."""

    settings: str
    files: dict[str, str] = {}
    # Older plans do not say which files are the problem's, so `files` then has all that they fingerprinted.
    is_exact: bool = True


class Record(Kept):
    """A run, or another tool's result. `name` is the run's path from the sweep's folder, as in the ledger."""

    id: str
    name: str
    created: float
    note: str | None = None
    sweep_file: str | None = None
    objective: Literal["max", "min"] | None = None
    failure_score: float | None = None
    scale: Literal["absolute", "relative", "log"] = "absolute"
    # Each problem's name and digest. An imported result does not say what its problem was.
    problems: list[tuple[str | None, str]] = []
    forms: list[Form] = []
    # A digest of each variable that was set and may be a setting.
    variables: dict[str, str] = {}
    plays: list[Play]
    # In a match, the baseline's name. The plays are then its lanes, four for each pair of games.
    opponent: str | None = None
    snapshots: dict[str, Snapshot] = {}
    # False while its scores are still to come.
    finished: bool = True
    # Whether it has scores, which only finished runs on tuning seeds leave.
    scored: bool = False
    # For an imported result, the size and time of its file.
    stamp: str | None = None
    format: int = 1

    @property
    def is_current(self) -> bool:
        return self.format >= RECORD_FORMAT

    @property
    def candidates(self) -> list[str]:
        return list(dict.fromkeys(play.policy for play in self.plays if play.candidate))

    def name_of(self, policy: str) -> str:
        """What commands call one of its policies."""
        return self.name if self.candidates == [policy] else f"{self.name}:{policy}"


@dataclass(frozen=True)
class Version:
    """One policy of a record."""

    record: Record
    policy: str

    @staticmethod
    def of(record: Record, policy: str | None) -> "Version":
        """The policy of that name, or else the record's one candidate."""
        known = list(dict.fromkeys(play.policy for play in record.plays))
        if policy is None and len(record.candidates) == 1:
            return Version(record, record.candidates[0])
        if policy not in known:
            why = "has several candidates" if policy is None else f'has no policy "{policy}"'
            raise BadInput(f"{record.name} {why}. Name one of {listing([f'{record.name}:{name}' for name in known])}.")
        return Version(record, str(policy))

    @property
    def name(self) -> str:
        return self.record.name_of(self.policy)

    @property
    def play(self) -> Play:
        return self.plays[0]

    @property
    def plays(self) -> list[Play]:
        return [play for play in self.record.plays if play.policy == self.policy]

    @property
    def snapshot(self) -> Snapshot:
        snapshot = self.record.snapshots.get(self.play.table or "")
        if not (snapshot and snapshot.files):
            why = "it is another tool's result" if self.record.stamp else "its run did not record which they are"
            raise BadInput(f"{self.name} has no sources: {why}.")
        return snapshot


def score_table(seeds: int, plays: int, problems: int) -> NDArray[np.void]:
    """An empty table with a row for each seed. A failure's score is NaN, and `input` is 0 where it is unknown."""
    columns = [("seed", "i8"), ("score", "f8", (plays,)), ("ms", "f4", (plays,)), ("input", "u8", (problems,))]
    return np.zeros(seeds, columns)


def shared_rows(old: NDArray[np.void], new: NDArray[np.void]) -> tuple[NDArray[np.void], NDArray[np.void]]:
    """Two tables' rows for the seeds that both have, but for those whose input file changed in between."""
    _, ours, theirs = np.intersect1d(old["seed"], new["seed"], return_indices=True)
    before = old["input"][ours]
    after = new["input"][theirs]
    if before.shape != after.shape:
        return old[ours], new[theirs]
    same = ((before == after) | (before == 0) | (after == 0)).all(axis=1)
    return old[ours[same]], new[theirs[same]]


@dataclass(frozen=True)
class History:
    home: Path

    @property
    def folder(self) -> Path:
        return self.home / ".pairsweep" / "history"

    def records(self) -> list[Record]:
        """From the earliest on."""
        return sorted(map(_read_record, self.folder.glob("[!.]*.json")), key=lambda record: (record.created, record.id))

    def record(self, record_id: str) -> Record | None:
        path = self.folder / f"{record_id}.json"
        return _read_record(path) if record_id.isalnum() and path.is_file() else None

    def find(self, name: str) -> Version | None:
        """The newest version of this name: RUN or RUN:POLICY, with or without "runs/"."""
        record_id, _, policy = name.partition(":")
        if record := self.record(record_id):
            return Version.of(record, policy or None)
        for record in reversed(self.records()):
            for spelling in (record.name, record.name.removeprefix("runs/")):
                if os.path.normpath(name) == spelling:
                    return Version.of(record, None)
                if name.startswith(f"{spelling}:"):
                    return Version.of(record, name.removeprefix(f"{spelling}:"))
        return None

    def add(
        self, record: Record, scores: NDArray[np.void] | None = None, metrics: dict[str, NDArray[Any]] | None = None
    ) -> None:
        """Write a record, after its arrays. `metrics` have a row for each problem. Raises OSError."""
        cache_folder(self.home)
        self.folder.mkdir(exist_ok=True)
        if scores is not None:
            np.save(data := io.BytesIO(), scores)
            replace_file(self.folder / f"{record.id}.npy", data.getvalue())
        if metrics:
            # In hexadecimal, since a metric may be called anything.
            named: dict[str, Any] = {f"x{name.encode().hex()}": values for name, values in metrics.items()}
            np.savez_compressed(data := io.BytesIO(), **named)
            replace_file(self.folder / f"{record.id}.npz", data.getvalue())
        replace_file(self.folder / f"{record.id}.json", record.model_dump_json(exclude_defaults=True).encode())

    def scores(self, record: Record) -> NDArray[np.void]:
        path = self.folder / f"{record.id}.npy"
        try:
            return np.load(path)
        except (OSError, ValueError, EOFError):
            raise _damaged(path.with_suffix(".json")) from None

    def metrics(self, record: Record) -> dict[str, NDArray[Any]]:
        with suppress(FileNotFoundError), np.load(self.folder / f"{record.id}.npz") as arrays:
            return {bytes.fromhex(name[1:]).decode(): arrays[name] for name in arrays}
        return {}

    def file(self, digest: str) -> Path:
        return self.folder / "files" / digest

    def content(self, digest: str) -> bytes | None:
        """The file with this SHA-256, if it is kept and whole."""
        return read_if_unchanged(self.file(digest), digest)

    def keep(self, digest: str, content: bytes, mode: int) -> Path:
        """Store a file unless its content is here already, and return the one copy. Raises OSError."""
        path = self.file(digest)
        if self.content(digest) is None:
            cache_folder(self.home)
            path.parent.mkdir(parents=True, exist_ok=True)
            # Read-only, because runs link to it.
            replace_file(path, content, mode=mode & 0o555)
        return path


def read_if_unchanged(path: Path, digest: str) -> bytes | None:
    with suppress(OSError):
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() == digest:
            return content
    return None


def _read_record(path: Path) -> Record:
    try:
        return Record.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        raise _damaged(path) from None


def _damaged(path: Path) -> BadInput:
    return BadInput(f"{path} or its scores are damaged. Delete it: it is made again if its run is still there.")
