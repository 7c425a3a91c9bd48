"""The files of a run's folder. Nothing else knows their names."""

import fcntl
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from pairsweep.orchestrator.errors import BadInput

if TYPE_CHECKING:
    import pyarrow as pa

    from pairsweep.orchestrator.store.partitions import Committer

_PLAN = "plan.json"
_LOCK = "driver.lock"
_STATUS = "status.json"
_MIRROR = "mirror.txt"
_INCOMING = ".incoming.partial"
# What a driver that was killed before it wrote its plan can leave behind.
_UNFINISHED = {_LOCK, "code", "rollouts", ".gitignore", f".{_PLAN}.partial", _MIRROR, _INCOMING}


@dataclass(frozen=True)
class RunFolder:
    """A folder that holds a run, or will. `path` is as the user gave it, so that printed commands can be pasted."""

    path: Path
    # In a tuning run, the round whose rows are meant, counted from 1.
    round: int | None = None

    @staticmethod
    def make_next(home: Path, sweep_file: str | None) -> "RunFolder":
        """Make runs/NAME-N in the sweep's folder. N is higher than any before, even of runs that were deleted."""
        # Imported here, since it loads pydantic and numpy, and `--help` imports this module.
        from pairsweep.orchestrator.store.ledger import read_ledger

        name = Path(sweep_file).stem if sweep_file else "compare"
        if name == "sweep" and home.name:
            name = home.name
        runs = home / "runs"
        runs.mkdir(exist_ok=True)
        earlier = [entry.run.removeprefix("runs/") for entry in read_ledger(home).entries]
        taken = (re.fullmatch(rf"{re.escape(name)}-(\d+)", other) for other in [*os.listdir(runs), *earlier])
        path = runs / f"{name}-{max((int(match[1]) for match in taken if match), default=0) + 1}"
        try:
            path.mkdir()
        except FileExistsError:  # another driver was quicker
            return RunFolder.make_next(home, sweep_file)
        (path / _LOCK).touch()
        RunFolder(path).hide_from_git()
        return RunFolder(Path(os.path.relpath(path)) if path.is_relative_to(Path.cwd()) else path)

    @staticmethod
    def find(place: Path) -> list["RunFolder"]:
        """The runs that `place` is, or holds directly."""
        plans = [place / _PLAN, *place.glob(f"*/{_PLAN}")]
        return [RunFolder(plan.parent) for plan in plans if plan.is_file()]

    @property
    def plan(self) -> Path:
        return self.path / _PLAN

    @property
    def code(self) -> Path:
        return self.path / "code"

    @property
    def rollouts(self) -> Path:
        return self.path / "rollouts" / (f"round-{self.round:03}" if self.round else "")

    @property
    def round_file(self) -> Path:
        """This round's candidates and seeds, written before its first rollout."""
        return self.path / "rounds" / f"{self.round:03}.json"

    def rounds(self) -> list["RunFolder"]:
        """The rounds that a tuning run has begun."""
        folders = (RunFolder(self.path, number) for number in count(1))
        return list(takewhile(lambda folder: folder.round_file.exists(), folders))

    @property
    def rechecks(self) -> Path:
        """The rows of reused rollouts that were played again. They count for nothing but that check."""
        return self.path / "rechecks"

    @property
    def altered(self) -> Path:
        """In a run that played earlier versions, this file says which did not repeat their stored scores."""
        return self.path / "altered.json"

    @property
    def reads(self) -> Path:
        return self.path / "reads.jsonl"

    @property
    def journals(self) -> Path:
        """While a driver runs, its slots' notes of what policies touch."""
        return self.path / ".journals.partial"

    @property
    def replays(self) -> Path:
        return self.path / "replays"

    @property
    def status(self) -> Path:
        return self.path / _STATUS

    @property
    def submission(self) -> Path:
        """In a run that `submit` sent away, this file says where to."""
        return self.path / "submitted.json"

    @property
    def driver_log(self) -> Path:
        """What a submitted run's driver printed."""
        return self.path / "driver.log"

    @property
    def slurm_job(self) -> Path:
        """In a run that was submitted to Slurm, this file says what its job asks for."""
        return self.path / "slurm.json"

    @property
    def mirror_url(self) -> Path:
        """In a run that has a mirror, this file says where."""
        return self.path / _MIRROR

    @property
    def incoming(self) -> Path:
        """Where a mirror's files wait until all have arrived."""
        return self.path / _INCOMING

    def lasting_files(self) -> list[str]:
        """The names, from this folder, of the files that make up the run, rather than tell how it is being driven."""
        passing = (self.status, self.submission, self.driver_log, self.slurm_job, self.mirror_url, self.replays)
        left_out = {_LOCK, *(path.name for path in passing)}
        tops = [top for top in self.path.iterdir() if top.name not in left_out and not top.match(".*.partial")]
        files = [file for top in tops for file in (top, *top.rglob("*")) if not file.match(".*.partial")]
        return sorted(str(file.relative_to(self.path)) for file in files if file.is_file())

    def holds_rows(self, name: str) -> bool:
        """Whether one of the `lasting_files` is a file of committed rows."""
        return any(map((self.path / name).is_relative_to, (self.rollouts, self.rechecks)))

    def hide_from_git(self) -> None:
        (self.path / ".gitignore").write_text("*\n")

    def holds_run(self) -> bool:
        return self.plan.exists()

    def is_ours(self) -> bool:
        """Whether it is a run, or is about to become one, and so holds none of the user's files."""
        return (self.path / _LOCK).exists() or (self.holds_run() and self.rollouts.exists())

    def read_rows(self, columns: Sequence[str] | None = None) -> Iterator["pa.RecordBatch"]:
        """Every committed row once, in no particular order. Safe during a run."""
        # Arrow loads slowly, and a run starts its hosts before it needs it.
        from pairsweep.orchestrator.store.partitions import read_rows

        return read_rows(self.rollouts, columns)

    def count_rows(self) -> int:
        """The committed rows, with those of every round and of rechecks."""
        from pairsweep.orchestrator.store.partitions import read_rows

        folders = [self.rollouts, self.rechecks, *(one.rollouts for one in self.rounds())]
        return sum(len(rows) for folder in folders for rows in read_rows(folder, ["seed"]))

    def committer(self) -> "Committer":
        """The one way to add rows. The caller holds the lock."""
        from pairsweep.orchestrator.store.partitions import Committer

        return Committer(self.rollouts)

    def link_into(self, destination: Path) -> None:
        """Hard-link what lasts of the run, so that nothing changes or vanishes while it is being copied."""
        passing = shutil.ignore_patterns(".*.partial", _LOCK, _STATUS)
        shutil.copytree(self.path, destination, ignore=passing, copy_function=os.link)

    def has_driver(self) -> bool:
        try:
            with open(self.path / _LOCK, "rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the folder's one driver. The system releases this lock however the process ends."""
        with open(self.path / _LOCK, "ab") as lock:
            # `has_driver` holds it for an instant, so one refusal proves nothing.
            for tries_left in reversed(range(10)):
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if not tries_left:
                        raise BadInput(f"another driver is already running {self.path}.") from None
                    time.sleep(0.03)
            yield

    def refuse_to_overwrite(self) -> None:
        path = self.path
        if self.holds_run():
            raise BadInput(f"{path} already holds a run. `pairsweep resume` continues it; --out names another.")
        if path.exists():
            names = set(os.listdir(path)) - {"lost+found"} if path.is_dir() else {path.name}
            if names and not (_LOCK in names and names <= _UNFINISHED):
                raise BadInput(f"{path} exists and is not an empty folder. Choose another --out.")

    @contextmanager
    def removed_on_failure(self) -> Iterator[None]:
        """Remove the folder if the block raises. It must be locked, and have passed `refuse_to_overwrite`."""
        try:
            yield
        except BaseException:
            for name in _UNFINISHED | {_PLAN}:
                shutil.rmtree(self.path / name, ignore_errors=True)
                (self.path / name).unlink(missing_ok=True)
            with suppress(OSError):
                self.path.rmdir()
            raise
