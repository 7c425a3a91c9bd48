"""A full scratch disk, which loses what programs print and is nobody's failure."""

import os
from pathlib import Path

from pairsweep.workers.spec.faults import SetupFault

_LEAST_BYTES = 2**20
_LEAST_FILES = 10


def scratch_fault(scratch: Path, what: str) -> SetupFault:
    return SetupFault(
        f"the scratch folder {scratch.parent} on {os.uname().nodename} {what}. This is not counted against a policy. "
        "Free some space, or set TMPDIR to another folder."
    )


def require_room(scratch: Path) -> None:
    status = os.statvfs(scratch)
    if status.f_blocks and status.f_bavail * status.f_frsize < _LEAST_BYTES:
        raise scratch_fault(scratch, "is full")
    if status.f_files and status.f_favail < _LEAST_FILES:
        raise scratch_fault(scratch, "can hold no more files")


def require_writable(scratch: Path) -> None:
    """A slower check, which also finds a quota that is used up."""
    require_room(scratch)
    probe = scratch / "room"
    try:
        probe.write_bytes(bytes(2**14))
        probe.unlink()
    except OSError as error:
        raise scratch_fault(scratch, f"cannot be written ({error.strerror})") from None
