"""What a policy was seen to take from outside its code."""

from enum import StrEnum
from typing import NamedTuple

ABSENT = "absent"
PRESENT = "present"


class Access(StrEnum):
    # Opened for reading. The digest is the content's SHA-256, or ABSENT.
    read = "read"
    # Asked whether it exists. The digest is PRESENT or ABSENT.
    probe = "probe"
    # A folder was listed. The digest is of the names in it.
    listing = "listing"
    # Written, renamed, made or removed, and so an output. So is everything in such a folder.
    write = "write"
    # A variable was asked for by name. The digest is its value's, or ABSENT.
    variable = "variable"
    # Any variable may have been read, since all were copied or a process was started.
    environment = "environment"


class Read(NamedTuple):
    # A lane's index; or a policy's target, for what happened while its file was imported.
    owner: int | str
    access: Access
    # A variable, or a path. A run stores paths in its project as from there, and others as absolute.
    name: str
    digest: str = ""
