"""Policies from git revisions, exported and built under `.pairsweep/revisions` without touching the working tree."""

import hashlib
import json
import os
import platform
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.git import commit_of, git, tree_is
from pairsweep.orchestrator.freeze.programs.builds import build, is_made_folder
from pairsweep.orchestrator.freeze.programs.named_files import SCRIPT_SUFFIXES, SOURCE_SUFFIXES
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.store.cache import cache_folder, exclusively
from pairsweep.workers.spec.job import Policy
from pairsweep.workers.spec.text import one_line

MAX_UNTRACKED = 50_000
# Untracked files that are today's code, or were made from it, and so must not reach an old revision.
_OTHER_CODE = ".pyc .pyx .pyd .so .dylib .dll .o .a .obj .rlib .out .exe .class .wasm"
_CODE_SUFFIXES = (*SOURCE_SUFFIXES, *SCRIPT_SUFFIXES, *_OTHER_CODE.split())


def check_out(policy: Policy, rev: str, home: Path) -> Policy:
    """The policy as it was at `rev`, built. `rev = "auto"` is HEAD, or its parent if nothing changed since."""
    # A submitted sweep comes without its repository, and with its revisions exported.
    if (pinned := home / ".pairsweep/revisions/pinned.json").is_file():
        policy = replace(policy, **json.loads(pinned.read_bytes())[policy.name])
        with exclusively(cache_folder(home) / "build.lock"):
            build(policy.build, home / policy.folder, f"policies.{policy.name}")
        return policy
    place = f"policies.{policy.name}"
    if (top := git(home, "rev-parse", "--show-toplevel")) is None:
        raise BadInput(f'{place}: rev = "{rev}" needs git, and a repository around {home}.')
    why = ""
    if rev == "auto":
        rev = "HEAD~1" if tree_is("HEAD", home) and commit_of("HEAD~1", home) else "HEAD"
        why = ", since the working tree is the same as HEAD" if rev == "HEAD~1" else ""
    if not (commit := commit_of(rev, home)):
        raise BadInput(f'{place}: git knows no commit "{rev}". `git log --oneline` and `git tag` list them.')
    subject = git(home, "log", "-1", "--no-show-signature", "--format=%s", commit) or ""
    notice(one_line(f"{policy.name} is {rev} ({commit[:7]} {subject[:50]}){why}"))

    recipe = json.dumps([policy.build, platform.system(), platform.machine()])
    root = cache_folder(home) / "revisions" / f"{commit[:12]}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    folder = root / os.path.relpath(home.resolve(), top)
    finished = root.with_suffix(".built")
    root.parent.mkdir(exist_ok=True)
    with exclusively(root.with_suffix(".lock")):
        # Builds embed their path, so they happen in place, and a mark tells a whole one from a killed one.
        if not (finished.exists() and root.exists()):
            finished.unlink(missing_ok=True)
            shutil.rmtree(root, ignore_errors=True)
            if not _export(Path(top), commit, root):
                raise BadInput(f"{place}: git could not export {rev} to {root}.")
            folder.mkdir(parents=True, exist_ok=True)
            build(policy.build, folder, f"{place} at {rev} (only committed files)")
            finished.touch()
        _link_untracked(Path(top), root)
    return replace(policy, folder=os.path.relpath(folder, home), commit=commit)


def _export(repository: Path, commit: str, root: Path) -> bool:
    # Unlike `git archive`, an index of our own keeps export-ignore files and applies filters such as LFS.
    with tempfile.TemporaryDirectory() as scratch:
        index = os.path.join(scratch, "index")
        steps = [("read-tree", commit), ("checkout-index", "--all", f"--prefix={root}/")]
        if any(git(repository, "-c", "core.sparseCheckout=false", *step, index=index) is None for step in steps):
            return False
        entries = git(repository, "ls-files", "--stage", "-z", index=index) or ""
    for entry in entries.split("\0"):
        fields, _, name = entry.partition("\t")
        is_submodule = fields.startswith("160000") and (repository / name / ".git").exists()
        if is_submodule and not _export(repository / name, fields.split()[1], root / name):
            return False
    return True


def _link_untracked(repository: Path, root: Path) -> None:
    """Let the revision reach the data that git does not hold, such as models. After the build, which may write."""
    for name in islice(_untracked_data(repository), MAX_UNTRACKED):
        link = root / name
        if not os.path.lexists(link):
            try:
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(os.path.relpath(repository / name, link.parent))
            except (FileExistsError, NotADirectoryError):  # the revision has a file where this has a folder
                continue


def _untracked_data(repository: Path) -> Iterator[str]:
    """Shallow files first, so that a large data set does not crowd out the rest."""
    names = list(filter(None, (git(repository, "ls-files", "--others", "--directory", "-z") or "").split("\0")))
    for name in names:
        path = repository / name
        if path.name.startswith("."):
            continue
        if path.is_dir() and os.access(path, os.R_OK):
            inside = os.listdir(path)
            looping = path.is_symlink() and path.parent.resolve().is_relative_to(path.resolve())
            if not (looping or is_made_folder(path, inside)):
                names += [os.path.join(name, entry) for entry in inside]
        elif path.is_file() and not name.endswith(_CODE_SUFFIXES) and (path.suffix or not os.access(path, os.X_OK)):
            yield name
