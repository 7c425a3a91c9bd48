"""Which commit `rev = "auto"` means: the last one that differs in what the policy is made of."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.git import ask_git, shallow_advice
from pairsweep.orchestrator.freeze.programs.sources import policy_sources, quoted_files
from pairsweep.orchestrator.store.ledger import LEDGER
from pairsweep.workers.spec.job import Policy

# More paths than this might not fit on a command line.
_MAX_PATHS = 2000
_WHOLE_TREE = [":/", ":(exclude)sweep*.toml", f":(exclude){LEDGER}"]


def previous_version(policy: Policy, home: Path, files: Sequence[str]) -> str:
    """Name it from HEAD, as in "HEAD~2". `policy` is the working tree's, and `files` are the sweep's."""
    paths = _pathspecs(policy, home, files)
    if _differs("HEAD", home, paths):
        return "HEAD"
    log = ["log", "--first-parent", "--no-follow", "--no-show-signature", "-2", "--format=%H"]
    changes = ask_git(home, *log, "--", *paths).split()
    if len(changes) == 2:
        since = ask_git(home, "rev-list", "--count", "--first-parent", f"{changes[0]}..HEAD")
        return f"HEAD~{int(since) + 1}"
    if advice := shallow_advice(home):
        raise BadInput(f'{policy.place}: rev = "auto" finds no earlier version. {advice}')
    return "HEAD"


def is_as_committed(policy: Policy, commit: str, home: Path, files: Sequence[str]) -> bool:
    """Whether what the working tree's policy is made of is as in this commit."""
    return not _differs(commit, home, _pathspecs(policy, home, files))


def _differs(commit: str, home: Path, paths: list[str]) -> bool:
    return bool(ask_git(home, "diff", "--name-only", "--no-ext-diff", "--no-relative", commit, "--", *paths))


def _pathspecs(policy: Policy, home: Path, files: Sequence[str]) -> list[str]:
    top = Path(ask_git(home, "rev-parse", "--show-toplevel"))
    sources = policy_sources(policy, home)
    data = {path for path in quoted_files(sources, home) if not (policy.build and os.access(path, os.X_OK))}
    data |= {str(home / match) for pattern in files for match in glob.glob(pattern, root_dir=home, recursive=True)}
    # An edit to a link's target is not one to the link.
    paths = {Path(spell(path)) for path in sources | data for spell in (os.path.normpath, os.path.realpath)}
    names = {_as_git_knows(path, top) for path in paths if path.is_relative_to(top) and path.name != LEDGER}
    if not sources or not names or len(names) > _MAX_PATHS:
        return _WHOLE_TREE
    return [f":(top,literal){name}" for name in sorted(names)]


def _as_git_knows(path: Path, top: Path) -> Path:
    """A file's path from the top, or that of the submodule which holds it."""
    name = path.relative_to(top)
    return next((folder for folder in reversed(name.parents[:-1]) if (top / folder / ".git").exists()), name)
