"""A record of the machine and the checkout that a plan was made on."""

import os
import platform
import re
import sys
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name

from pairsweep.orchestrator.freeze.git import git
from pairsweep.orchestrator.plan.model import Environment
from pairsweep.workers.system.machine import cpu_model


def installed_packages(site: str | None = None) -> dict[str, str]:
    """The version of every package that a host can import. Those in `site` hide the others."""
    # The folders' names suffice, and importlib.metadata would parse a file for each package.
    found = (
        re.fullmatch(r"(.+?)-([^-]+)\.dist-info", name)
        for folder in (*reversed(sys.path), site or "")
        if os.path.isdir(folder)
        for name in os.listdir(folder)
    )
    return dict(sorted({str(canonicalize_name(m[1])): m[2] for m in found if m}.items()))


def record_environment(
    home: Path, workers: int | None, pool: Literal["local", "cluster", "none"], site: str | None
) -> Environment:
    commit = dirty = None
    status = git(home, "status", "--porcelain=v2", "--branch", "--untracked-files=no") or ""
    if head := re.search(r"^# branch.oid (\w+)", status, re.MULTILINE):
        commit = head[1]
        dirty = any(not line.startswith("#") for line in status.splitlines())
    packages = installed_packages(site)
    return Environment(
        pairsweep=packages.get("pairsweep", "unknown"),
        python=platform.python_version(),
        system=f"{platform.system()} {platform.release()}",
        architecture=platform.machine(),
        cpu_model=cpu_model(),
        node=platform.node(),
        workers=workers,
        pool=pool,
        packages=packages,
        git_commit=commit,
        git_dirty=dirty,
    )
