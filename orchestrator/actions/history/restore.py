"""Writing a version's sources out."""

import os
from dataclasses import dataclass
from pathlib import Path

from pairsweep.orchestrator.actions.history.finding import Found
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.files import replace_file
from pairsweep.orchestrator.text import listing
from pairsweep.workers.code.unchanged import sha256


@dataclass(frozen=True)
class Restored:
    version: str
    # Where the sweep's folder is among the files. It is deeper than the one asked for if some were above it.
    folder: Path
    files: list[Path]
    # The secrets and large data files that the version read, of which there is no copy.
    not_kept: list[str]


def restore_version(found: Found, to: Path) -> Restored:
    """Write out what a version is made of. If any file there has other content, nothing is written."""
    version = found.version
    snapshot = version.snapshot
    home = found.history.home
    folder = to.joinpath(*home.parts[len(home.parts) - snapshot.depth :])
    texts = {name: found.content(name) for name in snapshot.files if name not in snapshot.built}
    paths = {name: Path(os.path.normpath(folder / name)) for name, text in texts.items() if text is not None}
    if not paths:
        raise BadInput(f"the history has no copy of {version.name}'s sources.")
    try:
        if taken := [str(path) for name, path in paths.items() if _is_in_the_way(path, snapshot.files[name])]:
            raise BadInput(
                f"restoring {version.name} would overwrite {listing(taken)}. Choose another folder for --to."
            )
        for name, path in paths.items():
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                replace_file(path, texts[name] or b"")
                if name in snapshot.executable:
                    path.chmod(path.stat().st_mode | 0o111)
    except OSError as error:
        raise BadInput(f"cannot write to {error.filename or to}: {error.strerror}.") from None
    return Restored(version.name, folder, list(paths.values()), sorted(texts.keys() - paths.keys()))


def _is_in_the_way(path: Path, content: str) -> bool:
    if os.path.lexists(path):
        return not path.is_file() or sha256(path) != content
    return any(os.path.lexists(folder) and not folder.is_dir() for folder in path.parents)
