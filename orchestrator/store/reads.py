"""The record of what a run's policies were seen to read. It is written before the rows that it speaks of."""

import json
import os
from collections.abc import Iterable

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.workers.spec.reads import Access, Read


def stored_reads(folder: RunFolder) -> list[Read]:
    if not folder.reads.exists():
        return []
    # A last line without its end was cut by a kill, before its rows were committed.
    lines = folder.reads.read_bytes().split(b"\n")[:-1]
    try:
        return [Read(owner, Access(access), name, digest) for owner, access, name, digest in map(json.loads, lines)]
    except (ValueError, TypeError) as error:
        raise BadInput(f"{folder.reads} is damaged: {error}") from None


def add_reads(folder: RunFolder, reads: Iterable[Read]) -> None:
    """Append to the record. The caller holds the run's lock."""
    lines = "".join(json.dumps(read) + "\n" for read in reads)
    if not lines:
        return
    with open(folder.reads, "a+b") as file:
        if file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
            file.truncate(folder.reads.read_bytes().rfind(b"\n") + 1)
        file.write(lines.encode())
        file.flush()
        os.fsync(file.fileno())
