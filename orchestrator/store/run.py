"""A run: its folder, with the plan and the code that it froze."""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.files import replace_file, retrying_stale
from pairsweep.orchestrator.plan.model import FORMAT, Plan
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.migrations import migrate
from pairsweep.orchestrator.store.reads import stored_reads
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.reads import Access


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    plan: Plan

    @staticmethod
    def open(path: Path) -> "Run":
        folder = RunFolder(path)
        try:
            return Run(folder, parse_plan(retrying_stale(folder.plan.read_bytes), str(path)))
        except (FileNotFoundError, NotADirectoryError):
            hint = " If it is a mirror, `pairsweep fetch` it first." if ":/" in str(path) else ""
            raise BadInput(f"{path} is not a run: it has no plan.json.{hint}") from None

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def project(self) -> Path:
        """Where the user's files are now: beside the run as they were, or else where they were."""
        code = self.plan.code
        moved = Path(os.path.normpath(self.path.resolve() / code.project_from_run))
        return moved if is_project_of(self.plan, moved) else Path(code.project)

    @property
    def home(self) -> Path:
        """Where the sweep's folder is now."""
        return Path(os.path.normpath(self.project / self.plan.code.folder))

    def job(self, project: Path | None = None) -> Job:
        files = {}
        for name, digest in self.plan.code.frozen.items():
            copy = self.folder.code / name
            files[name] = copy.read_bytes() if copy.is_file() else b""
            if hashlib.sha256(files[name]).hexdigest() != digest:
                raise BadInput(f"{copy} is not the file that the plan froze.")
        job = self.plan.job(files, project or self.project)
        outputs = {read.name for read in stored_reads(self.folder) if read.access == Access.write}
        watched = {name: digest for name, digest in job.watched.items() if name not in outputs}
        return replace(job, watched=watched)


def parse_plan(text: bytes, run: str) -> Plan:
    """Read a plan of any format so far. `run` is what messages call its run."""
    try:
        keys = json.loads(text)
        if keys["format"] > FORMAT:
            raise BadInput(f"{run} was written by a newer pairsweep (format {keys['format']}). Upgrade.")
        return Plan.model_validate(migrate(keys))
    except (ValueError, ValidationError, KeyError, TypeError) as error:
        raise BadInput(f"{os.path.join(run, 'plan.json')} is damaged: {str(error).splitlines()[0]}") from None


def is_project_of(plan: Plan, folder: Path) -> bool:
    """Whether a folder looks like the one that a plan was made from."""
    code = plan.code
    # A fresh copy of the project lacks what was built or checked out.
    sources = (name for name in code.frozen if name not in code.built and ".pairsweep" not in Path(name).parts)
    witness = next(sources, None) or os.path.join(code.folder, plan.sweep_file or "")
    return os.path.exists(folder / witness)


def project_around(plan: Plan, home: Path) -> Path:
    """Where a plan's project is, if its sweep's folder is `home`."""
    return home.resolve().joinpath(*[".."] * len(Path(plan.code.folder).parts)).resolve()


def write_plan(folder: RunFolder, plan: Plan, project: Path) -> Run:
    """Write the plan of a locked folder, with the way from there to the user's files."""
    code = plan.code.model_copy(update={"project_from_run": os.path.relpath(project, folder.path.resolve())})
    plan = plan.model_copy(update={"code": code})
    replace_file(folder.plan, plan.model_dump_json(indent=1).encode())
    return Run(folder, plan)


def write_run(folder: RunFolder, plan: Plan, files: dict[str, bytes]) -> Run:
    """Fill a locked folder. The plan comes last, and makes it a run."""
    folder.hide_from_git()
    for name, text in files.items():
        copy = folder.code / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        original = Path(plan.code.project, name)
        replace_file(copy, text, mode=original.stat().st_mode & 0o777 if original.exists() else None)
    folder.rollouts.mkdir(exist_ok=True)
    return write_plan(folder, plan, Path(plan.code.project))
