"""A sweep's extra `packages`, installed beside it once and shipped like its other files."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.store.cache import cache_folder
from pairsweep.workers.code.unchanged import sha256

# A host has imported these before it sees the extra packages, so there can be no second version.
_IN_USE = ("numpy", "psutil")


def versions_in(site: str | Path) -> dict[str, str]:
    return {canonicalize_name(found.name): found.version for found in metadata.distributions(path=[str(site)])}


def all_installed(packages: list[str], recorded: Mapping[str, str]) -> bool:
    """Whether this Python's own environment has them, in the versions that a run began with."""

    def installed(wanted: Requirement) -> bool:
        version = metadata.version(wanted.name)
        same = recorded.get(canonicalize_name(wanted.name), version) == version
        return same and not (wanted.url or wanted.extras) and wanted.specifier.contains(version, prereleases=True)

    try:
        return all(installed(Requirement(package)) for package in packages)
    except (InvalidRequirement, metadata.PackageNotFoundError):
        return False


def install(packages: list[str], home: Path, recorded: Mapping[str, str]) -> str:
    """The folder that holds them. `recorded` has the versions that a run began with."""
    if options := [package for package in packages if package.lstrip().startswith("-")]:
        raise BadInput(f'packages: "{options[0]}" is an option. Give requirements, such as "networkx==3.4".')
    pins = {name: metadata.version(name) for name in _IN_USE}
    recorded = {canonicalize_name(name): version for name, version in recorded.items()}
    site = _folder(packages, home, pins)
    if recorded and not (site.is_dir() and versions_in(site).items() <= recorded.items()):
        pins = recorded | pins
        site = _folder(packages, home, pins)
    if not site.is_dir():
        _install(packages, home, pins, site)
    return str(site)


def _folder(packages: list[str], home: Path, pins: dict[str, str]) -> Path:
    wheels = [sha256(home / package) for package in packages if os.path.isfile(home / package)]
    key = json.dumps([packages, wheels, pins, sysconfig.get_platform(), sys.version_info[:2]])
    return cache_folder(home) / "site-packages" / hashlib.sha256(key.encode()).hexdigest()[:16]


def _install(packages: list[str], home: Path, pins: dict[str, str], site: Path) -> None:
    notice(f"Installing {', '.join(packages)} into {site}")
    site.parent.mkdir(exist_ok=True)
    # An environment made by uv has no pip.
    uv = shutil.which("uv")
    pip = [uv, "pip", "install", "--python", sys.executable] if uv else [sys.executable, "-Pm", "pip", "install"]
    with tempfile.TemporaryDirectory(dir=site.parent) as staging:
        constraints = Path(staging, "pins.txt")
        target = Path(staging, "site")
        constraints.write_text("".join(f"{name}=={version}\n" for name, version in pins.items()))
        command = [*pip, "--quiet", "--target", str(target), "-c", os.path.relpath(constraints, home), *packages]
        done = subprocess.run(command, cwd=home, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        if done.returncode:
            raise BadInput(f"packages: cannot install {', '.join(packages)}:\n{done.stderr.strip()[-1500:]}")
        for found in list(metadata.distributions(path=[str(target)])):
            if found.name in _IN_USE:
                for top in {file.parts[0] for file in found.files or ()} - {"..", "bin"}:
                    shutil.rmtree(target / top, ignore_errors=True)
        try:
            target.rename(site)
        except OSError:
            if not site.is_dir():  # unless another command was quicker
                raise
