"""Packing a manifest as a tar stream, which keeps modes and times."""

import io
import os
import stat
import tarfile
from collections.abc import Mapping
from typing import IO

from pairsweep.orchestrator.pools.cluster.manifest import Manifest


def pack(manifest: Manifest, overlay: Mapping[str, bytes], sink: IO[bytes], root: str = "/") -> None:
    """Names are relative to `root`. `overlay` gives files other contents than they have on disk, or adds some."""
    # Each revision links to the same untracked data, which should travel once.
    names: dict[tuple[int, int], str] = {}
    with tarfile.open(fileobj=sink, mode="w|", bufsize=2**20) as archive:
        for folder in sorted(manifest.folders):
            member = tarfile.TarInfo(os.path.relpath(folder, root))
            member.type = tarfile.DIRTYPE
            member.mode = 0o755
            archive.addfile(member)
        for path in sorted((manifest.sizes.keys() | overlay.keys()) - manifest.secrets):
            member = tarfile.TarInfo(os.path.relpath(path, root))
            if os.path.exists(path):
                status = os.stat(path)
                member.size = status.st_size
                member.mtime = status.st_mtime
                member.mode = stat.S_IMODE(status.st_mode)
                if path not in overlay:
                    first = names.setdefault((status.st_dev, status.st_ino), member.name)
                    if first != member.name:
                        member.type = tarfile.LNKTYPE
                        member.linkname = first
                        member.size = 0
            elif path not in overlay:
                continue  # removed since it was listed
            if path in overlay:
                member.size = len(overlay[path])
            with io.BytesIO(overlay[path]) if path in overlay else open(path, "rb") as contents:
                archive.addfile(member, contents)
