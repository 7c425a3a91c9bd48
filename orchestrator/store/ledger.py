"""The ledger: a line for each look at some seeds, one for its result, and some for a match's games.

Lines are only ever added, and neither their order nor repeats matter, so two ledgers merge as a union. Git can
take a tracked file back, so a repository keeps a spare copy in its `.git` folder, and the ledger is the union of both.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError
from pydantic_core import from_json

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.plan.seeds import Spans

LEDGER = "pairsweep.ledger.jsonl"
_CONFLICT = (b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")


class Line(BaseModel):
    # Keys that a later version adds are ignored.
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")


class Entry(Line):
    """A look, written before its first rollout. `id` is its plan's."""

    event: Literal["look"] = "look"
    id: str
    time: AwareDatetime
    run: str
    sweep: str | None = None
    seed_set: str
    seeds: Spans
    holdout: Literal["fresh", "spent"] | None = None
    baseline: str
    # The first few, of `candidate_count`.
    candidates: list[str]
    candidate_count: int
    # Whether the same plan should give the same scores again.
    repeatable: bool
    # The version of the lanes' identities behind the digests below.
    identity: int = 1
    # Of all that decides the scores and the verdict.
    plan: str
    # Of the baseline's and the candidates' identities.
    code: str
    # Of the problems before any seed set's params, and of how their scores are compared.
    setting: str
    # Of the seed set's params.
    shift: str
    # Of the simulated problems' identities.
    problems: str
    # What its problems go by: Gymnasium ids, the user's own worlds and programs, and failing those its sources.
    registered: list[str] = []
    worlds: list[str]
    marks: list[str]
    # The Gymnasium ids that its problems name, also as a param. None unless all name one.
    tasks: list[str] | None = None
    # For a holdout with shifted forms: the `shift` of each, and a digest of the plan but for its shift.
    forms: list[str] | None = None
    unshifted: str | None = None


class Lead(Line):
    """A candidate's mean difference from the baseline. `key` stands for the code of both, and the budget."""

    key: str
    candidate: str
    budget: str | None = None
    means: tuple[float | None, float | None]
    value: float
    interval: tuple[float, float] | None = None


class Outcome(Line):
    """How a look ended. `scores` is a digest of every score, and is only taken of a holdout."""

    event: Literal["result"] = "result"
    id: str
    time: AwareDatetime
    verdict: str
    holdout: Literal["fresh", "spent"] | None = None
    scores: str | None = None
    leads: list[Lead] = []


class Games(Line):
    """Games that a match's look has played: a mark of fixed length for each reading of each, joined."""

    event: Literal["games"] = "games"
    id: str
    marks: str


@dataclass
class Ledger:
    """Looks from the earliest on, and their outcomes and the marks of their games by id."""

    entries: list[Entry] = field(default_factory=list)
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    games: dict[str, list[str]] = field(default_factory=dict)

    def entry(self, plan_id: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.id == plan_id), None)


def read_ledger(home: Path) -> Ledger:
    return _parse({path: _read(path) for path in (home / LEDGER, *_spare_copy(home))})


def ledger_text(home: Path) -> bytes:
    """The ledger's file, as `merge_ledger` takes it."""
    return _read(home / LEDGER)


def _read(path: Path) -> bytes:
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}.") from None


def _spare_copy(home: Path) -> list[Path]:
    """Where the repository around `home`, if there is one, keeps the spare copy. Its worktrees share it."""
    home = home.resolve()
    for top in (home, *home.parents):
        folder = top / ".git"
        with suppress(OSError):
            if folder.is_file():  # a worktree or a submodule
                folder = top / os.fsdecode(folder.read_bytes()).removeprefix("gitdir:").strip()
            if (folder / "commondir").is_file():
                folder /= os.fsdecode((folder / "commondir").read_bytes()).strip()
            if (folder / "HEAD").is_file():
                return [folder / "pairsweep" / home.relative_to(top) / LEDGER]
    return []


@contextmanager
def appending(home: Path) -> Iterator[tuple[Ledger, list[Line]]]:
    """Yield the ledger, and a list for the lines to add. Nobody else reads or writes in between. Raises OSError."""
    with _with_spare_copy(home) as (ledger, added):
        lines: list[Line] = []
        yield ledger, lines
        added += [line.model_dump_json(exclude_none=True).encode() for line in lines]


def append_line(home: Path, line: Line) -> None:
    """Add a line without reading the ledger, which may be long. Raises OSError."""
    text = line.model_dump_json(exclude_none=True).encode()
    with _locked(home / LEDGER) as file:
        _append(file, [text])
    for path in _spare_copy(home):
        with suppress(OSError), _locked(path) as file:
            _append(file, [text])


def merge_ledger(other: bytes, home: Path) -> None:
    """Add the lines of another ledger that this one lacks. No look of either side may be forgotten."""
    with _with_spare_copy(home) as (_, added):
        added += _lines(other)


@contextmanager
def _with_spare_copy(home: Path) -> Iterator[tuple[Ledger, list[bytes]]]:
    """Yield the ledger and a list for new lines. Afterwards both copies have every line."""
    with ExitStack() as held:
        copies = [held.enter_context(_exclusively(home / LEDGER))]
        texts = {home / LEDGER: copies[0][0]}
        for path in _spare_copy(home):
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                copies.append(held.enter_context(_exclusively(path)))
                texts[path] = copies[-1][0]
            except OSError:  # git cannot change a read-only repository either
                texts[path] = _read(path)
        new: list[bytes] = []
        yield _parse(texts), new
        every = dict.fromkeys([*_lines(b"\n".join(texts.values())), *new])
        for data, added in copies:
            known = set(_lines(data))
            added += [line for line in every if line not in known]


def _lines(data: bytes) -> list[bytes]:
    return list(filter(None, map(_bare, data.splitlines())))


def _bare(line: bytes) -> bytes:
    # Files that were joined can have a byte order mark on any line.
    return line.removeprefix(b"\xef\xbb\xbf").strip()


@contextmanager
def _locked(path: Path) -> Iterator[BinaryIO]:
    with open(path, "a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


@contextmanager
def _exclusively(path: Path) -> Iterator[tuple[bytes, list[bytes]]]:
    with _locked(path) as file:
        file.seek(0)
        added: list[bytes] = []
        yield file.read(), added
        if added:
            _append(file, added)


def _append(file: BinaryIO, lines: list[bytes]) -> None:
    number = file.fileno()
    size = os.fstat(number).st_size
    data = b"\n".join(lines) + b"\n"
    if size and os.pread(number, 1, size - 1) != b"\n":
        data = b"\n" + data
    try:
        while data:
            data = data[os.write(number, data) :]
        os.fsync(number)
    except OSError:  # a full disk must not leave half a line
        os.ftruncate(number, size)
        raise


def _distinct_lines(texts: dict[Path, bytes]) -> Iterator[tuple[Path, int, bytes]]:
    seen = {b""}
    for path, data in texts.items():
        for number, line in enumerate(map(_bare, data.splitlines()), 1):
            if line not in seen:
                seen.add(line)
                yield path, number, line


def _parse(texts: dict[Path, bytes]) -> Ledger:
    entries: dict[str, Entry] = {}
    outcomes: list[Outcome] = []
    games: dict[str, list[str]] = {}
    for path, number, line in _distinct_lines(texts):
        if line.startswith(_CONFLICT):
            raise BadInput(
                f"{path}, line {number}: a git conflict marker. Delete the marker lines and keep both sides.\n"
                f'The line "{LEDGER} merge=union" in .gitattributes makes git do that.'
            )
        try:
            keys = from_json(line)
            if keys["event"] == "look":
                entry = Entry.model_validate(keys)
                entries[entry.id] = entry
            elif keys["event"] == "result":
                outcomes.append(Outcome.model_validate(keys))
            elif keys["event"] == "games":
                played = Games.model_validate(keys)
                games.setdefault(played.id, []).append(played.marks)
        except (ValueError, ValidationError, KeyError, TypeError):
            raise BadInput(
                f"{path}, line {number} is damaged. Restore it, as from git. Deleting it forgets a look at some seeds."
            ) from None
    ledger = Ledger(sorted(entries.values(), key=lambda entry: (entry.time, entry.id)), games=games)
    for outcome in sorted(outcomes, key=lambda outcome: outcome.time):
        # A later line about the same look only adds leads.
        first = ledger.outcomes.setdefault(outcome.id, outcome)
        if first is not outcome:
            ledger.outcomes[outcome.id] = first.model_copy(update={"leads": first.leads + outcome.leads})
    return ledger
