"""What the API's functions that run something share: reading the sweep, and where its driver lives."""

import io
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, redirect_stderr
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from pairsweep.orchestrator.actions.run import PoolChoice
from pairsweep.orchestrator.errors import Interrupted
from pairsweep.orchestrator.freeze.freeze import Request
from pairsweep.orchestrator.sweep.cases import with_case_seeds
from pairsweep.orchestrator.sweep.load import parse_sweep

if TYPE_CHECKING:
    from pairsweep.orchestrator.api.separate import Ask, Launch

PathLike = str | os.PathLike[str]


class Where(TypedDict, total=False):
    workers: int | None
    # As --ray: "local", "auto" or "HOST:PORT". False is --no-ray.
    ray: str | bool | None
    # A URL to which the run is copied as it goes.
    mirror: str | None
    # Show no progress.
    quiet: bool


def request_for(sweep: PathLike | Mapping[str, Any], seeds: str) -> Request:
    if not isinstance(sweep, Mapping):
        return Request.from_file(Path(sweep), seeds)
    from pairsweep.orchestrator.api.functions import with_targets

    home = Path.cwd()
    return Request(with_case_seeds(parse_sweep(with_targets(sweep, home), "sweep"), home), home, seed_set=seeds)


def pool_choice(where: Where) -> PoolChoice:
    if unknown := where.keys() - Where.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    ray = where.get("ray")
    return PoolChoice(where.get("workers"), "local" if ray is True else ray or None, ray is False, where.get("mirror"))


def progress(where: Where) -> AbstractContextManager[object]:
    return redirect_stderr(io.StringIO() if where.get("quiet") else sys.stderr)


@contextmanager
def driver(begin: "Launch", where: Where, prefers_ray: bool) -> Iterator["Ask"]:
    """Enter `begin`, in another process if it uses Ray. Yields the function that asks things of what it yields."""
    try:
        if pool_choice(where).place(prefers_ray, 1).pool == "none":
            with begin() as begun:
                yield lambda question: question(begun)
        else:
            from pairsweep.orchestrator.api.separate import separately

            with separately(begin) as ask:
                yield ask
    except Interrupted as interrupted:
        raise KeyboardInterrupt(str(interrupted)) from None


def driven(begin: "Launch", where: Where, prefers_ray: bool) -> Any:
    """What `begin` yields, once its pool has shut down."""
    with progress(where), driver(begin, where, prefers_ray) as ask:
        return ask(lambda outcome: outcome)
