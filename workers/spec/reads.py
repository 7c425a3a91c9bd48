"""What a policy was seen to take from outside its code."""

import os
from collections.abc import Container
from enum import StrEnum
from typing import NamedTuple

ABSENT = "absent"
PRESENT = "present"
# The name of an `environment` read, when it was a new process that may have read the variables.
A_PROCESS = "process"
# And when the system does not tell which files such a process opens.
UNWATCHED = "unwatched"


class Access(StrEnum):
    # Opened for reading. The digest is the content's SHA-256, or ABSENT.
    read = "read"
    # Asked whether it exists. The digest is PRESENT or ABSENT.
    probe = "probe"
    # A folder was listed. The digest is of the names in it.
    listing = "listing"
    # A folder too large to follow file by file was entered. The digest is of its files' names, sizes and times.
    tree = "tree"
    # Written, renamed, made or removed, and so an output. So is everything in such a folder.
    write = "write"
    # A program wrote a file of this name in its own copy of the project.
    scratch = "scratch"
    # Whose a read was: the world's or its tools', the policy's, or nobody can tell. The name is a path from the
    # sweep's folder, or `$` and a variable's. `freeze/readers.py` decides for a read that has none of these.
    world = "world"
    policy = "policy"
    unclaimed = "unclaimed"
    # With the same kind of name: tracing showed a judge or a referee open it, or the policy's command beside one.
    judge = "judge"
    solver = "solver"
    # A variable was asked for by name. The digest is its value's, or ABSENT.
    variable = "variable"
    # Any variable may have been read, since all were copied or a process was started.
    environment = "environment"
    # Native code was loaded, or a command ran untraced. Either may have read what nothing saw.
    native = "native"
    # A variable differed from the plan's while the run was resumed. It has no owner.
    varied = "varied"
    # A program looked for on PATH, and a module that was not found. Only a cluster cares, so no run stores them.
    program = "program"
    module = "module"

    @property
    def is_of_path(self) -> bool:
        return self in (Access.read, Access.probe, Access.listing, Access.tree, Access.write)


class Read(NamedTuple):
    # A lane's index; or a policy's target, for what happened while its file was imported.
    owner: int | str
    access: Access
    # A variable, or a path. A run stores paths in its project as from there, and others as absolute.
    name: str
    digest: str = ""


class Sighting(NamedTuple):
    """A read as a slot reports it. A `recent` file has changed since the slot's node began its work."""

    read: Read
    recent: bool = False


def stored_name(path: str, project: str) -> str:
    return os.path.relpath(path, project) if os.path.join(path, "").startswith(os.path.join(project, "")) else path


def within(path: str, paths: Container[str]) -> bool:
    """Whether a path, or a folder above it, is one of `paths`."""
    while path and path not in paths:
        path = path.rpartition("/")[0]
    return bool(path)
