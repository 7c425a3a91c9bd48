"""A run's folder: its plan, its frozen code, and the lock that its one driver holds."""

import fcntl
import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.plan.model import FORMAT, Plan
from pairsweep.orchestrator.store.files import replace_file
from pairsweep.workers.spec.job import Job

LOCK = "driver.lock"
# What a driver that was killed before it wrote its plan can leave behind.
_UNFINISHED = {LOCK, "code", "rollouts", ".gitignore", ".plan.json.partial"}


@dataclass(frozen=True)
class Run:
    """`path` is as the user gave it, so that printed commands can be pasted."""

    path: Path
    plan: Plan

    @staticmethod
    def open(path: Path) -> "Run":
        file = path / "plan.json"
        try:
            keys = json.loads(file.read_bytes())
            if keys["format"] > FORMAT:
                raise BadInput(f"{path} was written by a newer pairsweep (format {keys['format']}). Upgrade.")
            return Run(path, Plan.model_validate(keys))
        except (FileNotFoundError, NotADirectoryError):
            raise BadInput(f"{path} is not a run: it has no plan.json.") from None
        except (ValueError, ValidationError, KeyError, TypeError) as error:
            raise BadInput(f"{file} is damaged: {str(error).splitlines()[0]}") from None

    @property
    def rollouts(self) -> Path:
        return self.path / "rollouts"

    @property
    def project(self) -> Path:
        """Where the user's files are now: beside the run as they were, or else where they were."""
        code = self.plan.code
        moved = Path(os.path.normpath(self.path.resolve() / code.project_from_run))
        witness = next(iter(code.frozen), None) or os.path.join(code.folder, self.plan.sweep_file or "")
        return moved if (moved / witness).exists() else Path(code.project)

    @property
    def home(self) -> Path:
        """Where the sweep's folder is now."""
        return Path(os.path.normpath(self.project / self.plan.code.folder))

    def job(self, project: Path | None = None) -> Job:
        files = {}
        for name, digest in self.plan.code.frozen.items():
            copy = self.path / "code" / name
            files[name] = copy.read_bytes() if copy.is_file() else b""
            if hashlib.sha256(files[name]).hexdigest() != digest:
                raise BadInput(f"{copy} is not the file that the plan froze.")
        return self.plan.job(files, project or self.project)

    def has_driver(self) -> bool:
        try:
            with open(self.path / LOCK, "rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False


@contextmanager
def driver_lock(path: Path) -> Iterator[None]:
    """The system releases this lock however its process ends."""
    with open(path / LOCK, "ab") as lock:
        # `has_driver` holds it for an instant, so one refusal proves nothing.
        for tries_left in reversed(range(10)):
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if not tries_left:
                    raise BadInput(f"another driver is already running {path}.") from None
                time.sleep(0.03)
        yield


def refuse_to_overwrite(path: Path) -> None:
    if (path / "plan.json").exists():
        raise BadInput(f"{path} already holds a run. `pairsweep resume` continues it; --out names another.")
    if path.exists():
        names = set(os.listdir(path)) - {"lost+found"} if path.is_dir() else {path.name}
        if names and not (LOCK in names and names <= _UNFINISHED):
            raise BadInput(f"{path} exists and is not an empty folder. Choose another --out.")


def next_run_folder(home: Path, sweep_file: str | None) -> Path:
    """Make runs/NAME-N in the sweep's folder, with the next free N."""
    name = Path(sweep_file).stem if sweep_file else "compare"
    name = (home.name or name) if name == "sweep" else name
    runs = home / "runs"
    runs.mkdir(exist_ok=True)
    taken = (re.fullmatch(rf"{re.escape(name)}-(\d+)", other) for other in os.listdir(runs))
    path = runs / f"{name}-{max((int(match[1]) for match in taken if match), default=0) + 1}"
    try:
        path.mkdir()
    except FileExistsError:  # another driver was quicker
        return next_run_folder(home, sweep_file)
    (path / LOCK).touch()
    (path / ".gitignore").write_text("*\n")
    return Path(os.path.relpath(path)) if path.is_relative_to(Path.cwd()) else path


@contextmanager
def removed_on_failure(path: Path) -> Iterator[None]:
    """For a locked folder that `refuse_to_overwrite` has passed, and so holds nothing of the user's."""
    try:
        yield
    except BaseException:
        for name in _UNFINISHED | {"plan.json"}:
            shutil.rmtree(path / name, ignore_errors=True)
            (path / name).unlink(missing_ok=True)
        with suppress(OSError):
            path.rmdir()
        raise


def write_run(path: Path, plan: Plan, files: dict[str, bytes]) -> Run:
    """Fill a locked folder. The plan comes last, and makes it a run."""
    for name, text in files.items():
        copy = path / "code" / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        replace_file(copy, text)
    (path / "rollouts").mkdir(exist_ok=True)
    code = plan.code.model_copy(update={"project_from_run": os.path.relpath(plan.code.project, path.resolve())})
    plan = plan.model_copy(update={"code": code})
    replace_file(path / "plan.json", plan.model_dump_json(indent=1).encode())
    return Run(path, plan)
