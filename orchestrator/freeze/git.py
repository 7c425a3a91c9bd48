"""Asking git."""

import os
import subprocess
from pathlib import Path

from pairsweep.orchestrator.store.ledger import LEDGER


def git(folder: Path, *arguments: str, index: str | None = None) -> str | None:
    """What git printed, or None if it failed."""
    environment = os.environ | ({"GIT_INDEX_FILE": index} if index else {})
    command = ["git", "--no-optional-locks", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


def commit_of(rev: str, home: Path) -> str | None:
    return git(home, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{rev}^{{commit}}")


def tree_is(commit: str, home: Path) -> bool:
    """Whether the tracked files, sweep files and the ledger apart, are as in this commit."""
    return git(home, "diff", "--quiet", commit, "--", ":/", ":(exclude)sweep*.toml", f":(exclude){LEDGER}") is not None
