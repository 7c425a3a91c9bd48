"""Checking a sweep, sizing it and keeping its hard seeds, from a script or a notebook."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from pairsweep.orchestrator.actions.adversarial import keep_hard_seeds
from pairsweep.orchestrator.actions.check.sweep import Check, Checked
from pairsweep.orchestrator.actions.run import start
from pairsweep.orchestrator.actions.size import Sizing, earlier_run, pilot_request, refuse_unsizable, size_from
from pairsweep.orchestrator.api.placing import PathLike, Where, driven, pool_choice, request_for
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.store.newest import named_or_newest
from pairsweep.orchestrator.store.run import Run


def check(
    sweep: PathLike | Mapping[str, Any] = "sweep.toml", *, seeds: str = "tuning", workers: int | None = None
) -> Checked:
    """Look for faults in a sweep's problem and policies. The result has the fields of `pairsweep check --json`."""
    checking = Check(request_for(sweep, seeds), workers)
    return checking.summary(list(checking.findings()))


def size(
    source: PathLike | Mapping[str, Any] = "sweep.toml",
    *,
    difference: float,
    power: float = 0.8,
    policy: str | None = None,
    pilot: int = 50,
    out: PathLike | None = None,
    **where: Unpack[Where],
) -> Sizing:
    """Say how many seeds it takes to detect a difference, from an earlier run or from a pilot of a sweep."""
    options = pool_choice(where)
    refuse_unsizable(difference, power, pilot, options.workers)
    run = None if isinstance(source, Mapping) else earlier_run(Path(source))
    if run is None:
        request = pilot_request(request_for(source, "tuning"), policy, pilot)
        begin = partial(start, request, options, None if out is None else Path(out))
        run = driven(begin, where, request.sweep.ray).run
    return size_from(run, difference, power, policy, options.workers)


def adversarial(run: PathLike | None = None, *, policy: str | None = None, worst: int = 5, failed: int = 100) -> str:
    """Add a run's failed and worst seeds to its sweep file's adversarial set. Returns what the command prints."""
    if min(worst, failed) < 0:
        raise BadInput(f"worst and failed must be at least 0, not {min(worst, failed)}.")
    return "\n".join(keep_hard_seeds(Run.open(named_or_newest(run)), policy, worst=worst, failed=failed))
