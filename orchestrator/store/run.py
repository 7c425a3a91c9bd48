"""A run: its folder, with the plan and the code that it froze."""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.files import replace_file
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
        file = folder.plan
        try:
            keys = json.loads(file.read_bytes())
            if keys["format"] > FORMAT:
                raise BadInput(f"{path} was written by a newer pairsweep (format {keys['format']}). Upgrade.")
            return Run(folder, Plan.model_validate(migrate(keys)))
        except (FileNotFoundError, NotADirectoryError):
            raise BadInput(f"{path} is not a run: it has no plan.json.") from None
        except (ValueError, ValidationError, KeyError, TypeError) as error:
            raise BadInput(f"{file} is damaged: {str(error).splitlines()[0]}") from None

    @property
    def path(self) -> Path:
        return self.folder.path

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
            copy = self.folder.code / name
            files[name] = copy.read_bytes() if copy.is_file() else b""
            if hashlib.sha256(files[name]).hexdigest() != digest:
                raise BadInput(f"{copy} is not the file that the plan froze.")
        job = self.plan.job(files, project or self.project)
        outputs = {read.name for read in stored_reads(self.folder) if read.access == Access.write}
        return replace(job, watched={name: digest for name, digest in job.watched.items() if name not in outputs})


def write_run(folder: RunFolder, plan: Plan, files: dict[str, bytes]) -> Run:
    """Fill a locked folder. The plan comes last, and makes it a run."""
    folder.hide_from_git()
    for name, text in files.items():
        copy = folder.code / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        original = Path(plan.code.project, name)
        replace_file(copy, text, mode=original.stat().st_mode & 0o777 if original.exists() else None)
    folder.rollouts.mkdir(exist_ok=True)
    code = plan.code.model_copy(update={"project_from_run": os.path.relpath(plan.code.project, folder.path.resolve())})
    plan = plan.model_copy(update={"code": code})
    replace_file(folder.plan, plan.model_dump_json(indent=1).encode())
    return Run(folder, plan)
