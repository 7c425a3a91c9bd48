"""Policies from git revisions, exported and built under `.pairsweep/revisions` without touching the working tree."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.git import GitRefusal, ask_git, commit_of, git, shallow_advice
from pairsweep.orchestrator.freeze.programs.builds import build, is_made_folder
from pairsweep.orchestrator.freeze.programs.named_files import SCRIPT_SUFFIXES
from pairsweep.orchestrator.freeze.programs.previous import previous_version
from pairsweep.orchestrator.freeze.programs.sources import UNITS
from pairsweep.orchestrator.freeze.programs.toolchain import toolchain_digest
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.store.cache import cache_folder, exclusively
from pairsweep.workers.spec.job import Policy
from pairsweep.workers.spec.text import one_line

MAX_UNTRACKED = 50_000
# A folder with more entries is data, and is linked whole.
_LARGE_FOLDER = 1000
# Untracked files that are today's code, or were made from it, and so must not reach an old revision.
_OTHER_CODE = ".pyc .pyd .so .dylib .dll .o .a .obj .rlib .out .exe .class .wasm"
CODE_SUFFIXES = (*UNITS, *SCRIPT_SUFFIXES, *_OTHER_CODE.split())


def check_out(policy: Policy, rev: str, home: Path, files: Sequence[str] = ()) -> Policy:
    """The policy as it was at `rev`, built. `files` are the sweep's, which count for `rev = "auto"`."""
    # A submitted sweep comes without its repository, and with its revisions exported.
    if (pinned := home / ".pairsweep/revisions/pinned.json").is_file():
        policy = replace(policy, **json.loads(pinned.read_bytes())[policy.name])
        with exclusively(cache_folder(home) / "build.lock"):
            build(policy.build, home / policy.folder, policy.place)
        return policy
    try:
        top = Path(ask_git(home, "rev-parse", "--show-toplevel"))
        name, commit = _resolve(policy, rev, home, files)
        folder = _exported(policy, name, commit, top, home)
    except GitRefusal as refusal:
        raise BadInput(
            f'{policy.place}: cannot take rev = "{rev}" from a repository around {home}. {refusal}'
        ) from None
    return replace(policy, folder=os.path.relpath(folder, home), commit=commit)


def _resolve(policy: Policy, rev: str, home: Path, files: Sequence[str]) -> tuple[str, str]:
    """Tell the user which commit `rev` is. Returns a name for it, and its hash."""
    why = ""
    if rev == "auto":
        rev = previous_version(policy, home, files) if commit_of("HEAD", home) else "HEAD"
        why = "" if rev == "HEAD" else ", the last version that differs from the working tree's"
    if not (commit := commit_of(rev, home)):
        advice = shallow_advice(home) or "`git log --oneline` and `git tag` list them."
        raise BadInput(f'{policy.place}: git knows no commit "{rev}". {advice}')
    subject = ask_git(home, "log", "-1", "--no-show-signature", "--format=%s", commit)
    which = f"{commit[:7]} {subject[:50]}"
    if policy.name != rev and not commit.startswith(rev):
        which = f"{rev} ({which})"
    notice(one_line(f"{policy.name} is {which}{why}"))
    return rev, commit


def _exported(policy: Policy, rev: str, commit: str, top: Path, home: Path) -> Path:
    """Export and build a commit, unless this toolchain already has. Returns the sweep's folder in it."""
    root = cache_folder(home) / "revisions" / f"{commit[:12]}-{toolchain_digest(policy.build, home)}"
    workspace = _cargo_workspace(top) if policy.build else top
    repository = root / top.relative_to(workspace)
    folder = repository / os.path.relpath(home.resolve(), top)
    finished = root.with_suffix(".built")
    root.parent.mkdir(exist_ok=True)
    with exclusively(root.with_suffix(".lock")):
        # Builds embed their path, so they happen in place, and a mark tells a whole one from a killed one.
        if not (finished.exists() and root.exists()):
            finished.unlink(missing_ok=True)
            shutil.rmtree(root, ignore_errors=True)
            _export(top, commit, repository)
            folder.mkdir(parents=True, exist_ok=True)
            with _surroundings(workspace, top, root):
                build(policy.build, folder, f"{policy.place} at {rev} (only committed files)")
            finished.touch()
        _link_untracked(top, repository)
    return folder


def _cargo_workspace(top: Path) -> Path:
    """The Cargo workspace above a repository that is one of its members, or else the repository."""
    if (top / "Cargo.toml").is_file():
        for folder in (top, *top.parents):
            with suppress(OSError):
                if re.search(rb"(?m)^\s*\[workspace[.\]]", (folder / "Cargo.toml").read_bytes()):
                    return folder
    return top


@contextmanager
def _surroundings(workspace: Path, top: Path, root: Path) -> Iterator[None]:
    """Put the rest of the workspace around an export for a while, so that it builds into a `target` of its own."""
    links = []
    for folder in (folder for folder in top.parents if folder.is_relative_to(workspace)):
        for entry in folder.iterdir():
            place = root / entry.relative_to(workspace)
            if entry.name in ("Cargo.toml", "Cargo.lock"):
                shutil.copyfile(entry, place)
            elif entry.is_dir() and entry.name != "target" and not place.exists():
                place.symlink_to(entry)
                links.append(place)
    yield
    for link in links:
        link.unlink()


def _export(repository: Path, commit: str, root: Path) -> None:
    # Unlike `git archive`, an index of our own keeps export-ignore files and applies filters such as LFS.
    with tempfile.TemporaryDirectory() as scratch:
        index = os.path.join(scratch, "index")
        for step in (("read-tree", commit), ("checkout-index", "--all", f"--prefix={root}/")):
            ask_git(repository, "-c", "core.sparseCheckout=false", *step, index=index)
        entries = ask_git(repository, "ls-files", "--stage", "-z", index=index)
    for entry in entries.split("\0"):
        fields, _, name = entry.partition("\t")
        if fields.startswith("160000") and (repository / name / ".git").exists():
            _export(repository / name, fields.split()[1], root / name)


def _link_untracked(repository: Path, root: Path) -> None:
    """Let the revision reach the data that git does not hold, such as models. After the build, which may write."""
    for name in islice(_untracked_data(repository, root), MAX_UNTRACKED):
        link = root / name
        if not os.path.lexists(link):
            try:
                link.parent.mkdir(parents=True, exist_ok=True)
                if name.endswith("/"):
                    link.mkdir()
                else:
                    link.symlink_to(os.path.relpath(repository / name, link.parent))
            except (FileExistsError, NotADirectoryError):  # the revision has a file where this has a folder
                continue


def _untracked_data(repository: Path, root: Path) -> Iterator[str]:
    """Shallow files first, so that a data set does not crowd out the rest. An empty folder's name ends in a slash."""
    listed = (git(repository, "ls-files", "--others", "--directory", "-z") or "").split("\0")
    names = [name.removesuffix("/") for name in listed if name]
    for name in names:
        path = repository / name
        if path.name in (".git", ".pairsweep"):
            continue
        if not (path.is_dir() and os.access(path, os.R_OK)):
            if _is_data(path):
                yield name
        elif not (inside := os.listdir(path)):
            yield f"{name}/"
        elif not (_leads_upward(path) or is_made_folder(path, inside)):
            if _is_linked_whole(root / name, len(inside)):
                yield name
            else:
                names += [os.path.join(name, entry) for entry in inside]


def _is_linked_whole(place: Path, entries: int) -> bool:
    return place.is_symlink() or (entries > _LARGE_FOLDER and not place.exists())


def _is_data(path: Path) -> bool:
    is_executable = not path.suffix and os.access(path, os.X_OK)
    return path.is_file() and not is_executable and not path.name.endswith(CODE_SUFFIXES)


def _leads_upward(path: Path) -> bool:
    return path.is_symlink() and path.parent.resolve().is_relative_to(path.resolve())
