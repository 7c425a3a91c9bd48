"""What a mirror holds: each file under its digest, and an index that names the files of one moment.

An object never changes, and an index is written after its objects. So a reader gets one driver's run as it once was,
even from a store that failed halfway, or that two drivers write to. The index with the most rows is the run.
"""

import hashlib
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated

import pyarrow as pa
from pyarrow import fs
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from pairsweep.orchestrator.errors import BadInput

# The rows, the time and a random part, so that the order of names is the order of merit.
_INDEX = re.compile(r"index-\d{15}-\d{20}-[0-9a-f]{8}\.json")


def _inside(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError("it is outside the run")
    return name


class StoredFile(BaseModel):
    model_config = ConfigDict(frozen=True)

    digest: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    size: int
    mode: int = 0o644
    rows: int = 0


class Index(BaseModel):
    plan_id: str
    # The name of the run's folder.
    name: Annotated[str, AfterValidator(_inside)]
    files: dict[Annotated[str, AfterValidator(_inside)], StoredFile]
    ledger: StoredFile

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files.values())

    @property
    def digests(self) -> set[str]:
        return {file.digest for file in (self.ledger, *self.files.values())}


@dataclass(frozen=True)
class Holdings:
    """The size of every object by its name, and the best index if there is one."""

    sizes: dict[str, int]
    index: Index | None

    def has(self, file: StoredFile) -> bool:
        return self.sizes.get(file.digest) == file.size

    @property
    def indexes(self) -> list[str]:
        return list(filter(_INDEX.fullmatch, self.sizes))


def digest_of(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()


class Remote:
    """Its methods raise OSError when the store fails."""

    def __init__(self, url: str) -> None:
        self.url = url
        try:
            self._store, root = fs.FileSystem.from_uri(url)
        except pa.ArrowException as error:
            raise BadInput(f"{url} cannot be a mirror: {error}") from None
        self._root = root.rstrip("/")

    def create(self) -> None:
        """Make its folder, and prove that this user may write there."""
        self._store.create_dir(self._root)
        self.delete(self.put(os.urandom(32)))

    def holdings(self) -> Holdings:
        """Raises FileNotFoundError if a driver has replaced the index meanwhile."""
        listed = self._store.get_file_info(fs.FileSelector(self._root, allow_not_found=True))
        sizes = {file.base_name: file.size for file in listed if file.is_file}
        for name in sorted(filter(_INDEX.fullmatch, sizes), reverse=True):
            # A plain folder can hold half an index.
            with suppress(ValidationError):
                return Holdings(sizes, Index.model_validate_json(self._read(name)))
        return Holdings(sizes, None)

    def get(self, file: StoredFile) -> bytes:
        contents = self._read(file.digest)
        if digest_of(contents) != file.digest:
            raise OSError(f"its object {file.digest} is not what was written")
        return contents

    def put(self, contents: bytes) -> str:
        digest = digest_of(contents)
        self._write(digest, contents)
        return digest

    def publish(self, index: Index) -> None:
        name = f"index-{index.rows:015}-{time.time_ns():020}-{os.urandom(4).hex()}.json"
        self._write(name, index.model_dump_json().encode())

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._store.delete_file(f"{self._root}/{name}")

    def _read(self, name: str) -> bytes:
        with self._store.open_input_stream(f"{self._root}/{name}", compression=None) as stream:
            return stream.read()

    def _write(self, name: str, contents: bytes) -> None:
        with self._store.open_output_stream(f"{self._root}/{name}", compression=None) as stream:
            stream.write(contents)
