"""A record of the machine and the checkout that a plan was made on."""

import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pairsweep.orchestrator.plan.model import Environment
from pairsweep.workers.system.machine import cpu_model


def installed_packages() -> dict[str, str]:
    # The folders' names suffice, and importlib.metadata would parse a file for each package.
    found = (
        re.fullmatch(r"(.+?)-([^-]+)\.dist-info", name)
        for folder in reversed(sys.path)
        if os.path.isdir(folder)
        for name in os.listdir(folder)
    )
    return dict(sorted({re.sub(r"[-_.]+", "-", m[1]).lower(): m[2] for m in found if m}.items()))


def record_environment(home: Path, workers: int | None, pool: Literal["local", "cluster", "none"]) -> Environment:
    commit = dirty = None
    with suppress(OSError, subprocess.SubprocessError):
        command = [
            "git",
            "--no-optional-locks",
            "status",
            "--porcelain=v2",
            "--branch",
            "--untracked-files=no",
        ]
        status = subprocess.run(command, cwd=home, capture_output=True, check=True, timeout=20).stdout
        if head := re.search(rb"^# branch.oid (\w+)", status, re.MULTILINE):
            commit, dirty = head[1].decode(), any(not line.startswith(b"#") for line in status.splitlines())
    packages = installed_packages()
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
