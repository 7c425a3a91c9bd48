"""Finding this process's control groups, in which containers, systemd and Slurm set their limits."""

from contextlib import suppress
from pathlib import Path


def group_folders(controller: str, root: Path) -> list[Path]:
    """The folders of its group and of every group above, in cgroup v2 and under a controller of v1.

    Some may not exist: a container is shown its own group as the top one.
    """
    mount = root / "sys/fs/cgroup"
    own = {mount: Path(), mount / controller: Path()}
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers:
                own[mount] = Path(group.lstrip("/"))
            elif controller in controllers.split(","):
                own[mount / controller] = Path(group.lstrip("/"))
    return [top / group for top, lowest in own.items() for group in (lowest, *lowest.parents)]
