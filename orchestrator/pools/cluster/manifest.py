"""Which of the user's files a sweep takes to other machines."""

import glob
import os
import stat
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.sweep.exclusions import Exclusions
from pairsweep.workers.spec.reads import within
from pairsweep.workers.spec.secrets import has_secret_name, holds_key
from pairsweep.workers.spec.targets import revision_root, target_file

MAX_BYTES = 20 * 10**9
MAX_FILES = 1_000_000
UNUSED = {".git", ".hg", ".svn", "__pycache__", "node_modules", ".mypy_cache", ".ruff_cache", ".pytest_cache"}
# Folders that are only unused inside another: pairsweep's own stores, and Cargo's intermediate files.
_UNUSED_IN_STORE = {"revisions", "site-packages", "history", "newest"}
_UNUSED_IN_CARGO = {"deps", "incremental", "build", ".fingerprint"}


@dataclass
class Manifest:
    """Absolute paths, as policies would spell them: links are not resolved."""

    sizes: dict[str, int] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    secrets: set[str] = field(default_factory=set)
    total: int = 0

    def describe(self, home: Path) -> str:
        text = f"Shipping {len(self.sizes):,} files ({self.total / 1e6:,.1f} MB)"
        names = sorted(os.path.relpath(path, home) for path in self.secrets)
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        return f"{text}, without these secrets: {', '.join(names[:5])}{more}" if names else text


def list_files(plan: Plan, project: Path, site: str | None = None) -> Manifest:
    """The sweep's folder, each policy's, and all that the plan fingerprinted. Raises `BadInput` past the limits."""
    lister = _Lister(plan, project)
    try:
        for name in (*plan.code.frozen, *plan.code.watched):
            if (project / name).exists():  # a build's product may be only in the run's copy
                lister.add_file(os.path.normpath(project / name))
        for root in sorted(_roots(plan, project)):
            lister.add_folder(root)
        if site:
            for path in Path(site).rglob("*"):
                if path.is_file():
                    lister.count(str(path), path.stat().st_size)
    except OSError as error:
        raise BadInput(f"cannot ship {error.filename}: {error.strerror}. List it under `exclude`.") from None
    return lister.manifest


def refuse_needed_secrets(plan: Plan, project: Path, manifest: Manifest) -> None:
    """Raise `BadInput` if a policy depends on a secret. One that a pattern in `files` swept up just stays behind."""
    home = os.path.normpath(project / plan.code.folder)
    swept = {
        os.path.normpath(os.path.join(home, match))
        for pattern in plan.sweep.files
        for match in glob.glob(pattern, root_dir=home, recursive=True)
    }
    for path in (os.path.normpath(project / name) for name in plan.code.watched):
        if path in manifest.secrets and not within(path, swept):
            raise BadInput(
                f"the sweep depends on {os.path.relpath(path, home)}, which looks like a secret and is not shipped. "
                "If it may leave this machine, name it exactly under `files`."
            )


def _roots(plan: Plan, project: Path) -> set[str]:
    home = project / plan.code.folder
    roots = {home}
    for policy in plan.tasks.policies:
        file = target_file(policy.target) if policy.traits.imports_python else None
        roots |= {home / policy.folder, (home / policy.folder / (file or "_")).parent}
        if policy.commit:
            roots.add(home / revision_root(policy))
    for problem in plan.tasks.problems:
        files = map(target_file, problem.targets)
        roots |= {(home / file).parent for file in files if file}
    # A package may open data that lies beside its modules.
    roots |= {(project / name).parent for name in plan.code.frozen if name.endswith("/__init__.py")}
    return set(map(os.path.normpath, roots))


class _Lister:
    def __init__(self, plan: Plan, project: Path) -> None:
        self.manifest = Manifest()
        self._home = os.path.normpath(project / plan.code.folder)
        self._real_home = os.path.realpath(self._home)
        self._excluded = Exclusions(plan.sweep.exclude, self._home)
        # Naming a file exactly is how a user says that it is no secret.
        self._named = {os.path.normpath(os.path.join(self._home, name)) for name in plan.sweep.files}

    def add_file(self, path: str, is_link: bool = True) -> None:
        if path in self.manifest.sizes:
            return
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return
        if path not in self._named and (self._is_secret(path, is_link) or holds_key(path, status.st_size)):
            self.manifest.secrets.add(path)
        else:
            self.count(path, status.st_size)

    def add_folder(self, folder: str, above: tuple[str, ...] = ()) -> None:
        real = os.path.realpath(folder)
        # A link to a folder above itself would never end.
        if folder in self.manifest.folders or any(PurePath(other).is_relative_to(real) for other in above):
            return
        self.manifest.folders.add(folder)
        for entry in self._wanted(folder, real):
            if not entry.is_dir():
                if os.path.exists(entry):
                    self.add_file(entry.path, entry.is_symlink() or real != folder)
            elif _is_environment_or_run(Path(entry)):
                continue
            elif self._is_secret(os.path.join(entry.path, "_"), True):
                self.manifest.secrets.add(entry.path)
            else:
                self.add_folder(entry.path, (*above, real))

    def count(self, path: str, size: int) -> None:
        manifest = self.manifest
        manifest.sizes[path] = size
        manifest.total += size
        if manifest.total > MAX_BYTES or len(manifest.sizes) > MAX_FILES:
            shares: Counter[str] = Counter()
            for other, its_size in manifest.sizes.items():
                shares[PurePath(os.path.relpath(other, self._home)).parts[0]] += its_size + MAX_BYTES // MAX_FILES
            raise BadInput(
                f"there is too much to ship from {self._home}: the limit is {MAX_BYTES // 10**9} GB and "
                f'{MAX_FILES:,} files. If the sweep does not need it, add exclude = ["{shares.most_common()[0][0]}"].'
            )

    def _wanted(self, folder: str, real: str) -> Iterator[os.DirEntry[str]]:
        unused = set(UNUSED)
        place = Path(folder)
        if place.name == ".pairsweep":
            unused |= _UNUSED_IN_STORE
        if (place.parent / ".rustc_info.json").is_file():
            unused |= _UNUSED_IN_CARGO
        # The dot files of a home folder are settings and credentials.
        is_users_home = real == os.path.realpath(Path.home())
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name in unused or (entry.is_symlink() and ".git" in PurePath(os.path.realpath(entry)).parts):
                continue
            if is_users_home and entry.name.startswith(".") and entry.name != ".pairsweep":
                continue
            if entry.path not in self._excluded:
                yield entry

    def _is_secret(self, path: str, is_link: bool) -> bool:
        if has_secret_name(PurePath(os.path.relpath(path, self._home))):
            return True
        return is_link and has_secret_name(PurePath(os.path.relpath(os.path.realpath(path), self._real_home)))


def _is_environment_or_run(folder: Path) -> bool:
    return RunFolder(folder).is_ours() or (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
