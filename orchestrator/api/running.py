"""Running sweeps from a script or a notebook."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from pairsweep.orchestrator.actions import run as launch
from pairsweep.orchestrator.actions.history.naming import versions_named
from pairsweep.orchestrator.actions.history.requests import Overrides
from pairsweep.orchestrator.actions.naming import local_run
from pairsweep.orchestrator.actions.run import Completed
from pairsweep.orchestrator.actions.slurm.submitting import belongs_in_queue
from pairsweep.orchestrator.api.placing import PathLike, Where, driven, pool_choice, progress, request_for
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.freeze import Request
from pairsweep.orchestrator.store.newest import named_or_newest
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.load import two_policies

if TYPE_CHECKING:
    from pairsweep.orchestrator.api.results import Results, StoredComparison, Tuned


def run(
    sweep: PathLike | Mapping[str, Any] = "sweep.toml",
    *,
    seeds: str = "tuning",
    n: int | None = None,
    note: str | None = None,
    against: PathLike | None = None,
    reuse: bool | PathLike | None = None,
    outputs: PathLike | None = None,
    out: PathLike | None = None,
    **where: Unpack[Where],
) -> "Results":
    """Run a sweep file, or a dict with its keys. `reuse` may be the one run to reuse.

    In a dict, paths are relative to the working directory, and a function or class may stand wherever
    "file.py:name" can. Raises `BadInput` before any work, and `Stopped` when the run can be resumed.
    """
    request = request_for(sweep, seeds)
    overrides = Overrides(
        n,
        note,
        against=None if against is None else os.fspath(against),
        reuse=reuse if reuse is None or isinstance(reuse, bool) else Path(reuse),
        outputs=None if outputs is None else Path(outputs),
    )
    results = _start(overrides.applied(request, None if out is None else Path(out)), out, where)
    if overrides.outputs:
        from pairsweep.orchestrator.actions.history.outputs import write_candidates_outputs

        with progress(where):
            write_candidates_outputs(Run.open(results.path), overrides.outputs)
    return results


def compare(
    baseline: Callable[..., Any] | PathLike,
    candidate: Callable[..., Any] | PathLike | None = None,
    n: int | None = None,
    *,
    together: bool = False,
    out: PathLike | None = None,
    workers: int | None = None,
    ray: str | bool | None = None,
    quiet: bool = False,
    **keys: Any,
) -> "Results | StoredComparison":
    """Compare two rollout functions on seeds 0 to n - 1 (200 by default), or two agents if there is a `problem`.

    `keys` are a sweep file's, such as objective="min" or budgets=["50ms"]. Two runs are compared from their stored
    rows, or played anew if `together`. Their `keys` are `margin` and `failure_score`, and `by` and `where`.
    """
    place = Where(workers=workers, ray=ray, quiet=quiet)
    with progress(place):
        pair = versions_named(baseline, candidate)
    if not pair:
        return run(two_policies(baseline, candidate, {"seeds": 200 if n is None else n, **keys}), out=out, **place)
    from pairsweep.orchestrator.actions.history.comparing import compare_stored, together_request
    from pairsweep.orchestrator.api.results import StoredComparison
    from pairsweep.orchestrator.report.model import ReportOptions
    from pairsweep.orchestrator.scores.features import Breakdown

    if unknown := keys.keys() - {"margin", "failure_score", *(() if together else ("by", "where"))}:
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r} for two runs")
    if together:
        return _start(together_request(pair, n, keys), out, place)
    if n is not None or out is not None:
        raise BadInput("n and out do not apply here: nothing is run without together=True.")
    breakdown = Breakdown.parse(keys.pop("by", None), keys.pop("where", None))
    with progress(place):
        return StoredComparison(compare_stored(pair, breakdown, keys, ReportOptions(plots=True)))


def confirm(
    run: PathLike | None = None,
    *,
    policy: str | None = None,
    params: Mapping[str, Any] | None = None,
    seeds: str = "holdout",
    out: PathLike | None = None,
    **where: Unpack[Where],
) -> "Results":
    """Run a finished run's winner against the baseline on the holdout. For a tuning run, `params` may name it."""
    from pairsweep.orchestrator.actions.confirm import confirmation
    from pairsweep.orchestrator.api.functions import plain_params

    with progress(where):
        request = confirmation(
            Run.open(named_or_newest(run)), policy, seeds, None if params is None else plain_params(params)
        )
    return _start(request, out, where)


def resume(run: PathLike | None = None, *, other_packages: bool = False, **where: Unpack[Where]) -> "Results | Tuned":
    """Finish an interrupted run, which is named by its folder or by its mirror's URL."""
    with progress(where):
        path = local_run(run)
    opened = Run.open(path)
    if where.get("ray") is None and belongs_in_queue(opened):
        raise BadInput(f"{path} was Slurm's. `pairsweep.submit` queues it again, and ray=False finishes it here.")
    plan = opened.plan
    prefers_ray = plan.environment.pool != "none"
    if plan.tuning:
        from pairsweep.orchestrator.actions.tune.search import resume_search
        from pairsweep.orchestrator.api.results import Tuned

        search = partial(resume_search, path, pool_choice(where), other_packages=other_packages)
        return Tuned(driven(search, where, prefers_ray))
    begin = partial(launch.resume, path, pool_choice(where), other_packages=other_packages)
    return _results(driven(begin, where, prefers_ray))


def _start(request: Request, out: PathLike | None, where: Where) -> "Results":
    begin = partial(launch.start, request, pool_choice(where), None if out is None else Path(out))
    return _results(driven(begin, where, request.sweep.ray))


def _results(completed: Completed) -> "Results":
    # Imported last, so that it loads while the run starts and not before.
    from pairsweep.orchestrator.api.results import Results

    return Results(completed.run, completed.report)
