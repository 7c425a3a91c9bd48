"""Running sweeps from a script or a notebook."""

import io
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, redirect_stderr
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from pairsweep.orchestrator.actions import run as launch
from pairsweep.orchestrator.actions.run import Completed
from pairsweep.orchestrator.errors import Interrupted
from pairsweep.orchestrator.freeze.freeze import Request
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.load import parse_sweep, two_policies

if TYPE_CHECKING:
    from pairsweep.orchestrator.api.results import Results

PathLike = str | os.PathLike[str]


class Where(TypedDict, total=False):
    workers: int | None
    # As --ray: "local", "auto" or "HOST:PORT". False is --no-ray.
    ray: str | bool | None
    # Show no progress.
    quiet: bool


def run(
    sweep: PathLike | Mapping[str, Any], *, seeds: str = "tuning", out: PathLike | None = None, **where: Unpack[Where]
) -> "Results":
    """Run a sweep file, or a dict with its keys.

    In a dict, paths are relative to the working directory, and a function or class may stand wherever
    "file.py:name" can. Raises `BadInput` before any work, and `Stopped` when the run can be resumed.
    """
    if not isinstance(sweep, Mapping):
        return _start(Request.from_file(Path(sweep), seeds), out, where)
    from pairsweep.orchestrator.api.functions import with_targets

    home = Path.cwd()
    return _start(Request(parse_sweep(with_targets(sweep, home), "sweep"), home, seed_set=seeds), out, where)


def compare(
    baseline: Callable[..., Any] | str,
    candidate: Callable[..., Any] | str,
    n: int = 200,
    *,
    out: PathLike | None = None,
    workers: int | None = None,
    ray: str | bool | None = None,
    quiet: bool = False,
    **keys: Any,
) -> "Results":
    """Compare two rollout functions on seeds 0 to n - 1, or two agents if there is a `problem`.

    `keys` are a sweep file's, such as objective="min" or budgets=["50ms"].
    """
    return run(two_policies(baseline, candidate, {"seeds": n, **keys}), out=out, workers=workers, ray=ray, quiet=quiet)


def confirm(
    run: PathLike,
    *,
    policy: str | None = None,
    seeds: str = "holdout",
    out: PathLike | None = None,
    **where: Unpack[Where],
) -> "Results":
    """Run a finished run's winner against the baseline on the holdout."""
    from pairsweep.orchestrator.actions.confirm import confirmation

    with _progress(where):
        request = confirmation(Run.open(Path(run)), policy, seeds)
    return _start(request, out, where)


def resume(run: PathLike, *, other_packages: bool = False, **where: Unpack[Where]) -> "Results":
    """Finish an interrupted run."""
    path = Path(run)
    options = _options(where)
    begin = partial(launch.resume, path, options, other_packages=other_packages)
    return _drive(begin, where, Run.open(path).plan.environment.pool != "none")


def _options(where: Where) -> launch.PoolChoice:
    if unknown := where.keys() - Where.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    ray = where.get("ray")
    return launch.PoolChoice(where.get("workers"), "local" if ray is True else ray or None, ray is False)


def _progress(where: Where) -> AbstractContextManager[object]:
    return redirect_stderr(io.StringIO() if where.get("quiet") else sys.stderr)


def _start(request: Request, out: PathLike | None, where: Where) -> "Results":
    path = None if out is None else Path(out)
    options = _options(where)
    return _drive(lambda: launch.start(request, options, path), where, request.sweep.ray)


def _drive(begin: Callable[[], AbstractContextManager[Completed]], where: Where, prefers_ray: bool) -> "Results":
    try:
        with _progress(where):
            if _options(where).place(prefers_ray, 1).pool == "none":
                with begin() as completed:
                    pass
            else:
                from pairsweep.orchestrator.api.separate import drive_separately

                completed = drive_separately(begin)
    except Interrupted as interrupted:
        raise KeyboardInterrupt(str(interrupted)) from None
    # Imported last, so that it loads while the run starts and not before.
    from pairsweep.orchestrator.api.results import Results

    return Results(completed.run, completed.report)
