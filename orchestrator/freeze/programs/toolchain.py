"""What a build depends on besides its sources."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pairsweep.orchestrator.freeze.programs.sources import build_scripts
from pairsweep.orchestrator.plan.identity import digest
from pairsweep.workers.spec.variables import variable_digests

# The compilers that make, cmake and cargo call without being told to.
_IMPLIED = ("cc", "c++", "gcc", "g++", "ld", "$CC", "$CXX")


def toolchain_digest(steps: Sequence[str], folder: Path) -> str:
    """A digest of build steps, of the programs on PATH that they name, and of the variables that they inherit."""
    if not steps:
        return digest()
    text = os.path.expandvars(" ".join([*steps, *build_scripts(steps, folder), *_IMPLIED]))
    names = set(re.findall(r"[\w./+-]+", text))
    programs = {name: shutil.which(name) for name in names if os.sep not in name or os.path.isabs(name)}
    stamps = sorted(_stamp(path) for path in programs.values() if path)
    if programs.get("cargo") or programs.get("rustc"):
        stamps.append(_rust_version(folder))
    return digest(list(steps), platform.system(), platform.machine(), stamps, variable_digests(os.environ))


def _stamp(program: str) -> str:
    status = os.stat(program)
    return f"{os.path.realpath(program)} {status.st_size} {status.st_mtime_ns}"


def _rust_version(folder: Path) -> str:
    """The programs on PATH are rustup's, and stay the same when it changes the compiler."""
    with suppress(OSError):
        return str(subprocess.run(["rustc", "-V"], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True).stdout)
    return ""
