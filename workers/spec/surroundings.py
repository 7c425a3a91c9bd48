"""How much of what lies around a project its programs can reach."""

from pathlib import Path


def folders_above(project: Path) -> list[str]:
    """The folders that `..` leads to. What lies in the root or in /tmp has nothing to do with a project."""
    return [str(folder) for folder in project.parents[:3] if str(folder) not in ("/", "/tmp")]
