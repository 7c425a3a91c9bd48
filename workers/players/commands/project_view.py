"""The user's project as programs see it: frozen files as they were, and links to everything else."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from pairsweep.workers.spec.job import Job


class ProjectView:
    def __init__(self, job: Job, scratch: Path) -> None:
        self._job = job
        self._root = root = scratch / "snapshot" / "project"
        folders = {Path(job.folder), *(Path(os.path.normpath(Path(job.folder, x.policy.folder))) for x in job.lanes)}
        folders |= {Path(name).parent for name in job.frozen}
        folders |= {parent for folder in folders for parent in folder.parents}
        for folder in folders:
            (root / folder).mkdir(parents=True, exist_ok=True)
        for name, text in job.frozen.items():
            (root / name).write_bytes(text)
            (root / name).chmod(0o755)
        for folder in folders:
            with suppress(FileNotFoundError, PermissionError):
                for name in set(os.listdir(Path(job.project, folder))) - {"__pycache__", *os.listdir(root / folder)}:
                    os.symlink(Path(job.project, folder, name), root / folder / name)
        self._workdirs: dict[tuple[str, str], Workdir] = {}

    def frozen(self, word: str) -> str:
        """The frozen copy, if this word is the absolute path of a frozen file."""
        name = os.path.relpath(word, self._job.project) if os.path.isabs(word) else None
        return str(self._root / name) if name and name in self._job.frozen else word

    def workdir(self, role: str, folder: str) -> "Workdir":
        """Where programs of one role run, in place of `folder`. It is beside it, so that `..` still works."""
        if (role, folder) not in self._workdirs:
            job = self._job
            place = os.path.normpath(os.path.join(job.folder, folder))
            source = Path(os.path.normpath(self._root / place))

            def shown(entry: Path) -> bool:
                # AtCoder's generators write in/0000.txt, which must not be the user's own.
                if role == "generator" and entry.name == "in":
                    return False
                # Other files are left out, since programs may write them: vis.html, out.txt.
                names = (os.path.normpath(os.path.join(base, entry.name)) for base in (place, job.folder))
                return any(name in job.frozen or name in job.watched for name in names) or os.path.isdir(entry)

            links = {entry.name: str(entry) for entry in source.iterdir() if shown(entry)}
            self._workdirs[role, folder] = Workdir(tempfile.mkdtemp(prefix=f".{role}-", dir=source.parent), links)
        return self._workdirs[role, folder]


class Workdir:
    """A working directory that holds nothing of an earlier rollout."""

    def __init__(self, path: str, links: dict[str, str]) -> None:
        self.path = path
        self._links = links
        self.reset()

    def reset(self) -> None:
        # Any change to its entries moves its time away from zero, so an untouched one costs one call.
        with suppress(FileNotFoundError):
            if os.stat(self.path).st_mtime_ns == 0:
                return
        os.makedirs(self.path, exist_ok=True)
        missing = set(self._links)
        for entry in list(os.scandir(self.path)):
            if entry.name in missing and entry.is_symlink():
                missing.remove(entry.name)
            elif entry.is_dir(follow_symlinks=False):
                shutil.rmtree(entry, ignore_errors=True)
            else:
                os.unlink(entry)
        for name in missing:
            os.symlink(self._links[name], os.path.join(self.path, name))
        os.utime(self.path, ns=(0, 0))

    def written(self) -> list[str]:
        return [entry.path for entry in os.scandir(self.path) if entry.is_file(follow_symlinks=False)]
