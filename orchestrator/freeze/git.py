"""Asking git."""

import os
import subprocess
from pathlib import Path

from pairsweep.orchestrator.errors import BadInput

_DEEPEN = "This clone is shallow: run `git fetch --unshallow`, or set `fetch-depth: 0` for actions/checkout."


class GitRefusal(BadInput):
    """Git failed. The message is its own reason."""


def ask_git(folder: Path, *arguments: str, index: str | None = None) -> str:
    """What git printed. Raises `GitRefusal`."""
    environment = os.environ | ({"GIT_INDEX_FILE": index} if index else {})
    command = ["git", "--no-optional-locks", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise GitRefusal(f"cannot start git: {error.strerror}.") from None
    if done.returncode:
        raise GitRefusal(f"git says: {done.stderr.decode(errors='replace').strip()[:2000]}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def git(folder: Path, *arguments: str) -> str | None:
    """What git printed, or None if it failed."""
    try:
        return ask_git(folder, *arguments)
    except GitRefusal:
        return None


def commit_of(rev: str, home: Path) -> str | None:
    return git(home, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{rev}^{{commit}}")


def shallow_advice(home: Path) -> str | None:
    """How to get the rest of the history, if this clone lacks it."""
    return _DEEPEN if git(home, "rev-parse", "--is-shallow-repository") == "true" else None
